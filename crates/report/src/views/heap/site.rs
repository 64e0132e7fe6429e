//! One allocation site: its blocks, their use and its stack.

use crate::table::{Column, Table};
use crate::{Line, Page, Style, parts};
use memops_analysis::heap::{Blocks, Site};
use memops_analysis::{names, words};
use memops_profile::HistogramRun;
use std::cmp::Reverse;

pub const TYPE_WIDTH: usize = 48;
const INDENT: usize = 4;
/// A larger block has a histogram only because the program asked for one.
const UNASKED_HISTOGRAM_BYTES: u64 = 4096;

/// What a view of members shows in their place when there is no debug info.
pub fn untyped_sites(page: &mut Page, sites: &[Site]) {
    const SHOWN: usize = 5;
    if !sites.is_empty() {
        page.heading("Blocks with no known type, by allocation site and offset");
    }
    let shown = page.top(sites, SHOWN);
    shown.iter().enumerate().for_each(|(index, site)| card(page, index + 1, site, true));
    page.more(shown.len(), sites.len(), "site");
}

pub fn card(page: &mut Page, number: usize, site: &Site, with_histogram: bool) {
    page.blank();
    let blocks = &site.blocks;
    let mut title = format!("{} in {}", words::bytes(blocks.bytes), words::plural(blocks.blocks, "block"));
    title.extend((blocks.blocks > 1).then(|| format!(" of {}", blocks.sizes())));
    title.extend(site.type_name.map(|name| format!(": {}", names::shorten(name, TYPE_WIDTH))));
    page.wrapped(Line::from(format!("{number}. ")).left_in(INDENT), Style::Strong, title);
    for text in [Some(lives(blocks)), growth(blocks), usage(blocks)].into_iter().flatten() {
        page.wrapped(Line::spaces(INDENT), Style::Plain, text);
    }
    parts::stack(page, site.stack, INDENT);
    let wanted = with_histogram || page.options.expand || blocks.max_size > UNASKED_HISTOGRAM_BYTES;
    if let Some(runs) = site.histogram.as_ref().filter(|_| wanted) {
        histogram(page, runs);
    }
}

fn lives(blocks: &Blocks) -> String {
    let mut facts = Vec::new();
    facts.extend((blocks.peak_bytes > 0).then(|| format!("{} at the peak", words::bytes(blocks.peak_bytes))));
    facts.extend((blocks.end_bytes > 0).then(|| format!("{} at the end", words::bytes(blocks.end_bytes))));
    let temporary = words::percent(blocks.temporary_blocks, blocks.blocks);
    facts.extend((blocks.temporary_blocks > 0).then(|| format!("{temporary} temporary")));
    facts.push(format!("mean lifetime {}", words::duration(blocks.mean_lifetime_ns())));
    facts.join(", ")
}

fn growth(blocks: &Blocks) -> Option<String> {
    let (moves, moved) = (words::exact(blocks.realloc_moves), words::bytes(blocks.realloc_moved_bytes));
    (blocks.reallocs > 0)
        .then(|| format!("{}, of which {moves} moved {moved}", words::plural(blocks.reallocs, "realloc")))
}

fn usage(blocks: &Blocks) -> Option<String> {
    let used = words::percent(blocks.used_bytes?, blocks.bytes);
    Some(match (blocks.read_bytes?, blocks.written_bytes?) {
        (0, 0) => "never touched".into(),
        (0, written) => format!("never read, {} written, {used} of the bytes used", words::bytes(written)),
        (read, written) => {
            format!("{} read, {} written, {used} of the bytes used", words::bytes(read), words::bytes(written))
        }
    })
}

/// The busiest runs in offset order, or with `-E` all of them.
fn histogram(page: &mut Page, runs: &[HistogramRun]) {
    const SHOWN: usize = 8;
    const BAR_WIDTH: usize = 16;
    let accesses = |run: &HistogramRun| run.reads.saturating_add(run.writes);
    let Some(most) = runs.iter().map(accesses).max().filter(|most| *most > 0) else { return };
    let mut shown = runs.to_vec();
    if !page.options.expand {
        shown.sort_by_key(|run| Reverse(accesses(run)));
        shown.truncate(SHOWN);
        shown.sort_by_key(|run| run.offset);
    }
    let mut table =
        Table::new(["offset", "length", "reads", "writes"].map(Column::right).into_iter().chain([Column::left("")]));
    for run in &shown {
        let counts = [parts::count(run.reads), parts::count(run.writes), parts::bar(accesses(run), 0, most, BAR_WIDTH)];
        table.row(
            [run.offset, run.length]
                .map(|value| Line::from(value.to_string()))
                .into_iter()
                .chain(counts)
                .map(Into::into),
        );
    }
    table.write(page, INDENT);
    if shown.len() < runs.len() {
        page.line(Line::spaces(INDENT).with(Style::Faint, format!("… -E shows all {} runs", runs.len())));
    }
}
