//! The users of one line: each thread's accesses to each object on it.

use memops_wire::LineUse;
use memops_wire::shadow::GRANULE;
use std::cmp::Reverse;

const MOST_PIECES: usize = 128;
/// The bytes that `LineUse::occupied` describes.
const OCCUPIED_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Object {
    /// `end` may fall short of the real one.
    Block {
        start: u64,
        life: u32,
        end: u64,
    },
    Static,
    /// A stack or a mapping, where nothing tells when one object gives way to the next.
    Untracked {
        page_life: u32,
    },
}

impl Object {
    /// The same for every sample of one object.
    pub fn identity(self) -> Self {
        if let Self::Block { start, life, .. } = self { Self::Block { start, life, end: 0 } } else { self }
    }
}

pub struct Sample {
    pub record: LineUse,
    pub object: Object,
    /// A bit for each byte of the line.
    pub bytes: u128,
    pub writes: bool,
    pub is_atomic: bool,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub first: u64,
    pub last: u64,
}

impl Span {
    pub const NONE: Self = Self { first: u64::MAX, last: 0 };

    pub fn with(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub fn meets(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

/// One thread's reads, or its writes, of the same bytes in one stretch of time.
pub struct Piece {
    pub bytes: u128,
    /// With the bytes that the samples may have skipped.
    pub likely_bytes: u128,
    pub transfers: u64,
    pub writes: bool,
    pub is_atomic: bool,
    pub accesses: u64,
    pub span: Span,
    pub ready: u64,
    /// Indexes of the line's samples.
    pub samples: Vec<usize>,
}

pub struct Party {
    pub thread: u32,
    pub object: Object,
    pub pieces: Vec<Piece>,
    pub accesses: u64,
    pub writes: u64,
    pub span: Span,
    /// The granules that it accessed, and those in which it saw an object.
    granules: u16,
    occupied: u16,
}

impl Party {
    /// Whether the two objects existed at one time, as opposed to one taking the other's addresses.
    pub fn coexists_with(&self, other: &Self) -> bool {
        let (Object::Block { start, life, end }, Object::Block { start: theirs, life: their_life, end: their_end }) =
            (self.object, other.object)
        else {
            return self.object == other.object || self.span.meets(other.span);
        };
        if start == theirs {
            return life == their_life;
        }
        (end <= theirs || their_end <= start) && self.occupied & other.granules | other.occupied & self.granules != 0
    }
}

/// The parties with at least `enough` accesses, by their first.
pub fn parties(samples: &[Sample], enough: u64) -> Vec<Party> {
    let owner = |index: usize| (samples[index].record.thread, samples[index].object.identity());
    let mut order: Vec<_> = (0..samples.len()).collect();
    order
        .sort_by_key(|&index| (owner(index), samples[index].bytes, samples[index].writes, samples[index].record.first));
    let mut parties: Vec<_> =
        order.chunk_by(|&a, &b| owner(a) == owner(b)).map(|own| party(samples, own, enough)).collect();
    // One sample on a hot line can stand for any number of accesses.
    parties.retain(|party| party.accesses >= enough && (party.span.first < party.span.last || enough <= 1));
    parties.sort_by_key(|party| party.span.first);
    parties
}

fn party(samples: &[Sample], own: &[usize], enough: u64) -> Party {
    let mut pieces: Vec<Piece> = Vec::new();
    for &index in own {
        let Sample { record, bytes, writes, is_atomic, .. } = samples[index];
        let (span, accesses) = (Span { first: record.first, last: record.last }, record.accesses.into());
        match pieces.last_mut().filter(|last| (last.bytes, last.writes) == (bytes, writes) && last.span.meets(span)) {
            Some(last) => {
                last.is_atomic |= is_atomic;
                last.accesses += accesses;
                last.transfers += u64::from(record.transfers);
                last.span = last.span.with(span);
                last.ready = last.ready.min(record.ready);
                last.samples.push(index);
            }
            None => {
                let (ready, transfers, samples) = (record.ready, record.transfers.into(), vec![index]);
                pieces.push(Piece {
                    bytes,
                    likely_bytes: bytes,
                    transfers,
                    writes,
                    is_atomic,
                    accesses,
                    span,
                    ready,
                    samples,
                })
            }
        }
    }
    pieces.sort_by_key(|piece| Reverse(piece.accesses));
    pieces.truncate(MOST_PIECES);
    let light = pieces.partition_point(|piece| piece.accesses >= enough);
    fill_gaps(&mut pieces[light..]);
    let records = || own.iter().map(|&index| &samples[index].record);
    Party {
        thread: samples[own[0]].record.thread,
        object: own.iter().map(|&index| samples[index].object).fold(samples[own[0]].object, Ord::max),
        accesses: pieces.iter().map(|piece| piece.accesses).sum(),
        writes: pieces.iter().filter(|piece| piece.writes).map(|piece| piece.accesses).sum(),
        span: pieces.iter().fold(Span::NONE, |span, piece| span.with(piece.span)),
        granules: records().fold(0, |all, record| all | 1 << (record.address % OCCUPIED_BYTES / GRANULE)),
        occupied: records().fold(0, |all, record| all | record.occupied),
        pieces,
    }
}

/// A few samples each at several offsets are a sweep, which also touches the bytes between them.
fn fill_gaps(light: &mut [Piece]) {
    let all = light.iter().fold(0, |all, piece| all | piece.bytes);
    if light.len() >= 3 {
        let hull = u128::MAX << all.trailing_zeros() & u128::MAX >> all.leading_zeros();
        light.iter_mut().for_each(|piece| piece.likely_bytes = hull);
    }
}
