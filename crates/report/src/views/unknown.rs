//! `report unknown`.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts, phrases};
use memops_analysis::unknown::Unknown;
use memops_analysis::{names, words};

const SHOWN: usize = 25;

impl Show for Unknown<'_> {
    fn text(&self, page: &mut Page) {
        let all = self.coverage.accesses;
        let unknown = words::percent(self.coverage.unknown, all);
        page.heading(format!("Of {}, {unknown} have no name", phrases::accesses(self.measured, all)));
        let reasons = &self.coverage.reasons;
        let widest = reasons.iter().map(|entry| phrases::reason(entry.reason).len()).max().unwrap_or(0);
        for entry in reasons {
            let lead = Line::from(words::percent(entry.accesses, all)).right_in(7).then("  ");
            page.wrapped(
                lead.then(Line::from(phrases::reason(entry.reason)).left_in(widest + 2)),
                Style::Faint,
                phrases::meaning_of_reason(entry.reason),
            );
        }
        if self.unknown.is_empty() {
            return;
        }
        page.blank();
        let amount = Column::right(if self.measured.samples { "samples" } else { "accesses" });
        let columns = [Column::left("reason"), Column::left("function"), Column::left("module").optional()];
        let mut table = Table::new([amount, Column::right("share")].into_iter().chain(columns));
        let shown = page.top(&self.unknown, SHOWN);
        for entry in shown {
            let busiest = entry.sources.first().filter(|line| line.source.0.line.is_some());
            let function = entry.function.map_or(phrases::NO_SYMBOL.into(), Cell::Function);
            table.row([
                parts::count(entry.tally.heat()).into(),
                words::percent(entry.tally.heat(), all).into(),
                phrases::reason(entry.reason).into(),
                busiest.map_or(function, |line| Cell::Source(line.source)),
                Cell::Name(entry.module.map_or("", names::file)),
            ]);
        }
        table.write(page, 0);
        page.more(shown.len(), self.unknown.len(), "function");
    }

    fn cut(&mut self, top: usize) {
        self.unknown.truncate(top);
    }
}
