//! `memops check`.

use crate::table::{Column, Table};
use crate::{Line, Page, Show, Style};
use memops_analysis::check::Check;
use memops_analysis::metrics::Unit;
use memops_analysis::words;

impl Show for Check<'_> {
    fn text(&self, page: &mut Page) {
        let has_baseline = self.rules.iter().any(|outcome| outcome.baseline.is_some());
        let figures = ["value", "limit"].into_iter().chain(has_baseline.then_some("baseline")).map(Column::right);
        let mut table = Table::new([Column::left(""), Column::left("rule")].into_iter().chain(figures));
        for outcome in &self.rules {
            let verdict = if outcome.passed { Line::new(Style::Good, "ok") } else { Line::new(Style::Bad, "BROKEN") };
            // A budget can break by less than a rounded figure shows.
            let show =
                |value| if outcome.unit == Unit::Nanoseconds { words::duration(value) } else { words::exact(value) };
            let figures =
                [outcome.value, outcome.limit].into_iter().chain(outcome.baseline).map(|value| show(value).into());
            table.row([verdict.into(), outcome.rule.into()].into_iter().chain(figures));
        }
        table.write(page, 0);
    }

    fn cut(&mut self, _: usize) {}
}
