//! Sets a layout's rows in columns that fit the page.

use super::rows::{self, Row, RowKind, Rows};
use super::syntax::{self, Code};
use crate::parts::{self, TallyColumns};
use crate::{Line, Page, Style, phrases};
use memops_analysis::types::{Idle, Layout, Member};
use memops_analysis::{Measured, Tally};

/// `/* ` and ` */`, and the space before them.
const COMMENT_MARKS: usize = 7;
const NARROWEST_CODE: usize = 22;
const WIDEST_CODE: usize = 72;
const NARROWEST_SOURCE: usize = 14;
const WIDEST_SOURCE: usize = 48;
/// A page narrower than these has shallow indents, and then tight columns with a short bar.
const NARROW_PAGE: usize = 100;
const WIDE_PAGE: usize = 120;
/// A narrower page has the marks of sharing, and no column of transfers beside them.
const ROOM_FOR_TRANSFERS: usize = 90;

struct Grid {
    counts: TallyColumns,
    counted: bool,
    /// Of the offset, the size and each count.
    widths: Vec<usize>,
    gap: usize,
    indent: usize,
    code: usize,
    bar: usize,
    /// What the last column may take, and what it does: a bar, and a mark or a source line.
    note_room: usize,
    note: usize,
    most: u64,
}

pub fn write(page: &mut Page, layout: &Layout, measured: Measured) {
    let rows = Rows::of(layout, page.options.expand);
    let mut grid = Grid::new(page.width(), layout, &rows.rows, measured, true);
    if grid.width() > page.width() {
        grid = Grid::new(page.width(), layout, &rows.rows, measured, false);
    }
    let titles = grid.titles().into_iter().map(|title| Line::new(Style::Faint, title));
    grid.line(page, 0, &syntax::opening(layout.ty), Style::Strong, grid.join(titles, Line::default()));
    for row in &rows.rows {
        grid.row(page, row);
    }
    let unused = (rows.unused_bits > 0).then(|| rows::amount(rows.unused_bits));
    let lead = Line::new(Style::Strong, syntax::closing(layout.ty.language)).with(Style::Faint, "  /* ");
    page.wrapped(lead, Style::Faint, phrases::layout_facts(layout, measured, unused) + " */");
}

impl Grid {
    fn new(width: usize, layout: &Layout, rows: &[Row], measured: Measured, with_transfers: bool) -> Self {
        let (narrow, wide) = (width < NARROW_PAGE, width >= WIDE_PAGE);
        let members = || {
            rows.iter().filter_map(|row| if let RowKind::Member(_, member) = row.kind { Some(member) } else { None })
        };
        let has_room = width >= ROOM_FOR_TRANSFERS || members().all(|member| member.sharing.is_none());
        let mut grid = Self {
            counts: TallyColumns::new(measured, (with_transfers && has_room).then_some(&layout.tally).into_iter()),
            counted: measured != Measured::default(),
            widths: Vec::new(),
            gap: if wide { 2 } else { 1 },
            indent: if narrow { 2 } else { 4 },
            code: 0,
            bar: if wide { 10 } else { 6 },
            note_room: 0,
            note: 0,
            most: members().map(|member| member.tally.heat()).max().unwrap_or(0),
        };
        grid.widths = grid.titles().iter().map(|title| title.len()).collect();
        for cells in rows.iter().filter_map(|row| grid.cells(row)).collect::<Vec<_>>() {
            grid.widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        let room = width.saturating_sub(grid.numbers_width() + COMMENT_MARKS + grid.gap);
        let longest_mark = members().filter_map(mark).map(|mark| mark.width()).max().unwrap_or(0);
        let least_note = longest_mark.max(grid.bar * usize::from(grid.counted));
        let code_width = |(depth, code): (usize, &Code)| {
            depth * grid.indent + Line::from(code.fit(WIDEST_CODE - depth.min(8) * grid.indent)).width()
        };
        let opening = syntax::opening(layout.ty);
        let widest = rows.iter().filter_map(code_of).chain([(0, &opening)]).map(code_width).max().unwrap_or(0);
        grid.code = widest.min(WIDEST_CODE).min(room.saturating_sub(least_note).max(NARROWEST_CODE));
        grid.note_room = room.saturating_sub(grid.code).clamp(least_note, grid.bar + grid.gap + WIDEST_SOURCE);
        grid.note = members().map(|member| grid.note_of(member).width()).max().unwrap_or(0);
        grid
    }

    fn titles(&self) -> Vec<&'static str> {
        ["offset", "size"].into_iter().chain(self.counts.columns().map(|column| column.title)).collect()
    }

    fn width(&self) -> usize {
        self.code + COMMENT_MARKS + self.comment_width()
    }

    fn comment_width(&self) -> usize {
        self.numbers_width() + if self.note > 0 { self.gap + self.note } else { 0 }
    }

    fn numbers_width(&self) -> usize {
        self.widths.iter().map(|width| width + self.gap).sum::<usize>() - self.gap
    }

    fn cells(&self, row: &Row) -> Option<Vec<Line>> {
        let (place, tally): ([String; 2], &Tally) = match &row.kind {
            RowKind::Member(_, member) | RowKind::Sum(_, member) => {
                let bit = member.bit_offset.map(|bit| format!(":{bit}")).unwrap_or_default();
                ([format!("{}{bit}", member.offset), member.size.to_string()], &member.tally)
            }
            RowKind::NoArm(_, tally) => (Default::default(), tally),
            _ => return None,
        };
        Some(place.into_iter().map(Line::from).chain(self.counts.lines(tally)).collect())
    }

    /// The bar, and beside it what there is room for.
    fn note_of(&self, member: &Member) -> Line {
        let bar = parts::tally_bar(&member.tally, self.most, self.bar);
        let room = self.note_room.saturating_sub(self.bar + self.gap);
        let beside = |text: Line| bar.clone().left_in(self.bar + self.gap).then(text);
        match (mark(member), member.sources.first()) {
            (Some(mark), _) if room >= mark.width() => beside(mark),
            (Some(mark), _) => mark,
            (_, Some(line)) if room >= NARROWEST_SOURCE => beside(Line::new(Style::Link, line.source.fit(room))),
            _ => bar,
        }
    }

    fn join(&self, cells: impl IntoIterator<Item = Line>, note: Line) -> Line {
        let mut line = Line::default();
        for (index, (cell, width)) in cells.into_iter().zip(&self.widths).enumerate() {
            line = line.then(cell.right_in(width + if index == 0 { 0 } else { self.gap }));
        }
        if note.width() > 0 { line.then(Line::spaces(self.gap)).then(note) } else { line }
    }

    fn row(&self, page: &mut Page, row: &Row) {
        let margin = Line::spaces(row.depth * self.indent);
        let cells = self.cells(row).unwrap_or_default();
        match &row.kind {
            RowKind::Gap(text) => page.line(margin.with(Style::Warning, text)),
            RowKind::Boundary(text) => page.line(margin.with(Style::Faint, text)),
            RowKind::Brace(code) => {
                page.line(margin.clone().then(code.fit_alone(page.width().saturating_sub(margin.width()))))
            }
            RowKind::Member(code, member) | RowKind::Sum(code, member) if member.idle == Some(Idle::NeverTouched) => {
                let comment =
                    self.join(cells.into_iter().take(2), Line::new(Style::Faint, phrases::idle(Idle::NeverTouched)));
                self.line(page, row.depth, code, Style::Faint, comment);
            }
            RowKind::Member(code, member) => {
                self.line(page, row.depth, code, Style::Plain, self.join(cells, self.note_of(member)))
            }
            RowKind::Sum(code, _) | RowKind::NoArm(code, _) => {
                self.line(page, row.depth, code, Style::Plain, self.join(cells, Line::default()));
            }
        }
    }

    /// Code that is too long for its column gets a line of its own, so that the numbers stay aligned.
    fn line(&self, page: &mut Page, depth: usize, code: &Code, style: Style, comment: Line) {
        let margin = depth * self.indent;
        let mut left = Line::spaces(margin).with(style, code.fit(self.code.saturating_sub(margin)));
        if left.width() > self.code {
            page.line(Line::spaces(margin).with(style, code.fit_alone(page.width().saturating_sub(margin))));
            left = Line::default();
        }
        let comment = comment.left_in(self.comment_width());
        page.line(left.left_in(self.code).with(Style::Faint, " /* ").then(comment).with(Style::Faint, " */"));
    }
}

/// The mark that stands beside a member's counts. One that nothing touched has no counts.
fn mark(member: &Member) -> Option<Line> {
    let mark = phrases::mark(member).filter(|_| member.idle != Some(Idle::NeverTouched))?;
    Some(Line::new(if member.sharing.is_some() { Style::Bad } else { Style::Warning }, mark))
}

/// The code of a row that has numbers beside it, and its depth.
fn code_of<'r>(row: &'r Row) -> Option<(usize, &'r Code)> {
    match &row.kind {
        RowKind::Member(code, _) | RowKind::Sum(code, _) | RowKind::NoArm(code, _) => Some((row.depth, code)),
        _ => None,
    }
}
