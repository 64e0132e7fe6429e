//! `memops diff`.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style};
use memops_analysis::diff::{Change, Changes, Diff, Entry};
use memops_analysis::words;

const SHOWN: usize = 8;
/// A smaller change is neither better nor worse.
const LEAST_CHANGE: f64 = 0.0005;

impl Show for Diff<'_> {
    fn text(&self, page: &mut Page) {
        let lists = [
            ("Members", &self.members),
            ("Allocation sites", &self.sites),
            ("Leaks", &self.leaks),
            ("Locks", &self.locks),
        ];
        let same_totals = self.totals.iter().all(|change| change.old == change.new);
        if self.totals.is_empty() && lists.iter().all(|(_, list)| list.is_none()) {
            page.line("The recordings have nothing in common to compare.");
        } else if same_totals && lists.iter().all(|(_, list)| list.as_ref().is_none_or(Vec::is_empty)) {
            page.line(Line::new(Style::Good, "No differences."));
        }
        for (label, style, findings) in
            [("gone  ", Style::Good, &self.findings_gone), ("new   ", Style::Bad, &self.findings_new)]
        {
            for finding in page.top(findings, SHOWN) {
                page.wrapped(
                    Line::new(style, label),
                    Style::Plain,
                    format!("{}: {}", finding.kind.title(), finding.text),
                );
            }
        }
        page.blank();
        let mut table = Table::new(
            [Column::left("")].into_iter().chain(["old", "new", "change"].map(Column::right)).chain([Column::left("")]),
        );
        let totals = self.totals.iter().filter(|change| change.old.max(change.new) > 0);
        totals.for_each(|change| table.row(cells(change)));
        if !self.totals.is_empty() {
            table.write(page, 0);
        }
        for (title, list) in lists {
            changes(page, title, list.as_ref());
        }
        page.blank();
        self.warnings.iter().for_each(|warning| page.warning(warning));
    }

    fn cut(&mut self, top: usize) {
        let lists = [&mut self.members, &mut self.sites, &mut self.leaks, &mut self.locks];
        lists.into_iter().flatten().for_each(|list| list.truncate(top));
    }
}

fn changes(page: &mut Page, title: &str, list: Option<&Changes>) {
    let Some(entries) = list.filter(|entries| !entries.is_empty()) else { return };
    page.heading(title);
    let shown = page.top(entries, SHOWN);
    let figures = ["old", "new", "change"].map(Column::right);
    let mut table = Table::new([Column::left(""); 2].into_iter().chain(figures).chain([Column::left("")]));
    for entry in shown {
        for (index, change) in entry.changes.iter().filter(|change| change.old != change.new).enumerate() {
            table.row([if index == 0 { label(entry) } else { "".into() }].into_iter().chain(cells(change)));
        }
    }
    table.write(page, 0);
    page.more(shown.len(), entries.len(), "change");
}

fn label(entry: &Entry) -> Cell<'_> {
    entry.functions.as_deref().filter(|functions| !functions.is_empty()).map_or(Cell::Name(&entry.name), Cell::Calls)
}

fn cells<'a>(change: &Change) -> [Cell<'a>; 5] {
    let (old, new) = (change.old, change.new);
    let (style, sign, verdict) = if new > old { (Style::Bad, '+', "worse") } else { (Style::Good, '-', "better") };
    let [size, verdict] = match old {
        _ if old == new => [Line::new(Style::Faint, "same"), Line::default()],
        0 => ["new", verdict].map(|text| Line::new(style, text)),
        _ if words::share(old.abs_diff(new), old) < LEAST_CHANGE => [Line::new(Style::Faint, "<0.1%"), Line::default()],
        _ if new / old >= 3 => [&format!("x{:.1}", words::share(new, old)), verdict].map(|text| Line::new(style, text)),
        _ => [&format!("{sign}{}", words::percent(old.abs_diff(new), old)), verdict].map(|text| Line::new(style, text)),
    };
    [change.metric.into(), change.unit.show(old).into(), change.unit.show(new).into(), size.into(), verdict.into()]
}
