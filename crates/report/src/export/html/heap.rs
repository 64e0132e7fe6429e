//! The section on the heap.

use super::document::{Block, Cell, Name, Row, Unit, note, table, titled};
use super::{Blocks, Context, flames};
use memops_analysis::heap::{self, Events, Site};
use memops_analysis::{Error, words};

/// A histogram of more runs than this has bars thinner than a pixel.
const MOST_RUNS: usize = 1000;

pub fn section(context: &mut Context) -> Blocks {
    let view = heap::view(context.profile, context.query)?;
    let (totals, sites) = view.totals.zip(view.sites.as_ref()).ok_or_else(Error::no_allocator)?;
    let mut blocks = vec![Block::Figures {
        figures: vec![
            ("Allocated", words::bytes(totals.bytes)),
            ("Blocks", words::count(totals.blocks)),
            (if view.several_processes { "Sum of peaks" } else { "Peak" }, words::bytes(totals.peak_bytes)),
            ("At the end", words::bytes(totals.end_bytes)),
            ("Temporary blocks", words::percent(totals.temporary_blocks, totals.blocks)),
        ],
    }];
    let points: Vec<_> =
        view.timeline.points.iter().map(|point| [point.time_ns, point.live_bytes, point.resident_bytes]).collect();
    let title = if view.timeline.thinned { "Over time (thinned)" } else { "Over time" };
    blocks.extend(titled(title, (points.len() > 1).then_some(Block::Timeline { points })));
    let weights = [
        ("bytes", "bytes", Unit::Bytes),
        ("peak", "bytes at the peak", Unit::Bytes),
        ("blocks", "blocks", Unit::Count),
        ("temporary", "temporary blocks", Unit::Count),
    ];
    blocks.extend(titled("Who allocates", flames::of(context, &weights)));
    let types = view.types.iter().map(|entry| {
        let name = Name::of(entry.name.unwrap_or("(no known type)"));
        block_cells(Row::default().with("type", Unit::Code, name), &entry.blocks)
    });
    let any_typed = view.types.iter().any(|entry| entry.name.is_some());
    blocks.extend(titled("By type", table("types", "bytes", types).filter(|_| any_typed)));
    let lines =
        view.lines.iter().map(|line| block_cells(Row::default().with("line", Unit::Code, line.source), &line.blocks));
    blocks.extend(titled("By line", table("lines", "bytes", lines)));
    blocks.extend(titled("By stack", table("sites", "bytes", sites.iter().map(|site| site_row(context, site)))));
    let copies = view.copies.as_deref().unwrap_or_default();
    blocks.extend(titled("Copied by mem* and str* calls", events(context, copies, "bytes", Unit::Bytes)));
    blocks.extend(titled("Ad hoc events", events(context, &view.ad_hoc, "weight", Unit::Count)));
    Ok(blocks)
}

fn block_cells(row: Row, blocks: &heap::Blocks) -> Row {
    row.with("bytes", Unit::Bytes, blocks.bytes)
        .with("blocks", Unit::Count, blocks.blocks)
        .with("at the peak", Unit::Bytes, blocks.peak_bytes)
        .with("at the end", Unit::Bytes, blocks.end_bytes)
        .with("temporary", Unit::Count, blocks.temporary_blocks)
        .with("mean life", Unit::Nanoseconds, blocks.mean_lifetime_ns())
        .with("used", Unit::Share, blocks.used_bytes.map(|used| Cell::share(used, blocks.bytes)))
}

fn site_row<'a>(context: &mut Context<'a>, site: &Site<'a>) -> Row {
    let blocks = &site.blocks;
    let mut facts = vec![format!("Blocks of {}", blocks.sizes())];
    facts.extend(blocks.read_bytes.map(|bytes| format!("{} read", words::bytes(bytes))));
    facts.extend(blocks.written_bytes.map(|bytes| format!("{} written", words::bytes(bytes))));
    facts.extend((blocks.reallocs > 0).then(|| {
        format!("{} that moved {}", words::plural(blocks.reallocs, "realloc"), words::bytes(blocks.realloc_moved_bytes))
    }));
    let is_drawable = |runs: &&Vec<_>| runs.len() <= MOST_RUNS && blocks.used_bytes > Some(0);
    let histogram = site.histogram.as_ref().filter(is_drawable).map(|runs| Block::Histogram {
        runs: runs.iter().map(|run| [run.offset, run.length, run.reads, run.writes]).collect(),
    });
    let row = Row::default().with("line", Unit::Code, site.stack.origin());
    block_cells(row.with("type", Unit::Code, site.type_name.map(Name::of)), blocks)
        .opening([note(facts.join(", ")), context.lines.stack(site.stack)])
        .opening(histogram)
}

fn events<'a>(context: &mut Context<'a>, events: &[Events<'a>], title: &'static str, unit: Unit) -> Option<Block> {
    let rows = events.iter().map(|entry| {
        Row::default()
            .with("line", Unit::Code, entry.stack.source())
            .with(title, unit, entry.total)
            .with("calls", Unit::Count, entry.events)
            .opening([context.lines.stack(entry.stack)])
    });
    table("stacks", title, rows)
}
