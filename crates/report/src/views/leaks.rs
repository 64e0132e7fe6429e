//! `report leaks`.

use super::heap::TYPE_WIDTH;
use crate::{Line, Page, Show, Style, parts};
use memops_analysis::leaks::{Group, Leaks};
use memops_analysis::{Error, names, words};
use memops_profile::Reachability;

const LEAKS: usize = 20;
const REACHABLE: usize = 3;
const INDENT: usize = 4;

impl Show for Leaks<'_> {
    fn text(&self, page: &mut Page) {
        let (Some(leaks), Some(reachable)) = (&self.leaks, &self.reachable) else {
            page.warning(&Error::no_leak_scan().to_string());
            return;
        };
        if leaks.is_empty() {
            page.line(Line::new(Style::Good, "No leaks."));
        }
        totals(page, self);
        let shown = page.top(leaks, LEAKS);
        shown.iter().for_each(|leak| group(page, leak));
        page.more(shown.len(), leaks.len(), "leak");
        if !reachable.is_empty() {
            page.heading("Largest reachable groups, which are no leaks");
            page.top(reachable, REACHABLE).iter().for_each(|held| group(page, held));
        }
        page.blank();
        for entry in &self.suppressions {
            if entry.blocks > 0 {
                page.note(format!("leak:{} suppressed {}", entry.pattern, amount(entry.blocks, entry.bytes)));
            } else {
                page.warning(&format!("leak:{} matched nothing", entry.pattern));
            }
        }
        if self.unscanned_processes > 0 {
            page.warning(&format!(
                "{} ended with live blocks and no scan",
                words::plural(self.unscanned_processes, "process")
            ));
        }
    }

    fn cut(&mut self, top: usize) {
        self.leaks.iter_mut().chain(&mut self.reachable).for_each(|groups| groups.truncate(top));
    }
}

fn label(kind: Reachability) -> (&'static str, Style, &'static str) {
    match kind {
        Reachability::Definite => ("definite", Style::Bad, "no pointer leads to them"),
        Reachability::Indirect => ("indirect", Style::Bad, "only lost blocks point to them"),
        Reachability::Possible => ("possible", Style::Warning, "only interior pointers lead to them"),
        Reachability::Reachable => ("reachable", Style::Plain, "still in use at the end"),
    }
}

fn totals(page: &mut Page, view: &Leaks) {
    let reachable_blocks = words::total(view.reachable.iter().flatten().map(|group| group.blocks));
    let lost =
        [Reachability::Definite, Reachability::Indirect, Reachability::Possible].map(|kind| (kind, view.lost(kind)));
    let reachable = (Reachability::Reachable, (reachable_blocks, view.reachable_bytes.unwrap_or(0)));
    for (kind, (blocks, bytes)) in lost.into_iter().chain([reachable]).filter(|(_, (blocks, _))| *blocks > 0) {
        let (name, style, meaning) = label(kind);
        let amounts = format!("{:>9} in {:<16}", words::bytes(bytes), words::plural(blocks, "block"));
        page.wrapped(Line::new(style, name).left_in(9).then(amounts), Style::Faint, meaning);
    }
}

fn amount(blocks: u64, bytes: u64) -> String {
    format!("{} in {}", words::bytes(bytes), words::plural(blocks, "block"))
}

fn group(page: &mut Page, group: &Group) {
    page.blank();
    let (name, style, _) = label(group.kind);
    let of_type = group.type_name.map(|name| format!(" of {}", names::shorten(name, TYPE_WIDTH))).unwrap_or_default();
    page.wrapped(Line::new(style, format!("{name}: ")), Style::Strong, amount(group.blocks, group.bytes) + &of_type);
    if !group.held_by.is_empty() {
        let step = |run: &[String]| match (names::shorten(&run[0], TYPE_WIDTH), run.len()) {
            (place, 1) => place,
            (place, times) => format!("{place} (x{times})"),
        };
        let steps: Vec<_> = group.held_by.chunk_by(|a, b| a == b).map(step).collect();
        page.wrapped(Line::spaces(INDENT).with(Style::Faint, "held by "), Style::Plain, steps.join(" -> "));
    }
    parts::stack(page, group.stack, INDENT);
}
