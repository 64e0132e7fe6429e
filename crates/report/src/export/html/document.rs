//! What a page holds. `page/document.d.ts` has the same types for the script.

use crate::printable;
use memops_analysis::{LineKey, Source, Stack, names};
use serde::{Serialize, Serializer};
use std::collections::HashMap;

/// A table keeps this many of its first rows, so that any page opens at once.
const MOST_ROWS: usize = 2000;
const MOST_FRAMES: usize = 24;
const NAME_WIDTH: usize = 60;

#[derive(Serialize)]
pub struct Report {
    pub command: String,
    pub facts: String,
    pub sections: Vec<Section>,
    pub lines: Vec<Name>,
}

#[derive(Serialize)]
pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Block {
    Heading { text: String },
    Note { text: String },
    Warning { text: String },
    Good { text: String },
    Code { text: String },
    Drawings { metrics: Vec<&'static str>, drawings: Vec<super::layouts::Drawing> },
    Findings { findings: Vec<super::summary::Card> },
    Figures { figures: Vec<(&'static str, String)> },
    Stack { lines: Vec<usize>, left_out: usize },
    Flames { graphs: Vec<super::flames::Flame> },
    Histogram { runs: Vec<[u64; 4]> },
    Table(Table),
    Timeline { points: Vec<[u64; 3]> },
    Threads { end: u64, locks: Vec<Name>, lanes: Vec<super::locks::Lane> },
    Layouts { metrics: Vec<&'static str>, layouts: Vec<super::layouts::Entry>, left_out: usize },
}

pub fn heading(text: impl Into<String>) -> Block {
    Block::Heading { text: text.into() }
}

pub fn note(text: impl Into<String>) -> Block {
    Block::Note { text: text.into() }
}

pub fn warning(text: impl Into<String>) -> Block {
    Block::Warning { text: text.into() }
}

pub fn good(text: impl Into<String>) -> Block {
    Block::Good { text: text.into() }
}

/// The whole name is what a search finds and a tooltip shows.
#[derive(Clone)]
pub struct Name {
    short: String,
    whole: String,
}

impl Name {
    pub fn plain(text: impl Into<String>) -> Self {
        let short = text.into();
        Self { whole: short.clone(), short }
    }

    /// A type or a place.
    pub fn of(name: &str) -> Self {
        Self { short: names::shorten(name, NAME_WIDTH), whole: name.into() }
    }

    pub fn function(source: Source) -> Self {
        Self { short: source.short_function(NAME_WIDTH), whole: source.function() }
    }

    pub fn line(source: Source) -> Self {
        let file = source.0.file.as_deref().or(source.0.module.as_deref()).unwrap_or_default();
        let line = source.0.line.map(|line| format!(":{line}")).unwrap_or_default();
        Self { short: source.label(NAME_WIDTH), whole: format!("{} {file}{line}", source.function()) }
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = (self.whole != self.short).then_some(&self.whole);
        serializer.collect_seq([&self.short].into_iter().chain(whole).map(|text| printable(text)))
    }
}

/// The source lines of all stacks, each once.
#[derive(Default)]
pub struct Lines<'a> {
    indices: HashMap<LineKey<'a>, usize>,
    names: Vec<Name>,
}

impl<'a> Lines<'a> {
    pub fn stack(&mut self, stack: Stack<'a>) -> Block {
        let frames = stack.own_frames();
        let lines = frames.iter().take(MOST_FRAMES).map(|&source| {
            *self.indices.entry(source.key()).or_insert_with(|| {
                self.names.push(Name::line(source));
                self.names.len() - 1
            })
        });
        Block::Stack { lines: lines.collect(), left_out: frames.len().saturating_sub(MOST_FRAMES) }
    }

    pub fn into_names(self) -> Vec<Name> {
        self.names
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Text,
    Code,
    Count,
    Bytes,
    Nanoseconds,
    Share,
    /// Written in full, and no amount: an offset or an id.
    Number,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Cell {
    Empty,
    Whole(u64),
    Share(f64),
    Name(Name),
}

impl From<u64> for Cell {
    fn from(value: u64) -> Self {
        Self::Whole(value)
    }
}

impl From<Name> for Cell {
    fn from(name: Name) -> Self {
        Self::Name(name)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Name(Name::plain(text))
    }
}

impl From<Source<'_>> for Cell {
    fn from(source: Source) -> Self {
        Self::Name(Name::line(source))
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

impl Cell {
    pub fn share(part: u64, whole: u64) -> Self {
        if whole == 0 { Self::Empty } else { Self::Share(memops_analysis::words::share(part, whole)) }
    }
}

#[derive(Default, Serialize)]
pub struct Row {
    cells: Vec<Cell>,
    #[serde(skip)]
    columns: Vec<(&'static str, Unit)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<Block>,
}

impl Row {
    /// Every row of a table has the same columns.
    pub fn with(mut self, title: &'static str, unit: Unit, cell: impl Into<Cell>) -> Self {
        self.columns.push((title, unit));
        self.cells.push(cell.into());
        self
    }

    /// What a click on the row opens.
    pub fn opening(mut self, details: impl IntoIterator<Item = Block>) -> Self {
        self.details.extend(details);
        self
    }
}

#[derive(Serialize)]
pub struct Table {
    noun: &'static str,
    columns: Vec<(&'static str, Unit)>,
    rows: Vec<Row>,
    sorted_by: Option<usize>,
    left_out: usize,
}

/// A table without the columns that no row fills. The rows come in the order of the column `sorted_by`, if any.
pub fn table(noun: &'static str, sorted_by: &str, rows: impl ExactSizeIterator<Item = Row>) -> Option<Block> {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    let mut rows: Vec<_> = rows.take(MOST_ROWS).collect();
    let mut columns = rows.first()?.columns.clone();
    for column in (0..columns.len()).rev() {
        if rows.iter().all(|row| matches!(row.cells[column], Cell::Empty)) {
            columns.remove(column);
            rows.iter_mut().for_each(|row| drop(row.cells.remove(column)));
        }
    }
    let sorted_by = columns.iter().position(|(title, _)| *title == sorted_by);
    Some(Block::Table(Table { noun, columns, rows, sorted_by, left_out }))
}

/// A block under a heading, or neither.
pub fn titled(title: &str, block: Option<Block>) -> impl Iterator<Item = Block> + use<> {
    block.map(|block| [heading(title), block]).into_iter().flatten()
}
