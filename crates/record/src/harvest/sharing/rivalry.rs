//! Decides which uses of one line contend, without relying on how the threads happened to be scheduled.

use super::party::{Object, Party, Piece, Sample, Span, parties};
use memops_profile::sharing::Kind;
use memops_wire::ThreadRecord;
use std::cmp::Reverse;

/// About how many pieces of other parties each piece is compared with, which keeps the work linear.
const COMPARISONS: usize = 256;
/// Bytes are a thread's own when it uses them this many times as often as the other thread conflicts with it there.
const OWN_RATIO: u64 = 8;
/// A piece with less than this part of its side's busiest is a bystander.
const BYSTANDER_RATIO: u64 = 50;

pub struct Rules<'a> {
    threads: &'a [ThreadRecord],
    /// The threshold, less the error of an estimate from samples.
    pub enough: u64,
    /// The fewest accesses that are more than a stray sample.
    few: u64,
}

impl<'a> Rules<'a> {
    pub fn new(threads: &'a [ThreadRecord], threshold: u32) -> Self {
        let threshold = u64::from(threshold);
        Self { threads, enough: (threshold * 3).div_ceil(4), few: threshold.div_ceil(5) }
    }

    /// When `ancestor` created the branch that leads to `thread`. Zero if it did not.
    fn fork(&self, ancestor: u32, mut thread: u32) -> u64 {
        while let record = &self.threads[thread as usize]
            && ancestor <= record.creator
            && record.creator < thread
        {
            if record.creator == ancestor {
                return record.created;
            }
            thread = record.creator;
        }
        0
    }
}

pub struct Verdict {
    pub kind: Kind,
    pub contended: u64,
    /// Indexes of samples.
    pub at_fault: Vec<usize>,
}

/// What has been found against each party, for one kind of sharing.
struct Charges {
    contended: Vec<u64>,
    /// A bit for each of the party's pieces.
    pieces: Vec<u128>,
}

pub fn judge(samples: &[Sample], rules: &Rules) -> Vec<Verdict> {
    let parties = parties(samples, rules.enough);
    let mut charges = [(); 2].map(|()| Charges { contended: vec![0; parties.len()], pieces: vec![0; parties.len()] });
    for (a, b) in pairs(&parties) {
        let Some((one, other)) = sides(&parties[a], &parties[b], rules) else { continue };
        let [falsely, truly] = &mut charges;
        truly.add([a, b], true_sharing(&one, &other, rules));
        falsely.add([a, b], false_sharing(&one, &other, rules));
        falsely.add([b, a], false_sharing(&other, &one, rules));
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

/// One of two parties, as the other meets it.
struct Side<'a> {
    party: &'a Party,
    /// What it did before this tick comes before all that the other's thread does.
    fork: u64,
    /// By piece.
    standings: Vec<Standing>,
}

#[derive(Clone, Copy, Default)]
struct Standing {
    /// Nothing orders it before or after some piece of the other.
    is_concurrent: bool,
    /// The other's concurrent accesses to these bytes, where one of the two writes.
    conflicts: u64,
    /// The other uses the bytes that it wrote.
    is_published: bool,
}

impl<'a> Side<'a> {
    fn is_concurrent(&self, own: &Piece, other: &Side, theirs: &Piece) -> bool {
        own.span.last > theirs.ready.max(self.fork) && theirs.span.last > own.ready.max(other.fork)
    }

    fn concurrent(&self) -> impl Iterator<Item = (usize, &'a Piece, Standing)> {
        let all = self.party.pieces.iter().zip(&self.standings).enumerate();
        all.filter(|(_, (_, standing))| standing.is_concurrent).map(|(index, (piece, &its))| (index, piece, its))
    }

    fn share(&self, chosen: impl Fn(usize, &Piece, Standing) -> bool) -> Share {
        let chosen: Vec<_> = self.concurrent().filter(|&(index, piece, its)| chosen(index, piece, its)).collect();
        let busiest = chosen.iter().map(|(_, piece, _)| piece.accesses).max().unwrap_or(0);
        let mut share = Share { pieces: 0, accesses: 0, writes: 0, span: Span::NONE, is_atomic: false };
        for (index, piece, _) in chosen {
            share.pieces |= u128::from(piece.writes || piece.accesses * BYSTANDER_RATIO >= busiest) << index;
            share.accesses += piece.accesses;
            share.writes += if piece.writes { piece.accesses } else { 0 };
            share.span = share.span.with(piece.span);
            share.is_atomic |= piece.is_atomic;
        }
        share
    }
}

/// Some of a party's pieces.
struct Share {
    pieces: u128,
    accesses: u64,
    writes: u64,
    span: Span,
    is_atomic: bool,
}

impl Share {
    fn is_substantial(&self, rules: &Rules) -> bool {
        self.accesses >= rules.few && (self.span.first < self.span.last || rules.few <= 1)
    }
}

/// `None` unless both use the line enough while nothing orders them.
fn sides<'a>(a: &'a Party, b: &'a Party, rules: &Rules) -> Option<(Side<'a>, Side<'a>)> {
    let ended_before = |early: &Party, late: &Party| early.span.last < rules.threads[late.thread as usize].created;
    // A new thread may be given the stack, or the thread-local storage, of one that has ended.
    let may_be_reuse = a.object == Object::Untracked && (ended_before(a, b) || ended_before(b, a));
    if may_be_reuse || !a.coexists_with(b) {
        return None;
    }
    let side = |party: &'a Party, other: &Party| {
        let standings = vec![Standing::default(); party.pieces.len()];
        Side { party, fork: rules.fork(party.thread, other.thread), standings }
    };
    let (mut one, mut other) = (side(a, b), side(b, a));
    for (i, own) in a.pieces.iter().enumerate() {
        for (j, theirs) in b.pieces.iter().enumerate() {
            if one.is_concurrent(own, &other, theirs) {
                one.standings[i].meet(own, theirs);
                other.standings[j].meet(theirs, own);
            }
        }
    }
    let is_busy = |side: &Side| side.concurrent().map(|(_, piece, _)| piece.accesses).sum::<u64>() >= rules.enough;
    (is_busy(&one) && is_busy(&other)).then_some((one, other))
}

impl Standing {
    fn meet(&mut self, own: &Piece, theirs: &Piece) {
        self.is_concurrent = true;
        if own.bytes & theirs.bytes != 0 && (own.writes || theirs.writes) {
            self.conflicts += theirs.accesses;
            self.is_published |= own.writes && own.span.last < theirs.span.first;
        }
    }

    fn is_own(self, piece: &Piece) -> bool {
        self.conflicts * OWN_RATIO < piece.accesses
    }
}

fn conflicting(side: &Side) -> Share {
    side.share(|_, _, standing| standing.conflicts > 0)
}

/// Whether the bytes in common pass from one to the other once. Atomic updates that only happened not to
/// interleave, as on one CPU, do not count as that.
fn is_hand_over(one: &Side, other: &Side) -> bool {
    let (own, theirs) = (conflicting(one), conflicting(other));
    let written = |side: &Side| side.share(|_, piece, standing| piece.writes && standing.conflicts > 0).span;
    let interleave = written(one).meets(theirs.span) || written(other).meets(own.span);
    own.accesses > 0 && !interleave && !(own.is_atomic && theirs.is_atomic)
}

fn true_sharing(one: &Side, other: &Side, rules: &Rules) -> Option<[Share; 2]> {
    let (own, theirs) = (conflicting(one), conflicting(other));
    let is_contended = own.is_substantial(rules) && theirs.is_substantial(rules) && !is_hand_over(one, other);
    (is_contended && own.writes + theirs.writes >= rules.few).then_some([own, theirs])
}

/// The writes that take the line from the victim, and the victim's accesses to bytes that they do not concern.
fn false_sharing(writer: &Side, victim: &Side, rules: &Rules) -> Option<[Share; 2]> {
    let handed_over = is_hand_over(writer, victim);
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
    fn add(&mut self, parties: [usize; 2], shares: Option<[Share; 2]>) {
        let Some([a, b]) = shares else { return };
        // Only a write takes a line away.
        let contended = a.accesses.min(b.accesses).min(a.writes + b.writes);
        for (party, share) in parties.into_iter().zip([a, b]) {
            self.contended[party] = self.contended[party].max(contended);
            self.pieces[party] |= share.pieces;
        }
    }

    fn verdict(&self, kind: Kind, parties: &[Party]) -> Option<Verdict> {
        let mut at_fault = Vec::new();
        for (party, chosen) in parties.iter().zip(&self.pieces) {
            let pieces = party.pieces.iter().enumerate().filter(|(index, _)| chosen >> index & 1 != 0);
            at_fault.extend(pieces.flat_map(|(_, piece)| &piece.samples));
        }
        let contended = self.contended.iter().sum::<u64>() - self.contended.iter().max()?;
        (!at_fault.is_empty()).then_some(Verdict { kind, contended, at_fault })
    }
}
