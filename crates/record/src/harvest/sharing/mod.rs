//! Cache lines that threads share, from samples of their accesses.

mod atomics;
mod party;
mod rivalry;
mod side;
#[cfg(test)]
mod tests;

use super::{Ids, Reader};
use crate::watcher::Watcher;
use atomics::Atomics;
use memops_observed::Class;
use memops_observed::sharing::{Line, Sharing, Thread, Use};
use memops_wire::{self as wire, LineUse};
use party::{Object, Sample};
use rayon::prelude::*;
use rivalry::{Pair, Verdict};
use rustc_hash::FxHashSet;
use side::Rules;
use std::cmp::Reverse;

const MOST_LINES: usize = 10_000;

/// Enough of a record to tell whether its line matters. A long run fills the tables with records of lines that do not.
#[repr(C, packed(4))]
struct Brief {
    line: u64,
    thread: u32,
    accesses: u32,
    index: u32,
}

pub fn collect(reader: &Reader, ids: &mut Ids, watcher: &Watcher) -> Option<Sharing> {
    let options = &watcher.session.options;
    if !options.count_accesses {
        return None;
    }
    let threads: Vec<_> = reader.records(|tables| &tables.threads).collect();
    let (line_bytes, threshold) = (options.sharing_line_bytes, options.sharing_threshold);
    let rules = Rules::new(&threads, threshold, options.cache.is_some());
    let is_used = |record: &LineUse| record.address != 0 && (record.thread as usize) < threads.len();
    let brief = |(record, index): (LineUse, u32)| {
        let (line, thread) = (record.address >> line_bytes.ilog2(), record.thread);
        is_used(&record).then_some(Brief { line, thread, accesses: record.accesses, index })
    };
    let mut briefs: Vec<_> = reader.records(|tables| &tables.line_uses).zip(0..).filter_map(brief).collect();
    briefs.par_sort_unstable_by_key(|brief| ({ brief.line }, brief.thread));

    let mut atomics = Atomics::new(&watcher.modules);
    let (mut judged, mut in_turns) = (Vec::new(), FxHashSet::default());
    for line in briefs.chunk_by(|a, b| a.line == b.line).filter(|line| has_two_users(line, &rules)) {
        let records = line.iter().filter_map(|brief| reader.record(|tables| &tables.line_uses, brief.index));
        let (samples, uses): (Vec<_>, Vec<_>) =
            records.filter(is_used).filter_map(|record| describe(&record, line_bytes, ids, &mut atomics)).unzip();
        for Verdict { kind, contended, at_fault, rests_on } in rivalry::judge(&samples, &rules, &mut in_turns) {
            let uses = at_fault.into_iter().map(|index| uses[index]).collect();
            judged.push((Line { kind, contended, uses }, rests_on));
        }
    }
    // A block that workers take from a pool in turns has lines on which they happened to use different bytes.
    let stands = |pairs: &Vec<Pair>| !pairs.iter().all(|pair| in_turns.contains(pair));
    judged.retain(|(_, rests_on)| rests_on.as_ref().is_none_or(stands));
    let mut lines: Vec<_> = judged.into_iter().map(|(line, _)| line).collect();
    lines.sort_by_key(|line| Reverse(line.contended));
    let left_out = lines.len().saturating_sub(MOST_LINES) as u64;
    lines.truncate(MOST_LINES);
    Some(Sharing { line_bytes, threshold, threads: threads.iter().map(thread).collect(), lines, left_out })
}

fn has_two_users(line: &[Brief], rules: &Rules) -> bool {
    let accesses = |briefs: &[Brief]| briefs.iter().map(|brief| u64::from(brief.accesses)).sum::<u64>();
    line.chunk_by(|a, b| a.thread == b.thread).filter(|own| accesses(own) >= rules.enough).nth(1).is_some()
}

fn describe(record: &LineUse, line_bytes: u32, ids: &mut Ids, atomics: &mut Atomics) -> Option<(Sample, Use)> {
    let (spot, (site, code)) = (ids.spot(record.cell)?, ids.site(record.site)?);
    let object = match &ids.observation.classes[spot.class.index()] {
        Class::Heap { stats, .. } => {
            let start = record.address.wrapping_sub(spot.offset);
            Object::Block { start, end: start.saturating_add(stats.min_size.max(spot.offset + 1)), life: record.life }
        }
        Class::Static { .. } => Object::Static,
        Class::Stack | Class::Mapped | Class::Overflow => Object::Untracked { page_life: record.life },
    };
    let (offset, width) = ((record.address % u64::from(line_bytes)) as u32, u32::from(record.width).clamp(1, 64));
    let along = |direction| if code.direction & direction != 0 { u64::from(record.accesses) } else { 0 };
    let (reads, writes) = (along(wire::READS), along(wire::WRITES));
    let is_atomic = reads > 0 && writes > 0 && atomics.is_atomic(&code);
    let bytes = ((1u128 << width) - 1) << offset;
    let (thread, address, transfers) = (record.thread, record.address, record.transfers.into());
    Some((
        Sample { record: *record, object, bytes, writes: writes > 0, is_atomic },
        Use { thread, site, spot, address, width, reads, writes, transfers },
    ))
}

fn thread(record: &wire::ThreadRecord) -> Thread {
    let name = record.name.split(|&byte| byte == 0).next().unwrap_or_default();
    Thread { tid: record.tid, name: String::from_utf8_lossy(name).into_owned() }
}
