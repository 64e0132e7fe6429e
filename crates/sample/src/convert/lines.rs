//! Cache lines that the hardware found modified in another core's cache (HITM), and who else used them.

use memops_observed::sharing::{Line, Sharing, Thread, Use};
use memops_profile::sharing::Kind;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const LINE_BYTES: u64 = 64;
/// When this many lines are followed, those with no HITM are forgotten. Half of it is the most that have one.
const MOST_LINES: usize = 1 << 16;
const MOST_USES: usize = 256;

#[derive(Default)]
pub struct Lines {
    /// `Use::thread` is a thread's id until the end.
    lines: FxHashMap<u64, Vec<Use>>,
    left_out: u64,
}

impl Lines {
    pub fn add(&mut self, new: Use) {
        if self.lines.len() >= MOST_LINES {
            self.forget_quiet_lines();
        }
        let uses = self.lines.entry(new.address / LINE_BYTES).or_default();
        let key = |one: &Use| (one.thread, one.site, one.address);
        if let Some(known) = uses.iter_mut().find(|known| key(known) == key(&new)) {
            known.reads += new.reads;
            known.writes += new.writes;
            known.transfers += new.transfers;
        } else if uses.len() < MOST_USES {
            let room = LINE_BYTES - new.address % LINE_BYTES;
            uses.push(Use { width: new.width.clamp(1, room as u32), ..new });
        }
    }

    fn forget_quiet_lines(&mut self) {
        let mut lines: Vec<_> = self.lines.drain().filter(|(_, uses)| transfers(uses) > 0).collect();
        lines.sort_unstable_by_key(|(line, uses)| (Reverse(transfers(uses)), *line));
        self.left_out += lines.len().saturating_sub(MOST_LINES / 2) as u64;
        self.lines.extend(lines.into_iter().take(MOST_LINES / 2));
    }

    /// `name` is the process's. Samples have none for a thread.
    pub fn finish(self, name: &str) -> Sharing {
        let tids: BTreeSet<_> = self.lines.values().flatten().map(|one| one.thread).collect();
        let tids = Vec::from_iter(tids);
        let judged = |uses: &Vec<Use>| [Kind::False, Kind::True].map(|kind| judge(uses, kind));
        let mut lines: Vec<_> = self.lines.values().flat_map(judged).flatten().collect();
        lines.sort_by_key(|line| (Reverse(line.contended), line.uses[0].address));
        for one in lines.iter_mut().flat_map(|line| &mut line.uses) {
            one.thread = tids.partition_point(|&tid| tid < one.thread) as u32;
        }
        let threads = tids.into_iter().map(|tid| Thread { tid, name: name.into() }).collect();
        Sharing { line_bytes: LINE_BYTES as u32, threshold: 1, threads, lines, left_out: self.left_out }
    }
}

fn transfers(uses: &[Use]) -> u64 {
    uses.iter().map(|one| one.transfers).sum()
}

fn overlap(a: &Use, b: &Use) -> bool {
    a.address.abs_diff(b.address) < (if a.address < b.address { a.width } else { b.width }).into()
}

/// A HITM is true sharing when another thread writes the bytes that it wanted, and false when they write only others.
fn judge(uses: &[Use], kind: Kind) -> Option<Line> {
    let (mut at_fault, mut hit) = (vec![false; uses.len()], vec![false; uses.len()]);
    for (index, victim) in uses.iter().enumerate().filter(|(_, one)| one.transfers > 0) {
        let others = || uses.iter().enumerate().filter(|(_, other)| other.thread != victim.thread);
        // Some thread did write, although a recording of loads alone does not show which.
        let shows_writer = others().any(|(_, other)| other.writes > 0);
        let rivals = || others().filter(|(_, other)| other.writes > 0 || !shows_writer);
        let is_true = rivals().any(|(_, rival)| overlap(victim, rival));
        if is_true == (kind == Kind::True) {
            for (other, _) in rivals().filter(|(_, rival)| overlap(victim, rival) == is_true) {
                (at_fault[index], at_fault[other], hit[index]) = (true, true, true);
            }
        }
    }
    let kept = |(index, one): (usize, &Use)| Use { transfers: if hit[index] { one.transfers } else { 0 }, ..*one };
    let uses: Vec<_> = uses.iter().enumerate().filter(|(index, _)| at_fault[*index]).map(kept).collect();
    (!uses.is_empty()).then(|| Line { kind, contended: transfers(&uses), uses })
}
