//! `report members`.

use super::heap;
use crate::parts::{self, TallyColumns};
use crate::table::{Cell, Column, Table};
use crate::{Page, Show, phrases};
use memops_analysis::members::Members;

const SHOWN: usize = 25;
const BAR_WIDTH: usize = 8;

impl Show for Members<'_> {
    fn text(&self, page: &mut Page) {
        let own = self.members.partition_point(|member| self.chosen || !member.dynamic_linker);
        let shown = page.top(&self.members, SHOWN.min(own));
        if self.members.is_empty() {
            page.line("No access to a member or a variable was recorded.");
        } else if shown.is_empty() && own == 0 {
            page.line(parts::ONLY_THE_LINKER);
        } else {
            page.heading(format!("Members by {}", self.sorted_by.replace('_', " ")));
            let counts = TallyColumns::new(self.measured, shown.iter().map(|member| &member.tally));
            let counts = counts.with_misses(self.measured, self.sorted_by);
            let last = [Column::left(""), Column::left("busiest line").optional()];
            let mut table = Table::new([Column::left("member")].into_iter().chain(counts.columns()).chain(last));
            let most = shown.iter().map(|member| member.tally.heat()).max().unwrap_or(0);
            for member in shown {
                let bar = parts::tally_bar(&member.tally, most, BAR_WIDTH).into();
                let source = member.sources.first().map(|line| Cell::Source(line.source));
                table.row(
                    [Cell::Name(&member.place)]
                        .into_iter()
                        .chain(counts.cells(&member.tally))
                        .chain([bar])
                        .chain(source),
                );
            }
            table.write(page, 0);
        }
        parts::more_and_the_linkers(page, shown.len(), own, self.members.len(), "member");
        if let Some(meaning) = phrases::meaning_of_parentheses(shown) {
            page.note(meaning);
        }
        heap::untyped_sites(page, &self.untyped_sites);
        parts::coverage(page, &self.coverage, self.measured);
    }

    fn cut(&mut self, top: usize) {
        self.members.truncate(top);
    }
}
