//! The table of events. The first of each kind have a record each, and later ones add to a record.

use crate::arch::{self, Frame};
use crate::segment;
use crate::thread::Thread;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use memops_wire::Loss;
use memops_wire::malloc::Firing;

const LOGGED_OF_A_KIND: u32 = 1000;
/// No allocator calls this deep. The bound keeps a damaged stack from being walked for ever.
const DEEPEST: usize = 64;

/// By event.
static LOGGED: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];

pub fn reset() {
    LOGGED.iter().for_each(|count| count.store(0, Relaxed));
}

/// An event that took `change` bytes from the system.
pub fn firing(event: u8, arguments: &[Option<u64>], change: i64) -> Firing {
    let mut firing = Firing {
        event,
        arity: arguments.len() as u8,
        grown_bytes: change.max(0) as u64,
        returned_bytes: change.min(0).unsigned_abs(),
        ..Firing::default()
    };
    for (index, argument) in arguments.iter().enumerate() {
        firing.arguments[index] = argument.unwrap_or(0);
        firing.known |= u8::from(argument.is_some()) << index;
    }
    firing
}

pub fn add(thread: &mut Thread, firing: Firing) {
    let frame = caller_of_allocator(thread);
    let stack = thread.unwinder.stack(frame);
    let (key, logged) = ((firing.event, stack, firing.arena), &LOGGED[usize::from(firing.event)]);
    let latest = thread.malloc.latest.get_mut(&key);
    if latest.is_none() || logged.load(Relaxed) < LOGGED_OF_A_KIND {
        let tid = thread.block.public.head.tid.load(Relaxed);
        let record = Firing { tick: arch::ticks(), events: 1, stack, tid, ..firing };
        if let Some((_, record)) = segment::append(&segment::tables().firings, record) {
            logged.fetch_add(1, Relaxed);
            thread.malloc.latest.insert(key, record);
            return;
        }
    }
    let Some(sum) = latest else { return segment::report(Loss::Stacks) };
    sum.events += 1;
    sum.grown_bytes = sum.grown_bytes.saturating_add(firing.grown_bytes);
    sum.returned_bytes = sum.returned_bytes.saturating_add(firing.returned_bytes);
    sum.wait_ticks = sum.wait_ticks.saturating_add(firing.wait_ticks);
}

fn caller_of_allocator(thread: &mut Thread) -> Frame {
    let mut frame = thread.context.frame();
    for _ in 0..DEEPEST {
        let inside = thread.context.bare && frame.sp <= thread.hook.stack_pointer;
        let Some(caller) = inside.then(|| thread.unwinder.caller(frame)).flatten() else { break };
        frame = caller;
    }
    frame
}
