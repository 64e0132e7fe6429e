//! `report cpu`, and the hardware's memory levels.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts};
use memops_analysis::cpu::Cpu;
use memops_analysis::tree::Direction;
use memops_analysis::words;
use memops_profile::{MemoryLevel, SampleSource, Sampling};

const SHOWN: usize = 25;

impl Show for Cpu<'_> {
    fn text(&self, page: &mut Page) {
        match &self.tree {
            _ if self.samples == 0 => page.line("No sample was taken: the program used too little CPU time."),
            _ if self.functions.is_empty() => page.line("No function matches the filter."),
            Some(nodes) => {
                let top_down = self.direction == Some(Direction::TopDown);
                page.heading(if top_down {
                    "Samples by function, with callees"
                } else {
                    "Samples by function, with callers"
                });
                parts::tree(page, nodes, &words::count);
            }
            None => functions(page, self),
        }
        page.blank();
        let Some(sampling) = self.sampling.filter(|_| self.samples > 0) else { return };
        let names: Vec<_> = sampling.events.iter().map(|event| event.name.as_str()).collect();
        let meaning = if sampling.source == SampleSource::Time { ", which stand for time on a CPU" } else { "" };
        page.note(format!("{} ({}){meaning}.", words::plural(self.samples, "sample"), names.join(", ")));
        if self.tree.is_none() {
            let command = page.command(&["cpu", "--tree", "callers"]);
            page.note(format!("`{command}` or `--tree top-down` shows a tree; `--filter FUNCTION` roots it."));
        }
    }

    fn cut(&mut self, top: usize) {
        self.functions.truncate(top);
    }
}

fn functions(page: &mut Page, cpu: &Cpu) {
    page.heading(format!("Functions by {} samples", cpu.sorted_by));
    let shown = page.top(&cpu.functions, SHOWN);
    let counts = [Column::right("samples").spare(), Column::right("self"), Column::right("total")];
    let mut table = Table::new(counts.into_iter().chain([Column::left("function"), Column::left("busiest line")]));
    for entry in shown {
        let share = |samples| if samples == 0 { parts::count(0) } else { words::percent(samples, cpu.samples).into() };
        let ranked_by = if cpu.sorted_by == "total" { entry.total } else { entry.own };
        let counts = [parts::count(ranked_by), share(entry.own), share(entry.total)];
        let name = Cell::Function(&entry.function);
        table.row(counts.into_iter().map(Cell::Fixed).chain([name, Cell::Location(entry.busiest)]));
    }
    table.write(page, 0);
    page.more(shown.len(), cpu.functions.len(), "function");
}

/// Where the hardware found the data of its samples.
pub(super) fn levels(page: &mut Page, sampling: &Sampling) {
    if sampling.levels.is_empty() {
        return;
    }
    let all = words::total(sampling.levels.iter().map(|level| level.samples));
    let counts = ["samples", "", "mean cycles", "HITM"].map(Column::right);
    let mut table = Table::new([Column::left("found in")].into_iter().chain(counts));
    for level in &sampling.levels {
        let name = Line::new(if level.level.missed_l1() { Style::Bad } else { Style::Good }, level_name(level.level));
        let (share, latency) =
            (words::percent(level.samples, all), level.latency.checked_div(level.samples).unwrap_or(0));
        table.row(
            [name, parts::count(level.samples), share.into(), parts::count(latency), parts::count(level.hitm)]
                .map(Cell::Fixed),
        );
    }
    page.blank();
    table.write(page, 0);
}

fn level_name(level: MemoryLevel) -> &'static str {
    match level {
        MemoryLevel::L1 => "L1",
        MemoryLevel::FillBuffer => "fill buffer",
        MemoryLevel::L2 => "L2",
        MemoryLevel::L3 => "L3",
        MemoryLevel::L4 => "L4",
        MemoryLevel::BeyondL1 => "beyond L1",
        MemoryLevel::RemoteCache => "remote cache",
        MemoryLevel::BeyondL3 => "beyond L3",
        MemoryLevel::Ram => "RAM",
        MemoryLevel::RemoteRam => "remote RAM",
        MemoryLevel::FarMemory => "PMEM or CXL",
        MemoryLevel::Uncached => "uncached",
        MemoryLevel::Unknown => "not reported",
    }
}
