//! Where the hardware found the data of its samples.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Style, parts};
use memops_analysis::words;
use memops_profile::{MemoryLevel, Sampling};

pub fn write(page: &mut Page, sampling: &Sampling) {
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
