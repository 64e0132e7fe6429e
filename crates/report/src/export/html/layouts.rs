//! Types as the pieces that the page draws on cache lines.

use super::document::{Block, Name, note};
use super::{Blocks, Context, tables};
use crate::phrases;
use memops_analysis::types::{self, Layout, Member};
use memops_analysis::{Measured, Tally, TallyKey};
use memops_profile::Counts;
use serde::Serialize;

const MOST_TYPES: usize = 300;
/// A type with more touched leaves than this is drawn by its own fields.
const MOST_PIECES: usize = 600;

#[derive(Serialize)]
pub struct Entry {
    pub name: Name,
    pub facts: String,
    pub counts: Vec<u64>,
    pub drawings: Vec<Drawing>,
    pub notes: Vec<Block>,
}

#[derive(Serialize)]
pub struct Drawing {
    pub title: String,
    pub size: u64,
    pub pieces: Vec<Piece>,
    /// This is a line of memory and no type, so the bytes between the pieces are no holes.
    pub is_line: bool,
}

#[derive(Serialize)]
pub struct Piece {
    pub path: String,
    #[serde(rename = "type")]
    pub type_name: Name,
    pub offset: u64,
    pub size: u64,
    pub counts: Vec<u64>,
    pub mark: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Block>,
}

/// The counts that a recording has, by which a drawing can be shaded.
pub struct Metrics(Vec<(&'static str, TallyKey)>);

impl Metrics {
    pub fn of(measured: Measured) -> Self {
        let all: [(&str, TallyKey); 6] = [
            ("samples", |tally| tally.samples),
            ("accesses", Tally::accesses),
            ("reads", |tally| tally.reads),
            ("writes", |tally| tally.writes),
            ("L1 misses", |tally| tally.l1_misses),
            ("transfers", |tally| tally.transfers),
        ];
        Self(all.into_iter().filter(|(_, key)| key(&measured.tally(Counts::default())).is_some()).collect())
    }

    pub fn titles(&self) -> Vec<&'static str> {
        self.0.iter().map(|(title, _)| *title).collect()
    }

    pub fn counts(&self, tally: &Tally) -> Vec<u64> {
        self.0.iter().map(|(_, key)| key(tally).unwrap_or(0)).collect()
    }

    /// A member as one piece.
    pub fn piece(&self, member: &Member) -> Piece {
        let first_bit = u64::from(member.bit_offset.unwrap_or(0));
        let bytes_of_bits = member.bit_size.map(|bits| (first_bit % 8 + u64::from(bits)).div_ceil(8));
        Piece {
            path: if member.field.step().is_empty() { format!("({})", member.type_name) } else { member.path.clone() },
            type_name: Name::of(&member.type_name),
            offset: member.offset.saturating_add(first_bit / 8),
            size: bytes_of_bits.unwrap_or(if member.size == 0 { member.element.size } else { member.size }),
            counts: self.counts(&member.tally),
            mark: phrases::mark(member).map(Into::into),
            details: tables::source_lines(&member.sources).into_iter().collect(),
        }
    }

    /// A member that nothing touched stays closed, unless it has no name of its own.
    fn open(&self, members: &[Member], pieces: &mut Vec<Piece>) {
        for member in members.iter().filter(|member| member.holds_data || member.tally.heat() > 0) {
            if member.fields.is_empty() || member.tally.heat() == 0 && !member.field.step().is_empty() {
                pieces.push(self.piece(member));
                continue;
            }
            let whole = || Piece { details: Vec::new(), mark: None, size: member.element.size, ..self.piece(member) };
            pieces.extend(member.no_arm.map(|tally| Piece { counts: self.counts(&tally), ..whole() }));
            self.open(&member.fields, pieces);
            pieces.extend((member.size > member.element.size).then(|| Piece {
                path: format!("{}[1…]", member.path),
                offset: member.offset.saturating_add(member.element.size),
                size: member.size - member.element.size,
                counts: Vec::new(),
                mark: Some("counted in the first element".into()),
                ..whole()
            }));
        }
    }

    /// A type by its own fields.
    pub fn closed(&self, layout: &Layout) -> Drawing {
        let pieces = layout.fields.iter().filter(|member| member.holds_data).map(|member| self.piece(member));
        Drawing { title: String::new(), size: layout.size, pieces: pieces.collect(), is_line: false }
    }

    fn drawing(&self, layout: &Layout) -> Drawing {
        let mut pieces = Vec::new();
        self.open(&layout.fields, &mut pieces);
        if pieces.len() > MOST_PIECES {
            pieces = self.closed(layout).pieces;
        }
        pieces.extend(layout.no_arm.map(|tally| Piece {
            path: "(as a whole)".into(),
            type_name: Name::of(layout.name),
            offset: 0,
            size: layout.size,
            counts: self.counts(&tally),
            mark: None,
            details: Vec::new(),
        }));
        pieces.sort_by_key(|piece| piece.offset);
        Drawing { title: String::new(), size: layout.size, pieces, is_line: false }
    }
}

pub fn types(context: &mut Context) -> Blocks {
    let view = types::view(context.profile, context.query)?;
    let metrics = Metrics::of(view.measured);
    let entry = |layout: &Layout| Entry {
        name: Name::of(layout.name),
        facts: phrases::layout_facts(layout, view.measured, None),
        counts: metrics.counts(&layout.tally),
        drawings: vec![metrics.drawing(layout)],
        notes: Vec::from_iter(layout.also_embedded.then(|| note("Other types embed this one, and have those counts."))),
    };
    let own = view.types.partition_point(|layout| !layout.dynamic_linker);
    let layouts: Vec<_> = view.types[..own].iter().take(MOST_TYPES).map(entry).collect();
    if layouts.is_empty() {
        return Ok(Vec::new());
    }
    let left_out = own - layouts.len();
    let coverage = view.coverage.iter().flat_map(|coverage| tables::coverage(coverage, view.measured));
    Ok([Block::Layouts { metrics: metrics.titles(), layouts, left_out }].into_iter().chain(coverage).collect())
}
