//! What the arguments of the futex system calls ask for.

use crate::os;
use memops_wire::locks::{UNKNOWN_OPERATION, WAITV};

/// The size of a `struct futex_waitv`, whose second word is the address.
const WAITV_BYTES: u64 = 24;

pub struct Request {
    pub operation: u8,
    /// The first, where there are several.
    pub word: u64,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// Sleeps while the word has this value.
    Wait(u32),
    /// Sleeps on the words in the list at this address.
    WaitAny(u64),
    /// Wakes up to so many threads.
    Wake(u32),
    /// Gives a priority-inheriting lock to its first waiter.
    HandOver,
    /// Wakes some threads, and moves others to this word.
    Requeue(u64),
    /// Also wakes threads on this word.
    WakeBoth(u64),
    Other,
}

/// The address in an entry of a list of `struct futex_waitv`.
pub fn listed_word(list: u64, index: u64) -> u64 {
    os::read(list.wrapping_add(index * WAITV_BYTES + 8)).unwrap_or(0)
}

impl Request {
    /// The newer calls go by the operation of `futex` that does the same.
    pub fn decode(number: u32, [a, b, c, _, e, _]: [u64; 6]) -> Self {
        let (operation, word, effect) = match number {
            os::__NR_futex_waitv => (WAITV.into(), listed_word(a, 0), Effect::WaitAny(a)),
            os::__NR_futex_wait => (os::FUTEX_WAIT_BITSET, a, Effect::Wait(b as u32)),
            os::__NR_futex_wake => (os::FUTEX_WAKE_BITSET, a, Effect::Wake(c as u32)),
            os::__NR_futex_requeue => (os::FUTEX_CMP_REQUEUE, listed_word(a, 0), Effect::Requeue(listed_word(a, 1))),
            _ => {
                let operation = b as u32 & !(os::FUTEX_PRIVATE_FLAG | os::FUTEX_CLOCK_REALTIME);
                let effect = match operation {
                    os::FUTEX_WAIT | os::FUTEX_WAIT_BITSET | os::FUTEX_WAIT_REQUEUE_PI => Effect::Wait(c as u32),
                    os::FUTEX_LOCK_PI | os::FUTEX_LOCK_PI2 => Effect::Wait(0),
                    os::FUTEX_WAKE | os::FUTEX_WAKE_BITSET => Effect::Wake(c as u32),
                    os::FUTEX_UNLOCK_PI => Effect::HandOver,
                    os::FUTEX_REQUEUE | os::FUTEX_CMP_REQUEUE | os::FUTEX_CMP_REQUEUE_PI => Effect::Requeue(e),
                    os::FUTEX_WAKE_OP => Effect::WakeBoth(e),
                    _ => Effect::Other,
                };
                (if operation <= os::FUTEX_LOCK_PI2 { operation } else { UNKNOWN_OPERATION.into() }, a, effect)
            }
        };
        Self { operation: operation as u8, word, effect }
    }
}
