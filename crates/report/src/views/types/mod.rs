//! `report types` and `layout`: a type as pahole prints it, with the counts of each member beside it.

mod grid;
mod rows;
mod syntax;

use super::heap;
use crate::parts::{self, TallyColumns};
use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style};
use memops_analysis::types::{Layout, Types};
use memops_analysis::{Measured, names, words};
use std::cmp::Reverse;

const SHOWN: usize = 10;
const BAR_WIDTH: usize = 8;

impl Show for Types<'_> {
    fn text(&self, page: &mut Page) {
        let own = self.types.partition_point(|layout| !layout.dynamic_linker);
        let shown = page.top(&self.types, if self.chosen { usize::MAX } else { SHOWN.min(own) });
        if self.types.is_empty() {
            page.line("No access to a member of any type was recorded.");
        } else if shown.is_empty() && own == 0 {
            page.line(parts::ONLY_THE_LINKER);
        } else if (shown.len() > 1 || shown.len() < self.types.len()) && self.coverage.is_some() {
            ranking(page, shown, self.measured);
        }
        parts::more_and_the_linkers(page, shown.len(), own, self.types.len(), "type");
        for layout in shown {
            page.blank();
            grid::write(page, layout, self.measured);
            if layout.also_embedded {
                page.note(format!(
                    "Other types embed this one. `{}` adds those.",
                    page.command(&["-C", names::handle(layout.name)])
                ));
            }
            if self.chosen {
                source_lines(page, layout, self.measured);
            }
        }
        heap::untyped_sites(page, &self.untyped_sites);
        if let Some(coverage) = &self.coverage {
            parts::coverage(page, coverage, self.measured);
        }
        if let Some(cache) = self.cache.filter(|_| self.measured.accesses) {
            let (l1, ll) = (cache.l1, cache.ll);
            page.note(format!(
                "The model: L1 of {} KiB, {} ways; last level of {} MiB, {} ways.",
                l1.bytes >> 10,
                l1.ways,
                ll.bytes as f64 / f64::from(1 << 20),
                ll.ways
            ));
        }
    }

    fn cut(&mut self, top: usize) {
        self.types.truncate(top);
    }
}

fn ranking(page: &mut Page, layouts: &[Layout], measured: Measured) {
    let counts = TallyColumns::new(measured, layouts.iter().map(|layout| &layout.tally)).with_misses(measured, "");
    let first = [Column::left("type"), Column::right("size")];
    let mut table = Table::new(first.into_iter().chain(counts.columns()).chain([Column::left("")]));
    let most = layouts.iter().map(|layout| layout.tally.heat()).max().unwrap_or(0);
    for layout in layouts {
        let first = [Cell::Name(layout.name), layout.size.to_string().into()];
        let bar = parts::tally_bar(&layout.tally, most, BAR_WIDTH).into();
        table.row(first.into_iter().chain(counts.cells(&layout.tally)).chain([bar]));
    }
    table.write(page, 0);
}

/// The lines that touch the hottest members most.
fn source_lines(page: &mut Page, layout: &Layout, measured: Measured) {
    const MEMBERS: usize = 6;
    const LINES: usize = 3;
    const PATH_WIDTH: usize = 28;
    const LEAST_SHARE: f64 = 0.02;
    let mut members = layout.leaves();
    members.retain(|member| !member.sources.is_empty());
    members.sort_by_key(|member| Reverse(member.tally.heat()));
    if members.is_empty() {
        return;
    }
    let shown = page.top(&members, MEMBERS);
    let counts = TallyColumns::new(measured, std::iter::empty());
    let mut table =
        Table::new([Column::left("hottest")].into_iter().chain(counts.columns()).chain([Column::left("from")]));
    for member in shown {
        let lines = member.sources.iter().enumerate().take(LINES);
        for (index, line) in
            lines.filter(|(n, line)| *n == 0 || words::share(line.tally.heat(), member.tally.heat()) >= LEAST_SHARE)
        {
            let path = Line::new(
                Style::Strong,
                if index == 0 { names::cut_middle(&member.path, PATH_WIDTH) } else { String::new() },
            );
            table.row([path.into()].into_iter().chain(counts.cells(&line.tally)).chain([Cell::Source(line.source)]));
        }
    }
    page.blank();
    table.write(page, 4);
}
