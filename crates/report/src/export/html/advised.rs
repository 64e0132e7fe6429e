//! The sections on shared lines and on better layouts.

use super::document::{Block, Name, Row, Unit, good, heading, note, table};
use super::layouts::{Drawing, Entry, Metrics, Piece};
use super::{Blocks, Context};
use crate::parts::{self, LINE_BYTES};
use crate::{Options, Page, Show};
use memops_analysis::advice::{self, Advice, Remedy};
use memops_analysis::sharing::{self, Kind, Line};
use memops_analysis::types::{self, Layout};
use memops_analysis::{Measured, words};
use std::collections::BTreeMap;

const MOST_LINES: usize = 20;
const ADVICE_COLUMNS: usize = 90;

pub fn sharing(context: &mut Context) -> Blocks {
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

pub fn advice(context: &mut Context) -> Blocks {
    let view = advice::view(context.profile, context.query)?;
    let (has_cache, measured) = (view.has_cache, Measured::of(context.profile));
    let metrics = Metrics::of(measured);
    let present = types::summed(context.profile, &Vec::from_iter(view.advice.iter().map(|advice| advice.id)));
    let entry = |(advice, layout): (Advice, &Layout)| {
        let now = Drawing { title: format!("Now: {}", words::plural(layout.size, "byte")), ..metrics.closed(layout) };
        let drawings = [now].into_iter().chain(advised(&advice, layout, &metrics)).collect();
        let mut text = Page::new(Options { width: ADVICE_COLUMNS, ..Options::default() });
        advice::View { advice: vec![advice], has_cache, chosen: false }.text(&mut text);
        Entry {
            name: Name::of(layout.name),
            facts: parts::layout_facts(layout, measured, None),
            counts: metrics.counts(&layout.tally),
            drawings,
            notes: vec![Block::Code { text: text.finish() }],
        }
    };
    let layouts: Vec<_> = view.advice.into_iter().zip(&present).map(entry).collect();
    Ok(Vec::from_iter((!layouts.is_empty()).then(|| Block::Layouts {
        metrics: metrics.titles(),
        layouts,
        left_out: 0,
    })))
}

/// The proposal that is least work, with today's counts. Of a type that it splits, the hot part.
fn advised(advice: &Advice, layout: &Layout, metrics: &Metrics) -> Option<Drawing> {
    let proposal = advice.proposals.iter().find(|proposal| proposal.kind != Remedy::StructOfArrays)?;
    let (size, slots) = proposal.records.first()?;
    let pieces = slots.iter().filter_map(|(index, bytes)| {
        let field = layout.ty.fields().get(*index)?;
        let member = layout.fields.iter().find(|member| std::ptr::eq(member.field, field))?;
        Some(Piece {
            offset: bytes.start,
            mark: member.idle.map(|idle| parts::idle(idle).into()),
            ..metrics.piece(member)
        })
    });
    let part = if proposal.kind == Remedy::Split { "Advised, the hot part" } else { "Advised" };
    let title = format!("{part}: {}", words::plural(*size, "byte"));
    Some(Drawing { title, size: *size, pieces: pieces.collect(), is_line: false })
}
