//! Windows of consecutive accesses, which the advice replays under other layouts.
//!
//! While a window is open the filter admits nothing, so that every access leaves the inline code. The gaps between
//! windows grow with the run. Two neighbours that together stand for little of it become one.

use super::{Access, groups, misses};
use crate::segment;
use crate::sync::{Guard, Mutex};
use crate::thread::Thread;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use memops_wire::{Traced, Window};

const WINDOWS: usize = 16;
const MOST_ACCESSES: u64 = 32 << 10;
const MOST_MISSES: u64 = 4096;
const SHORTEST_GAP: u64 = 2048;
const LARGE_PROGRAM_GAP: u64 = 256 << 10;
/// A gap is about this share of the misses so far.
const GAP_SHARE: u64 = 6;
/// Two windows are not kept apart for less than this share.
const PAIR_SHARE: u64 = 8;

/// A forked child gets a new one, since its parent's may be locked and points into the parent's segment.
static RESERVOIR: AtomicPtr<Mutex<Reservoir>> = AtomicPtr::new(core::ptr::null_mut());

pub fn start() {
    let empty = Reservoir { kept: Vec::new(), made: 0 };
    RESERVOIR.store(Box::leak(Box::new(Mutex::new(empty))), Relaxed);
}

fn reservoir() -> Guard<'static, Reservoir> {
    // SAFETY: `start` runs before any access, and what it makes is never freed.
    unsafe { &*RESERVOIR.load(Relaxed) }.lock()
}

/// A large program takes many misses just to start, and its windows are costly to name.
fn shortest_gap() -> u64 {
    (segment::tables().sites.len.load(Relaxed).pow(2) / SHORTEST_GAP).clamp(SHORTEST_GAP, LARGE_PROGRAM_GAP)
}

/// A window's record, and the room for its accesses.
struct Room {
    window: &'static mut Window,
    accesses: &'static mut [Traced],
}

struct Reservoir {
    /// The closed windows, oldest first.
    kept: Vec<Room>,
    made: usize,
}

impl Reservoir {
    fn take(&mut self) -> Option<Room> {
        let little = (self.total() / PAIR_SHARE).max(shortest_gap());
        self.used_room(little).or_else(|| self.new_room()).or_else(|| self.used_room(u64::MAX))
    }

    fn new_room(&mut self) -> Option<Room> {
        let tables = segment::tables();
        (self.made < WINDOWS).then_some(())?;
        let (start, accesses) = segment::append_many(&tables.traced, MOST_ACCESSES, |_| {})?;
        let (_, window) = segment::append(&tables.windows, Window { start, ..Window::default() })?;
        self.made += 1;
        Some(Room { window, accesses })
    }

    fn total(&self) -> u64 {
        self.kept.iter().map(|room| room.window.weight).sum()
    }

    /// Frees a room by joining the lightest two neighbours, if they weigh no more than this.
    fn used_room(&mut self, most: u64) -> Option<Room> {
        let weight = |index: usize| self.kept[index].window.weight;
        let first = (1..self.kept.len()).min_by_key(|&second| weight(second - 1) + weight(second))? - 1;
        (weight(first) + weight(first + 1) <= most).then_some(())?;
        let dropped = self.kept.remove(first + usize::from(weight(first) >= weight(first + 1)));
        self.kept[first].window.weight += dropped.window.weight;
        Some(dropped)
    }

    /// A thread's misses between the end of one window and the start of the next.
    fn gap(&self) -> u64 {
        let mean = (self.total() / GAP_SHARE).max(shortest_gap());
        // Equal gaps could fall on the same part of each round of a loop.
        mean - mean / 4 + u64::from(crate::arch::hash(crate::arch::ticks())) % (mean / 2)
    }
}

pub struct Tracer {
    open: Option<Room>,
    /// The same, for translated code.
    pub is_open: bool,
    /// The misses since the last window closed, and how many more open the next.
    waited: u64,
    pub patience: i64,
}

/// Takes an access that the tracer wants: its address, cell and size, and its misses.
#[cold]
#[inline(never)]
pub fn trace(thread: &mut Thread, access: Access, place: [u64; 3], misses: u64) {
    let was_open = thread.counters.tracer.is_open;
    misses::settle(thread);
    if was_open {
        thread.counters.tracer.add(access, place, misses);
    } else {
        thread.counters.tracer.open(&thread.block.public.filter);
    }
}

impl Tracer {
    pub fn new() -> Self {
        Self { open: None, is_open: false, waited: SHORTEST_GAP, patience: SHORTEST_GAP as i64 }
    }

    /// Takes an access's misses, and returns whether it is for [`trace`].
    #[inline(always)]
    pub fn wants(&mut self, misses: u64) -> bool {
        self.patience -= misses as i64;
        self.patience <= 0
    }

    /// Adds to the window, if one is open.
    pub fn add(&mut self, access: Access, [address, cell, bytes]: [u64; 3], misses: u64) {
        let Some(Room { window, accesses }) = &mut self.open else { return };
        for (slot, (part, distance)) in accesses[window.len as usize..].iter_mut().zip(groups::parts(access)) {
            let bytes = if part.width == 0 { bytes.min(u32::MAX.into()) as u32 } else { part.width.into() };
            *slot = Traced { address: address + distance, cell: cell + distance, site: part.site, bytes };
            window.len += 1;
        }
        window.misses += misses;
        window.weight += misses;
        if window.misses >= MOST_MISSES || u64::from(window.len) == MOST_ACCESSES {
            self.close();
        }
    }

    pub fn open(&mut self, filter: &super::Filter) {
        let mut reservoir = reservoir();
        // The windows at its two ends share a gap.
        let mut weight = self.waited;
        if let Some(last) = reservoir.kept.last_mut() {
            weight /= 2;
            last.window.weight += weight;
        }
        self.open = reservoir.take();
        let Some(room) = &mut self.open else { return self.patience = reservoir.gap() as i64 };
        *room.window = Window { start: room.window.start, len: 0, misses: 0, weight };
        self.is_open = true;
        filter.clear();
    }

    pub fn close(&mut self) {
        if let Some(room) = self.open.take() {
            let mut reservoir = reservoir();
            reservoir.kept.push(room);
            self.waited = reservoir.gap();
            (self.is_open, self.patience) = (false, self.waited as i64);
        }
    }
}
