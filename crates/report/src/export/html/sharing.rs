//! The section on shared lines.

use super::document::{Block, Name, Row, Unit, good, heading, note, table};
use super::layouts::{Drawing, Piece};
use super::{Blocks, Context};
use crate::phrases::LINE_BYTES;
use memops_analysis::sharing::{self, Kind, Line};
use memops_analysis::words;
use std::collections::BTreeMap;

const MOST_LINES: usize = 20;

pub fn section(context: &mut Context) -> Blocks {
    let view = sharing::view(context.profile, context.query)?;
    let shown = view.lines.iter().take(MOST_LINES);
    let mut blocks: Vec<_> = shown.flat_map(|line| shared_line(line, view.line_bytes.into())).collect();
    blocks.extend((view.lines.is_empty() && view.has_threads).then(|| good("No cache line is contended.")));
    let more = words::total([view.lines.len().saturating_sub(MOST_LINES) as u64, view.left_out]);
    blocks.extend((more > 0).then(|| note(format!("The page leaves out {}.", words::plural(more, "lesser line")))));
    Ok(blocks)
}

fn shared_line(line: &Line, line_bytes: u64) -> Vec<Block> {
    let mut by_thread = BTreeMap::<_, Vec<_>>::new();
    line.uses.iter().for_each(|one| by_thread.entry((one.tid, one.offset, one.size)).or_default().push(one));
    let pieces = by_thread.into_iter().map(|((tid, offset, size), uses)| {
        let reads = words::total(uses.iter().map(|one| one.reads));
        let writes = words::total(uses.iter().map(|one| one.writes));
        Piece {
            path: uses[0].short_place(),
            type_name: uses[0].source.map_or(Name::plain(""), Name::line),
            offset: offset.into(),
            size: size.into(),
            counts: vec![words::total([reads, writes]), reads, writes],
            mark: Some(format!("thread {tid}")),
            details: Vec::new(),
        }
    });
    let drawing =
        Drawing { title: String::new(), size: line_bytes.max(LINE_BYTES), pieces: pieces.collect(), is_line: true };
    let uses = line.uses.iter().map(|one| {
        Row::default()
            .with("thread", Unit::Text, Name::plain(format!("{} ({})", one.thread, one.tid)))
            .with("member", Unit::Code, Name::of(&one.short_place()))
            .with("offset", Unit::Number, u64::from(one.offset))
            .with("reads", Unit::Count, one.reads)
            .with("writes", Unit::Count, one.writes)
            .with("transfers", Unit::Count, one.transfers)
            .with("line", Unit::Code, one.source)
    });
    let kind = if line.kind == Kind::False { "False sharing" } else { "True sharing" };
    let mut blocks = vec![heading(format!("{kind}: {}", line.statement())), note(line.figures()), good(&line.fix)];
    let metrics = vec!["accesses", "reads", "writes"];
    blocks.extend((!line.uses.is_empty()).then(|| Block::Drawings { metrics, drawings: vec![drawing] }));
    blocks.extend(table("uses", "", uses));
    blocks
}
