//! Asking the recorder for what needs files or another process.

use crate::sync::Mutex;
use crate::{os, segment};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use memops_wire::{OWNER_MASK, Request};

pub static MAILBOX: Mutex<()> = Mutex::new(());

fn listening() -> bool {
    segment::header().listener[0].load(Acquire) & OWNER_MASK != 0
}

/// Wakes the recorder.
pub fn ring() {
    let doorbell = &segment::header().mailbox.doorbell;
    doorbell.fetch_add(1, Release);
    os::futex_wake(doorbell, 0);
}

/// Sleeps for a while, or until the recorder changes a word from this value. Returns false at once if it is gone.
pub fn await_change(word: &AtomicU32, value: u32) -> bool {
    listening().then(|| os::futex_wait(word, value, 0)).is_some()
}

/// The recorder's answer, or zero when it is gone.
pub fn ask(request: Request, arguments: [u64; 2]) -> u64 {
    ask_and_read(request, arguments, |answer, _| answer).unwrap_or(0)
}

/// Lets `read` see the recorder's answer and its payload.
pub fn ask_and_read<T>(request: Request, arguments: [u64; 2], read: impl FnOnce(u64, &[u8]) -> T) -> Option<T> {
    let _asking = MAILBOX.lock();
    let mailbox = &segment::header().mailbox;
    mailbox.request.store(request as u32, Relaxed);
    mailbox.pid.store(os::pid(), Relaxed);
    mailbox.tid.store(os::tid(), Relaxed);
    mailbox.arguments.iter().zip(arguments).for_each(|(slot, argument)| slot.store(argument, Relaxed));
    let previous = mailbox.asked.fetch_add(1, Release);
    ring();
    while mailbox.answered.load(Acquire) != previous.wrapping_add(1) {
        await_change(&mailbox.answered, previous).then_some(())?;
    }
    Some(read(mailbox.answer.load(Relaxed), payload()))
}

/// Waits while the recorder is stopping the threads.
#[inline]
pub fn await_stop() {
    let stopping = &segment::header().mailbox.stopping;
    while stopping.load(Acquire) != 0 && listening() {
        os::futex_wait(stopping, 1, 0);
    }
}

pub fn payload() -> &'static [u8] {
    // The recorder writes these bytes, so the compiler must not reuse what it read of them before.
    core::hint::black_box(&segment::header().mailbox.payload)
}
