//! Pieces that several views share.

use crate::phrases::{NO_DEBUG_INFO, accesses, meaning_of_counts, misses_per_access, reason};
use crate::table::{Cell, Column};
use crate::{Line, Page, Style};
use memops_analysis::coverage::Coverage;
use memops_analysis::tree::Node;
use memops_analysis::{Measured, Stack, Tally, words};
use memops_profile::Counts;

/// A count, with a dot for none so that the others stand out.
pub fn count(value: u64) -> Line {
    if value == 0 { Line::new(Style::Faint, ".") } else { words::count(value).into() }
}

pub fn bytes(value: u64) -> Line {
    if value == 0 { Line::new(Style::Faint, ".") } else { words::bytes(value).into() }
}

/// A bar of `value` against `most`, of which `misses` is solid and red, and the rest shaded and green.
pub fn bar(value: u64, misses: u64, most: u64, width: usize) -> Line {
    let length = (words::share(value, most).min(1.0) * width as f64).round() as usize;
    let missed = words::share(misses, value).min(1.0);
    let solid = (missed * length as f64).round() as usize;
    match length {
        0 if value > 0 => Line::new(if missed < 0.5 { Style::Good } else { Style::Bad }, "·"),
        _ => Line::new(Style::Bad, "█".repeat(solid)).with(Style::Good, "▒".repeat(length - solid)),
    }
}

pub fn tally_bar(tally: &Tally, most: u64, width: usize) -> Line {
    bar(tally.heat(), tally.l1_misses.unwrap_or(0), most, width)
}

/// The share of the accesses that missed L1.
pub fn miss_rate(tally: &Tally) -> Line {
    const POOR: f64 = 0.1;
    let (misses, accesses) = (tally.l1_misses.unwrap_or(0), tally.heat());
    let style = if words::share(misses, accesses) < POOR { Style::Good } else { Style::Bad };
    if accesses == 0 { Line::default() } else { Line::new(style, misses_per_access(misses, accesses)) }
}

type TallyCell = fn(&Tally) -> Line;

/// The columns for the counts that a recording has.
pub struct TallyColumns {
    shown: Vec<(Column, TallyCell)>,
}

impl TallyColumns {
    /// A column of transfers stands only where there are any.
    pub fn new<'t>(measured: Measured, mut tallies: impl Iterator<Item = &'t Tally>) -> Self {
        let has = measured.tally(Counts::default());
        let mut columns = Self { shown: Vec::new() };
        columns.add(has.samples.is_some(), Column::right("samples"), |tally| count(tally.samples.unwrap_or(0)));
        columns.add(has.reads.is_some(), Column::right("reads"), |tally| count(tally.reads.unwrap_or(0)));
        columns.add(has.writes.is_some(), Column::right("writes"), |tally| count(tally.writes.unwrap_or(0)));
        columns.add(has.l1_misses.is_some(), Column::right("L1 miss"), miss_rate);
        let mean_cycles = |tally: &Tally| count(tally.latency.unwrap_or(0).checked_div(tally.heat()).unwrap_or(0));
        columns.add(has.latency.is_some(), Column::right("cycles"), mean_cycles);
        let any_transfers = tallies.any(|tally| tally.transfers.is_some_and(|transfers| transfers > 0));
        columns.add(any_transfers, Column::right("transfers"), |tally| count(tally.transfers.unwrap_or(0)));
        columns
    }

    /// Adds the numbers of misses, which a narrow page leaves out unless they order the table.
    pub fn with_misses(mut self, measured: Measured, sorted_by: &str) -> Self {
        let column = |title, needed| if needed { Column::right(title) } else { Column::right(title).spare() };
        let l1 = column("L1 misses", matches!(sorted_by, "misses" | "l1_misses"));
        self.add(measured.misses.is_some(), l1, |tally| count(tally.l1_misses.unwrap_or(0)));
        let ll = column("LL misses", sorted_by == "ll_misses");
        self.add(measured.misses.is_some(), ll, |tally| count(tally.ll_misses.unwrap_or(0)));
        self
    }

    fn add(&mut self, wanted: bool, column: Column, cell: TallyCell) {
        self.shown.extend(wanted.then_some((column, cell)));
    }

    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.shown.iter().map(|(column, _)| *column)
    }

    pub fn lines(&self, tally: &Tally) -> impl Iterator<Item = Line> {
        self.shown.iter().map(|(_, cell)| cell(tally))
    }

    pub fn cells<'a>(&self, tally: &Tally) -> impl Iterator<Item = Cell<'a>> {
        self.lines(tally).map(Cell::Fixed)
    }
}

/// A stack, innermost first. Without `-E` it has the program's own first few frames.
pub fn stack(page: &mut Page, stack: Stack, indent: usize) {
    const SHOWN: usize = 4;
    let frames = if page.options.expand { stack.frames().collect() } else { stack.own_frames() };
    let shown = if page.options.expand || frames.len() == SHOWN + 1 { frames.len() } else { SHOWN };
    let room = page.width().saturating_sub(indent + 3);
    for (index, frame) in frames.iter().take(shown).enumerate() {
        let lead = Line::spaces(indent).with(Style::Faint, if index == 0 { "at " } else { "by " });
        page.line(lead.with(if index == 0 { Style::Link } else { Style::Plain }, frame.label(room)));
    }
    match frames.len().saturating_sub(shown) as u64 {
        0 if frames.is_empty() => page.line(Line::spaces(indent).with(Style::Faint, "with no stack")),
        0 => {}
        more => {
            page.line(Line::spaces(indent).with(Style::Faint, format!("   … {}", words::plural(more, "more caller"))))
        }
    }
}

/// A tree without its branches of less than 1%, or with `-E` whole. A node with no sibling is not indented.
pub fn tree(page: &mut Page, nodes: &[Node], amount: &dyn Fn(u64) -> String) {
    const LEAST_SHARE: f64 = 0.01;
    const AMOUNTS_WIDTH: usize = 18;
    let whole = words::total(nodes.iter().filter(|node| node.depth == 0).map(|node| node.total));
    let deepest = page.width().saturating_sub(AMOUNTS_WIDTH) / 2;
    // For each depth above the present node: its indent and its total.
    let mut above: Vec<(usize, u64)> = Vec::new();
    let mut roots = 0;
    let expand = page.options.expand;
    for node in nodes.iter().filter(|node| expand || words::share(node.total, whole) >= LEAST_SHARE) {
        roots += usize::from(node.depth == 0);
        if page.options.top.is_some_and(|top| roots > top) {
            break;
        }
        above.truncate(node.depth);
        let branches = above.last().is_none_or(|&(_, total)| total != node.total);
        let indent = above.last().map_or(0, |&(indent, _)| (indent + 2 * usize::from(branches)).min(deepest));
        above.push((indent, node.total));
        let amounts = if branches {
            format!("{:>9} {:>6}", amount(node.total), words::percent(node.total, whole))
        } else {
            String::new()
        };
        let lead =
            Line::from(amounts).left_in(AMOUNTS_WIDTH + indent).with(Style::Faint, if branches { "▸ " } else { "  " });
        let room = page.width().saturating_sub(lead.width());
        let label = Some(node.source.label(room)).filter(|label| label.chars().count() <= room);
        let label = label.unwrap_or_else(|| node.source.short_function(room));
        page.line(lead.with(if node.source.is_library() { Style::Faint } else { Style::Plain }, label));
    }
}

pub const ONLY_THE_LINKER: &str = "Only the dynamic linker's own data was accessed.";

/// As [`Page::more`], for a ranking in which the dynamic linker's entries follow the program's `own`.
pub fn more_and_the_linkers(page: &mut Page, shown: usize, own: usize, all: usize, noun: &str) {
    if shown < all {
        let linkers = words::exact((all - own.max(shown)) as u64);
        let which = match (shown < own, own < all) {
            (true, true) => format!(", the last {linkers} the dynamic linker's"),
            (false, _) => " of the dynamic linker".into(),
            (true, false) => String::new(),
        };
        let more = words::plural((all - shown) as u64, &format!("more {noun}"));
        page.note(format!("… and {more}{which}: --top N shows more"));
    }
}

/// What the counts above cover and what they mean.
pub fn coverage(page: &mut Page, coverage: &Coverage, measured: Measured) {
    page.blank();
    let share = |part| words::percent(part, coverage.accesses);
    let mut text = format!("Named: {} of all {}", share(coverage.named()), accesses(measured, coverage.accesses));
    if let Some(largest) = coverage.reasons.first() {
        let (why, command) = (reason(largest.reason), page.command(&["unknown"]));
        text += &format!("; {} unnamed ({why}): `{command}`", share(largest.accesses));
    }
    page.note(text);
    let legend = if measured.misses.is_some() { "█ misses, ▒ hits. " } else { "" };
    page.note(format!("{legend}{}", meaning_of_counts(measured)));
    if coverage.lacks_debug_info() {
        page.warning(NO_DEBUG_INFO);
    }
}
