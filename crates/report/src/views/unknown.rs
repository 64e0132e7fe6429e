//! `report unknown`.

use crate::parts;
use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style};
use memops_analysis::unknown::Unknown;
use memops_analysis::{names, words};
use memops_profile::UnknownReason;

const SHOWN: usize = 25;

impl Show for Unknown<'_> {
    fn text(&self, page: &mut Page) {
        let all = self.coverage.accesses;
        let unknown = words::percent(self.coverage.unknown, all);
        page.heading(format!("Of {}, {unknown} have no name", parts::accesses(self.measured, all)));
        for entry in &self.coverage.reasons {
            let lead = Line::from(words::percent(entry.accesses, all)).right_in(7).then("  ");
            page.wrapped(
                lead.then(Line::from(parts::reason(entry.reason)).left_in(19)),
                Style::Faint,
                meaning(entry.reason),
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
            let function = entry.function.map_or("(no symbol)".into(), Cell::Function);
            table.row([
                parts::count(entry.tally.heat()).into(),
                words::percent(entry.tally.heat(), all).into(),
                parts::reason(entry.reason).into(),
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

fn meaning(reason: UnknownReason) -> &'static str {
    match reason {
        UnknownReason::NoDebugInfo => parts::HOW_TO_GET_TYPES,
        UnknownReason::NoEvidence => "neither the code nor the object gives the address a type",
        UnknownReason::Conflict => "the evidence names more than one type, and memops does not guess",
        UnknownReason::CompilerData => "literals and jump tables",
        UnknownReason::Linkage => "loads of addresses from the GOT, as each call into a shared library makes",
        UnknownReason::Overflow => "a table of counters was full",
    }
}
