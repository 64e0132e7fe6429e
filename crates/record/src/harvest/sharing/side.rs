//! Two users of a line, with what orders their accesses and where those overlap.

use super::party::{Object, Party, Piece, Span};
use memops_wire::ThreadRecord;

/// Bytes are a thread's own when it uses them this many times as often as the other thread conflicts with it there.
const OWN_RATIO: u64 = 8;
/// A piece with less than this part of its side's busiest is a bystander.
const BYSTANDER_RATIO: u64 = 50;

pub struct Rules<'a> {
    threads: &'a [ThreadRecord],
    /// The threshold, less the error of an estimate from samples.
    pub enough: u64,
    /// The fewest accesses that are more than a stray sample.
    pub few: u64,
    pub has_transfers: bool,
}

impl<'a> Rules<'a> {
    pub fn new(threads: &'a [ThreadRecord], threshold: u32, has_transfers: bool) -> Self {
        let threshold = u64::from(threshold);
        Self { threads, enough: (threshold * 3).div_ceil(4), few: threshold.div_ceil(5), has_transfers }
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

/// One of two parties, as the other meets it.
pub struct Side<'a> {
    pub party: &'a Party,
    /// What it did before this tick comes before all that the other's thread does.
    fork: u64,
    /// By piece.
    standings: Vec<Standing>,
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// Nothing orders it before or after some piece of the other.
    is_concurrent: bool,
    /// The other's concurrent accesses to these bytes, where one of the two writes.
    pub conflicts: u64,
    likely_conflicts: u64,
    /// The other uses the bytes that it wrote.
    pub is_published: bool,
}

impl<'a> Side<'a> {
    pub fn is_concurrent(&self, own: &Piece, other: &Side, theirs: &Piece) -> bool {
        own.span.last > theirs.ready.max(self.fork) && theirs.span.last > own.ready.max(other.fork)
    }

    pub fn concurrent(&self) -> impl Iterator<Item = (usize, &'a Piece, Standing)> {
        let all = self.party.pieces.iter().zip(&self.standings).enumerate();
        all.filter(|(_, (_, standing))| standing.is_concurrent).map(|(index, (piece, &its))| (index, piece, its))
    }

    pub fn share(&self, chosen: impl Fn(usize, &Piece, Standing) -> bool) -> Share {
        let chosen: Vec<_> = self.concurrent().filter(|&(index, piece, its)| chosen(index, piece, its)).collect();
        let busiest = [false, true].map(|only_writes| {
            let rivals = chosen.iter().filter(|(_, piece, _)| piece.writes || !only_writes);
            rivals.map(|(_, piece, _)| piece.accesses).max().unwrap_or(0)
        });
        let mut share = Share { pieces: 0, accesses: 0, writes: 0, transfers: 0, span: Span::NONE, is_atomic: false };
        for (index, piece, _) in chosen {
            share.pieces |= u128::from(piece.accesses * BYSTANDER_RATIO >= busiest[usize::from(piece.writes)]) << index;
            share.accesses += piece.accesses;
            share.transfers += piece.transfers;
            share.writes += if piece.writes { piece.accesses } else { 0 };
            share.span = share.span.with(piece.span);
            share.is_atomic |= piece.is_atomic;
        }
        share
    }
}

/// Some of a party's pieces.
pub struct Share {
    pub pieces: u128,
    pub accesses: u64,
    pub writes: u64,
    pub transfers: u64,
    pub span: Span,
    pub is_atomic: bool,
}

impl Share {
    pub fn is_substantial(&self, rules: &Rules) -> bool {
        self.accesses >= rules.few && (self.span.first < self.span.last || rules.few <= 1)
    }
}

/// `None` unless both use the line enough while nothing orders them.
pub fn sides<'a>(a: &'a Party, b: &'a Party, rules: &Rules) -> Option<(Side<'a>, Side<'a>)> {
    let ended_before = |early: &Party, late: &Party| early.span.last < rules.threads[late.thread as usize].created;
    // A new thread may be given the stack, or the thread-local storage, of one that has ended.
    let may_be_reuse = matches!(a.object, Object::Untracked { .. }) && (ended_before(a, b) || ended_before(b, a));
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
        if own.likely_bytes & theirs.likely_bytes != 0 && (own.writes || theirs.writes) {
            self.likely_conflicts += theirs.accesses;
        }
        if own.bytes & theirs.bytes != 0 && (own.writes || theirs.writes) {
            self.conflicts += theirs.accesses;
            self.is_published |= own.writes && own.span.last < theirs.span.first;
        }
    }

    pub fn is_own(self, piece: &Piece) -> bool {
        self.likely_conflicts * OWN_RATIO < piece.accesses
    }
}
