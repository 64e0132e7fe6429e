//! Windows of consecutive accesses, which the advice replays under other layouts.
//!
//! While a window is open the filter admits nothing, so that every access comes to the agent. When all the windows are
//! used, every other one is dropped and they open half as often.

use crate::segment;
use crate::sync::{Guard, Mutex};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use memops_wire::{Traced, Window};

const WINDOWS: usize = 16;
const MOST_ACCESSES: u64 = 32 << 10;
const MOST_MISSES: u64 = 4096;
const FIRST_INTERVAL: u64 = 2048;

/// A forked child gets a new one, since its parent's may be locked and points into the parent's segment.
static RESERVOIR: AtomicPtr<Mutex<Reservoir>> = AtomicPtr::new(core::ptr::null_mut());

pub fn start() {
    let empty = Reservoir { kept: Vec::new(), free: Vec::new(), made: 0, interval: FIRST_INTERVAL };
    RESERVOIR.store(Box::leak(Box::new(Mutex::new(empty))), Relaxed);
}

fn reservoir() -> Guard<'static, Reservoir> {
    // SAFETY: `start` runs before any access, and what it makes is never freed.
    unsafe { &*RESERVOIR.load(Relaxed) }.lock()
}

/// A window's record, and the room for its accesses.
struct Room {
    window: &'static mut Window,
    accesses: &'static mut [Traced],
}

struct Reservoir {
    /// The closed windows, oldest first, and those that were dropped.
    kept: Vec<Room>,
    free: Vec<Room>,
    made: usize,
    /// A thread's misses between the end of one window and the start of the next.
    interval: u64,
}

impl Reservoir {
    fn take(&mut self) -> Option<Room> {
        if self.free.is_empty() && self.add_room().is_none() && self.kept.len() > 1 {
            self.thin();
        }
        self.free.pop()
    }

    fn add_room(&mut self) -> Option<()> {
        let tables = segment::tables();
        (self.made < WINDOWS).then_some(())?;
        let (start, accesses) = segment::append_many(&tables.traced, MOST_ACCESSES, |_| {})?;
        let (_, window) = segment::append(&tables.windows, Window { start, ..Window::default() })?;
        self.made += 1;
        self.free.push(Room { window, accesses });
        Some(())
    }

    fn thin(&mut self) {
        let mut rooms = core::mem::take(&mut self.kept).into_iter();
        while let Some(kept) = rooms.next() {
            if let Some(dropped) = rooms.next() {
                kept.window.weight += dropped.window.weight;
                dropped.window.len = 0;
                self.free.push(dropped);
            }
            self.kept.push(kept);
        }
        self.interval = 2 * self.interval + MOST_MISSES;
    }
}

pub struct Tracer {
    open: Option<Room>,
    /// The misses since the last window closed, and how many more open the next.
    waited: u64,
    pub patience: i64,
}

impl Tracer {
    pub fn new() -> Self {
        Self { open: None, waited: 0, patience: FIRST_INTERVAL as i64 }
    }

    /// Takes an access's misses, and returns whether it is for [`Self::add`].
    #[inline(always)]
    pub fn wants(&mut self, misses: u64) -> bool {
        self.patience -= misses as i64;
        self.patience <= 0
    }

    #[cold]
    #[inline(never)]
    pub fn add(&mut self, filter: &super::Filter, access: Traced, misses: u64) {
        let Some(Room { window, accesses }) = &mut self.open else { return self.open(filter) };
        accesses[window.len as usize] = access;
        window.len += 1;
        window.misses += misses;
        window.weight += misses;
        if window.misses >= MOST_MISSES || u64::from(window.len) == MOST_ACCESSES {
            self.close();
        }
    }

    fn open(&mut self, filter: &super::Filter) {
        let mut reservoir = reservoir();
        self.open = reservoir.take();
        let Some(room) = &mut self.open else { return self.patience = reservoir.interval as i64 };
        *room.window = Window { start: room.window.start, len: 0, misses: 0, weight: self.waited.max(FIRST_INTERVAL) };
        filter.clear();
    }

    pub fn close(&mut self) {
        if let Some(room) = self.open.take() {
            let mut reservoir = reservoir();
            reservoir.kept.push(room);
            // Equal gaps could fall on the same part of each round of a loop.
            self.waited =
                reservoir.interval / 2 + u64::from(crate::arch::hash(crate::arch::ticks())) % reservoir.interval;
            self.patience = self.waited as i64;
        }
    }
}
