//! `report sharing`.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts};
use memops_analysis::sharing::{self, Evidence, Kind, Use, View};
use memops_analysis::words;

const LINES: usize = 10;
const USES: usize = 8;
const INDENT: usize = 4;

impl Show for View<'_> {
    fn text(&self, page: &mut Page) {
        if self.lines.is_empty() {
            let text = if self.has_threads || self.sampled {
                "No shared lines."
            } else {
                "No shared lines: no process had a second thread."
            };
            page.line(Line::new(Style::Good, text));
        }
        let shown = page.top(&self.lines, LINES);
        shown.iter().for_each(|line| entry(page, line));
        page.blank();
        page.more(shown.len(), self.lines.len(), "group");
        if self.left_out > 0 {
            page.note(format!("The recording leaves out {}.", words::plural(self.left_out, "less contended line")));
        }
        if self.sampled {
            page.note(
                "Counts are hardware samples. Transfers are HITM samples: the line was modified in another core.",
            );
        } else if self.has_threads {
            page.note(format!(
                "A line of {} bytes is shared when two concurrent threads each access it {} times and one writes. \
                 Counts are estimates from samples, and transfers are modelled.",
                self.line_bytes,
                words::exact(self.threshold.into())
            ));
        }
    }

    fn cut(&mut self, top: usize) {
        self.lines.truncate(top);
    }
}

fn entry(page: &mut Page, line: &sharing::Line) {
    let (kind, style) = if line.kind == Kind::False { ("false", Style::Bad) } else { ("true", Style::Warning) };
    let evidence = if line.evidence == Evidence::Observed { "observed" } else { "potential" };
    page.blank();
    page.wrapped(Line::new(style, format!("{kind} sharing, {evidence}: ")), Style::Strong, line.statement());
    page.wrapped(Line::spaces(INDENT), Style::Plain, line.figures());
    for source in &line.allocated_at {
        page.line(Line::spaces(INDENT).with(Style::Faint, "allocated at ").with(Style::Link, source.to_string()));
    }
    if line.instances > 1 {
        page.line(Line::spaces(INDENT).with(Style::Faint, "on the worst line:"));
    }
    uses(page, &line.uses);
    page.wrapped(Line::spaces(INDENT).with(Style::Good, "Fix: "), Style::Plain, &line.fix);
}

fn uses(page: &mut Page, all: &[Use]) {
    let count = if page.options.expand { all.len() } else { USES.min(all.len()) };
    // The busiest use of each place comes before any other, so that a rare writer is not crowded out.
    let is_repeat = |index: usize| all[..index].iter().any(|earlier| earlier.place == all[index].place);
    let mut order: Vec<_> = (0..all.len()).collect();
    order.sort_by_key(|&index| is_repeat(index));
    let mut shown: Vec<_> = order[..count].iter().map(|&index| &all[index]).collect();
    shown.sort_by_key(|one| (one.offset, one.tid));

    let has_transfers = all.iter().any(|one| one.transfers.is_some_and(|transfers| transfers > 0));
    let mut columns = vec![Column::right("bytes"), Column::left("place"), Column::left("thread")];
    columns.extend([Column::right("reads"), Column::right("writes")]);
    columns.extend(has_transfers.then(|| Column::right("transfers").optional()));
    let mut table = Table::new(columns.into_iter().chain([Column::left("")]));
    let places: Vec<_> = shown.iter().map(|one| one.short_place()).collect();
    for (one, place) in shown.iter().zip(&places) {
        let bytes = format!("{}-{}", one.offset, one.offset.saturating_add(one.size).saturating_sub(1));
        let mut cells = vec![bytes.into(), Cell::Name(place), format!("{} ({})", one.thread, one.tid).into()];
        cells.extend([parts::count(one.reads).into(), parts::count(one.writes).into()]);
        cells.extend(has_transfers.then(|| parts::count(one.transfers.unwrap_or(0)).into()));
        table.row(cells.into_iter().chain(one.source.map(Cell::Source)));
    }
    table.write(page, INDENT);
    if all.len() > count {
        page.line(Line::spaces(INDENT).with(Style::Faint, "… -E shows more"));
    }
}
