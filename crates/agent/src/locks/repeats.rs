//! What translated code needs to count the untimed holds of a tight loop by itself.

use super::sums::Target;
use super::{State, waits};
use crate::arch::{self, Frame};
use crate::stacks::Unwinder;
use memops_wire::locks::{Held, LockCounts};

pub const REPEATS: usize = 16;

/// A call that took a lock. One with the same lock and return addresses is taken to have the same stack.
#[derive(Clone, Copy, Default)]
#[repr(C, align(128))]
pub struct Repeat {
    pub address: u64,
    /// Translated code has taken the lock, and the thread's list of holds does not have it.
    pub held: bool,
    /// The address of the number of threads that may be waiting for it.
    pub awaited: u64,
    /// The address of the stack's acquisitions, and the number of them at which the next hold is to be timed.
    pub counts: u64,
    pub until: u64,
    /// Where each of the innermost return addresses is stored, and its value.
    pub returns: [[u64; 2]; Self::FRAMES],
    stack: u32,
}

/// Translated code masks the hash to an entry's offset.
fn index(address: u64) -> usize {
    const { assert!(size_of::<Repeat>().is_power_of_two() && REPEATS.is_power_of_two()) };
    arch::hash(address) as usize / size_of::<Repeat>() % REPEATS
}

impl Repeat {
    pub const FRAMES: usize = 4;

    pub fn new(target: Target, counts: &LockCounts, until: u64) -> Self {
        let awaited = waits::awaited(target.address).as_ptr() as u64;
        let counts = core::ptr::from_ref(counts) as u64;
        Self { address: target.address, awaited, counts, until, stack: target.stack, ..Self::default() }
    }
}

impl State {
    pub fn expect(&mut self, mut repeat: Repeat, unwinder: &mut Unwinder, mut frame: Frame) {
        for pair in &mut repeat.returns {
            *pair = [frame.sp - 8, frame.pc];
            frame = unwinder.caller(frame).filter(|caller| !caller.interrupted).unwrap_or(frame);
        }
        self.adopt(repeat.address);
        self.repeats[index(repeat.address)] = repeat;
    }

    /// Moves to the thread's list the hold that translated code may have begun on this lock.
    #[inline]
    pub fn adopt(&mut self, address: u64) {
        self.adopt_entry(index(address));
    }

    /// A thread that is about to wait shows all that it holds.
    pub fn adopt_all(&mut self) {
        (0..REPEATS).for_each(|index| self.adopt_entry(index));
    }

    #[inline]
    fn adopt_entry(&mut self, index: usize) {
        if self.repeats[index].held {
            self.repeats[index].held = false;
            let Repeat { address, counts, stack, .. } = self.repeats[index];
            // SAFETY: `Repeat::new` had it from a record in the segment, which this thread alone writes.
            let subject = unsafe { (*(counts as *const LockCounts)).subject };
            self.push(Held { subject, address, stack, ..Held::default() });
        }
    }
}
