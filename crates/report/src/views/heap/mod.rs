//! `report heap`.

mod site;
mod timeline;

pub(super) use site::{TYPE_WIDTH, untyped_sites};

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts};
use memops_analysis::heap::{Blocks, Events, Heap, TypeBlocks};
use memops_analysis::tree::Direction;
use memops_analysis::{Error, words};

const SITES: usize = 6;
const GROUPS: usize = 8;
const EVENTS: usize = 5;
const LABEL_WIDTH: usize = 11;

impl<'a> Show for Heap<'a> {
    fn text(&self, page: &mut Page) {
        let (Some(totals), Some(sites)) = (&self.totals, &self.sites) else {
            page.warning(&Error::no_allocator().to_string());
            return events(page, self);
        };
        overview(page, self, totals);
        if let Some(nodes) = &self.tree {
            let way = if self.direction == Some(Direction::TopDown) {
                "From the top down"
            } else {
                "Sites and their callers"
            };
            page.heading(format!("{way}, by {}", self.sorted_by.replace('_', " ")));
            return parts::tree(page, nodes, &unit_of(self.sorted_by));
        }
        let has_types = self.types.iter().any(|entry| entry.name.is_some());
        if has_types {
            let name = |entry: &TypeBlocks<'a>| {
                entry.name.map_or(Line::new(Style::Faint, "(no known type)").into(), Cell::Name)
            };
            groups(page, "type", &self.types, |entry| (name(entry), entry.blocks));
        }
        if self.lines.len() < sites.len() || sites.len() > SITES {
            groups(page, "line", &self.lines, |line| (Cell::Source(line.source), line.blocks));
        }
        if !sites.is_empty() {
            page.heading(format!("Sites by {}", self.sorted_by.replace('_', " ")));
        }
        let shown = page.top(sites, SITES);
        for (index, site) in shown.iter().enumerate() {
            site::card(page, index + 1, site, !has_types);
        }
        page.more(shown.len(), sites.len(), "site");
        events(page, self);
    }

    fn cut(&mut self, top: usize) {
        self.sites.iter_mut().for_each(|sites| sites.truncate(top));
        self.copies.iter_mut().for_each(|copies| copies.truncate(top));
        self.types.truncate(top);
        self.lines.truncate(top);
        self.ad_hoc.truncate(top);
    }
}

fn unit_of(key: &str) -> fn(u64) -> String {
    match key {
        "blocks" | "temporary" | "temporary_blocks" => words::count,
        "lifetime" => words::duration,
        _ => words::bytes,
    }
}

fn overview(page: &mut Page, heap: &Heap, totals: &Blocks) {
    let mut row = |label: &str, bytes, blocks, remark: &str| {
        let lead = Line::new(Style::Faint, label)
            .left_in(LABEL_WIDTH)
            .with(Style::Strong, format!("{:>8}", words::bytes(bytes)));
        page.wrapped(lead.then(" "), Style::Plain, format!("in {}{remark}", words::plural(blocks, "block")));
    };
    let temporary = format!(", {} of them temporary", words::percent(totals.temporary_blocks, totals.blocks));
    row("Allocated", totals.bytes, totals.blocks, if totals.temporary_blocks > 0 { &temporary } else { "" });
    let summed = if heap.several_processes { ", over the processes that ran at once" } else { "" };
    row("Peak", totals.peak_bytes, totals.peak_blocks, summed);
    row("At the end", totals.end_bytes, totals.end_blocks, "");
    if let Some(selected) = &heap.selected {
        row("Selected", selected.bytes, selected.blocks, "");
    }
    timeline::write(page, &heap.timeline, LABEL_WIDTH);
}

/// A table of the blocks of each `noun`.
fn groups<'a, T>(page: &mut Page, noun: &'static str, all: &[T], row: impl Fn(&T) -> (Cell<'a>, Blocks)) {
    page.blank();
    let amounts = ["bytes", "blocks", "at peak", "at end"].map(Column::right);
    let last = ["temporary", "lifetime"].map(|title| Column::right(title).optional());
    let mut table = Table::new([Column::left(noun)].into_iter().chain(amounts).chain(last));
    let shown = page.top(all, GROUPS);
    for (name, blocks) in shown.iter().map(row) {
        table.row([
            name,
            parts::bytes(blocks.bytes).into(),
            parts::count(blocks.blocks).into(),
            parts::bytes(blocks.peak_bytes).into(),
            parts::bytes(blocks.end_bytes).into(),
            parts::count(blocks.temporary_blocks).into(),
            words::duration(blocks.mean_lifetime_ns()).into(),
        ]);
    }
    table.write(page, 0);
    page.more(shown.len(), all.len(), noun);
}

fn events(page: &mut Page, heap: &Heap) {
    let copies = heap.copies.as_deref().unwrap_or_default();
    event_table(page, "Bytes copied by mem* and str* calls", ["bytes", "calls"], copies, words::bytes);
    event_table(page, "Ad hoc events", ["weight", "events"], &heap.ad_hoc, words::count);
}

fn event_table(page: &mut Page, title: &str, titles: [&'static str; 2], events: &[Events], unit: fn(u64) -> String) {
    if events.is_empty() {
        return;
    }
    page.heading(format!("{title}: {}", unit(words::total(events.iter().map(|entry| entry.total)))));
    let places = [Column::left("at"), Column::left("called by").optional(), Column::left("through").spare()];
    let mut table = Table::new(titles.map(Column::right).into_iter().chain(places));
    let shown = page.top(events, EVENTS);
    for entry in shown {
        let own = entry.stack.own_frames();
        let library = entry.stack.frames().take_while(|frame| frame.is_library()).last();
        let through = library.and_then(|frame| frame.0.function.as_deref()).map(Cell::Function);
        let places = [0, 1]
            .map(|depth| own.get(depth).map_or("".into(), |frame| Cell::Source(*frame)))
            .into_iter()
            .chain(through);
        table.row([unit(entry.total).into(), words::count(entry.events).into()].into_iter().chain(places));
    }
    table.write(page, 0);
    page.more(shown.len(), events.len(), "stack");
}
