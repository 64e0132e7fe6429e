//! Columns that fit the page: names are shortened first, and then the least important columns go.

use crate::{Line, Page, Style};
use memops_analysis::{Source, names};

const GAP: usize = 2;
/// A name is not shortened below this while a column can go instead.
const READABLE: usize = 28;
const SHORTEST: usize = 14;

#[derive(Clone, Copy)]
pub struct Column {
    pub title: &'static str,
    right: bool,
    need: Need,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Spare,
    Optional,
    Always,
}

impl Column {
    pub fn left(title: &'static str) -> Self {
        Self { title, right: false, need: Need::Always }
    }

    pub fn right(title: &'static str) -> Self {
        Self { title, right: true, need: Need::Always }
    }

    /// Left out of a page that is too narrow, the last such column first.
    pub fn optional(self) -> Self {
        Self { need: Need::Optional, ..self }
    }

    /// Left out before any that is optional.
    pub fn spare(self) -> Self {
        Self { need: Need::Spare, ..self }
    }
}

pub enum Cell<'a> {
    Fixed(Line),
    /// A type or a place.
    Name(&'a str),
    Function(&'a str),
    /// A function and its callers, of which the outermost give way first.
    Calls(&'a [String]),
    Source(Source<'a>),
    /// A source line without its function.
    Location(Source<'a>),
}

impl<T: Into<Line>> From<T> for Cell<'_> {
    fn from(text: T) -> Self {
        Self::Fixed(text.into())
    }
}

impl Cell<'_> {
    fn fit(&self, width: usize) -> Line {
        match self {
            Self::Fixed(line) => line.clone(),
            Self::Name(name) => names::shorten(name, width).into(),
            Self::Function(name) => names::function(name, width).into(),
            Self::Calls(functions) => {
                let chain = |depth| {
                    Vec::from_iter(functions[..depth].iter().map(|name| names::function(name, width.min(READABLE))))
                };
                let mut chains = (1..=functions.len()).rev().map(|depth| Line::from(chain(depth).join(" ← ")));
                chains.find(|chain| chain.width() <= width).unwrap_or_default()
            }
            Self::Source(source) => Line::new(Style::Link, source.fit(width)),
            Self::Location(source) => {
                Line::new(Style::Link, names::cut_middle(&source.location().unwrap_or_default(), width))
            }
        }
    }
}

pub struct Table<'a> {
    columns: Vec<Column>,
    rows: Vec<Vec<Cell<'a>>>,
}

impl<'a> Table<'a> {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Missing cells are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn write(&self, page: &mut Page, indent: usize) {
        let widths = self.widths(page.width().saturating_sub(indent));
        let titles: Vec<_> = self.columns.iter().map(|column| Line::new(Style::Faint, column.title).into()).collect();
        let has_titles = self.columns.iter().any(|column| !column.title.is_empty());
        for row in has_titles.then_some(&titles).into_iter().chain(&self.rows) {
            let mut line = Line::spaces(indent);
            for &(index, width) in &widths {
                let cell = row.get(index).map_or_else(Line::default, |cell| cell.fit(width));
                line = line.then(if self.columns[index].right { cell.right_in(width) } else { cell.left_in(width) });
                line = line.then(Line::spaces(GAP));
            }
            page.line(line);
        }
    }

    /// The columns that stay, each with its width.
    fn widths(&self, room: usize) -> Vec<(usize, usize)> {
        let mut kept: Vec<usize> = (0..self.columns.len()).collect();
        let widths_at =
            |kept: &[usize], cap| kept.iter().map(|&index| (index, self.width(index, cap))).collect::<Vec<_>>();
        let fits =
            |widths: &Vec<(usize, usize)>| widths.iter().map(|(_, width)| width + GAP).sum::<usize>() <= room + GAP;
        while !fits(&widths_at(&kept, READABLE))
            && let Some(last) = [Need::Spare, Need::Optional]
                .into_iter()
                .find_map(|need| kept.iter().rposition(|&index| self.columns[index].need == need))
        {
            kept.remove(last);
        }
        let caps: Vec<_> = (SHORTEST..=room.max(SHORTEST)).collect();
        let fitting = caps.partition_point(|&cap| fits(&widths_at(&kept, cap)));
        widths_at(&kept, caps[fitting.saturating_sub(1)])
    }

    fn width(&self, column: usize, cap: usize) -> usize {
        let cells = self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.fit(cap).width());
        cells.max().unwrap_or(0).max(self.columns[column].title.chars().count())
    }
}
