//! Decides which uses of one line contend, without relying on how the threads happened to be scheduled.

use super::party::{Object, Party, Sample, parties};
use super::side::{Rules, Share, Side, sides};
use memops_profile::sharing::Kind;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// About how many pieces of other parties each piece is compared with, which keeps the work linear.
const COMPARISONS: usize = 256;
/// More than a block causes by passing from thread to thread with each job.
const PROVING_TRANSFERS: u64 = 500;

pub struct Verdict {
    pub kind: Kind,
    pub contended: u64,
    /// Indexes of samples.
    pub at_fault: Vec<usize>,
    /// The pairs that the verdict rests on, if it would fall were their block known to pass between them.
    pub rests_on: Option<Vec<Pair>>,
}

/// Two threads in one heap block.
pub type Pair = (Object, u32, u32);

fn pair(a: &Party, b: &Party) -> Option<Pair> {
    let block = a.object.identity();
    let is_in_block = matches!(block, Object::Block { .. }) && block == b.object.identity();
    is_in_block.then_some((block, a.thread.min(b.thread), a.thread.max(b.thread)))
}

/// What has been found against each party, for one kind of sharing.
struct Charges {
    contended: Vec<u64>,
    /// A bit for each of the party's pieces.
    pieces: Vec<u128>,
    rests_on: Option<Vec<Pair>>,
}

/// Adds to `in_turns` the pairs of threads that rewrite the same bytes of a block without contending for them.
pub fn judge(samples: &[Sample], rules: &Rules, in_turns: &mut FxHashSet<Pair>) -> Vec<Verdict> {
    let parties = parties(samples, rules.enough);
    let mut charges = [(); 2].map(|()| Charges {
        contended: vec![0; parties.len()],
        pieces: vec![0; parties.len()],
        rests_on: Some(Vec::new()),
    });
    for (a, b) in pairs(&parties) {
        let Some((one, other)) = sides(&parties[a], &parties[b], rules) else { continue };
        let [falsely, truly] = &mut charges;
        let (common, pair) = ([conflicting(&one), conflicting(&other)], pair(&parties[a], &parties[b]));
        let has_common = common.iter().all(|share| share.is_substantial(rules));
        let handed_over = has_common && is_hand_over(&one, &other, &common, rules);
        in_turns.extend(pair.filter(|_| handed_over && common.iter().all(|share| share.writes >= rules.few)));
        let is_contended = has_common && !handed_over && common[0].writes + common[1].writes >= rules.few;
        truly.add([a, b], pair, is_contended.then_some(common));
        falsely.add([a, b], pair, false_sharing(&one, &other, handed_over, rules));
        falsely.add([b, a], pair, false_sharing(&other, &one, handed_over, rules));
    }
    let verdicts = [Kind::False, Kind::True].into_iter().zip(charges);
    verdicts.filter_map(|(kind, charges)| charges.verdict(kind, &parties)).collect()
}

/// Each party with its neighbours in time and with the busiest writers. On most lines that is every pair.
fn pairs(parties: &[Party]) -> Vec<(usize, usize)> {
    let pieces: usize = parties.iter().map(|party| party.pieces.len()).sum();
    let reach = (COMPARISONS * parties.len() / pieces.max(1)).clamp(4, 32);
    let mut writers: Vec<_> = (0..parties.len()).filter(|&index| parties[index].writes > 0).collect();
    writers.sort_by_key(|&index| Reverse(parties[index].writes));
    writers.truncate(reach / 2);
    let mut pairs = Vec::new();
    for a in 0..parties.len() {
        let distant = writers.iter().copied().filter(|b| b.abs_diff(a) > reach);
        pairs.extend((a + 1..parties.len()).take(reach).chain(distant).map(|b| (a, b)));
    }
    pairs.retain(|&(a, b)| parties[a].thread != parties[b].thread && parties[a].writes + parties[b].writes > 0);
    pairs
}

fn conflicting(side: &Side) -> Share {
    side.share(|_, _, standing| standing.conflicts > 0)
}

/// Whether the bytes in common pass from one to the other once, or only when they have long left its cache.
/// Atomic updates that happened not to interleave, as on one CPU, do not count as that.
fn is_hand_over(one: &Side, other: &Side, [own, theirs]: &[Share; 2], rules: &Rules) -> bool {
    let written = |side: &Side| side.share(|_, piece, standing| piece.writes && standing.conflicts > 0).span;
    let interleave = written(one).meets(theirs.span) || written(other).meets(own.span);
    let moves = !rules.has_transfers || own.transfers + theirs.transfers > 0;
    !(interleave && moves || own.is_atomic && theirs.is_atomic)
}

/// The writes that take the line from the victim, and the victim's accesses to bytes that they do not concern.
fn false_sharing(writer: &Side, victim: &Side, handed_over: bool, rules: &Rules) -> Option<[Share; 2]> {
    if handed_over && !writer.party.span.meets(victim.party.span) {
        return None;
    }
    let (mut harmful, mut harmed) = (0u128, 0u128);
    for (i, write, its) in writer.concurrent().filter(|(_, piece, _)| piece.writes) {
        for (j, access, theirs) in victim.concurrent().filter(|(_, piece, standing)| standing.is_own(piece)) {
            let is_initialisation = handed_over && its.is_published && write.span.last < access.span.first;
            // When the victim wants both from the writer, one line is the cheapest way to pass them.
            let travel_together = !its.is_own(write) && theirs.conflicts > 0;
            let is_apart = write.bytes & access.bytes == 0 && !is_initialisation && !travel_together;
            if is_apart && writer.is_concurrent(write, victim, access) {
                (harmful, harmed) = (harmful | 1 << i, harmed | 1 << j);
            }
        }
    }
    let writes = writer.share(|index, _, _| harmful >> index & 1 != 0);
    let accesses = victim.share(|index, _, _| harmed >> index & 1 != 0);
    // A thread that needs the line anyway, as for a lock, loses nothing by finding other data on it.
    let needed = victim.share(|_, piece, standing| !standing.is_own(piece)).accesses;
    let is_harmed = accesses.is_substantial(rules) && accesses.accesses >= 2 * needed;
    (is_harmed && writes.is_substantial(rules)).then_some([writes, accesses])
}

impl Charges {
    fn add(&mut self, parties: [usize; 2], pair: Option<Pair>, shares: Option<[Share; 2]>) {
        let Some([a, b]) = shares else { return };
        let is_proven = a.transfers + b.transfers >= PROVING_TRANSFERS || a.is_atomic && b.is_atomic;
        match (&mut self.rests_on, pair.filter(|_| !is_proven)) {
            (Some(pairs), Some(pair)) => pairs.push(pair),
            _ => self.rests_on = None,
        }
        // Only a write takes a line away.
        let contended = a.accesses.min(b.accesses).min(a.writes + b.writes);
        for (party, share) in parties.into_iter().zip([a, b]) {
            self.contended[party] = self.contended[party].max(contended);
            self.pieces[party] |= share.pieces;
        }
    }

    fn verdict(self, kind: Kind, parties: &[Party]) -> Option<Verdict> {
        let mut at_fault = Vec::new();
        for (party, chosen) in parties.iter().zip(&self.pieces) {
            let pieces = party.pieces.iter().enumerate().filter(|(index, _)| chosen >> index & 1 != 0);
            at_fault.extend(pieces.flat_map(|(_, piece)| &piece.samples));
        }
        let contended = self.contended.iter().sum::<u64>() - self.contended.iter().max()?;
        (!at_fault.is_empty()).then_some(Verdict { kind, contended, at_fault, rests_on: self.rests_on })
    }
}
