//! The section on better layouts.

use super::document::{Block, Name};
use super::layouts::{Drawing, Entry, Metrics, Piece};
use super::{Blocks, Context};
use crate::{Options, Page, Show, phrases};
use memops_analysis::advice::{self, Advice, Remedy};
use memops_analysis::types::{self, Layout};
use memops_analysis::{Measured, words};

const ADVICE_COLUMNS: usize = 90;

pub fn section(context: &mut Context) -> Blocks {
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
            facts: phrases::layout_facts(layout, measured, None),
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
            mark: member.idle.map(|idle| phrases::idle(idle).into()),
            ..metrics.piece(member)
        })
    });
    let part = if proposal.kind == Remedy::Split { "Advised, the hot part" } else { "Advised" };
    let title = format!("{part}: {}", words::plural(*size, "byte"));
    Some(Drawing { title, size: *size, pieces: pieces.collect(), is_line: false })
}
