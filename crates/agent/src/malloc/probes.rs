//! glibc's SystemTap probes.

use super::{heaps, log};
use crate::thread::Thread;
use crate::{arch, os, recorder};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::Request;
use memops_wire::malloc::{Argument, Event, Firing, MOST_ARGUMENTS, Probe};
use zerocopy::FromBytes;

/// The thread's `pc` is just past the probe.
pub fn on_probe(thread: &mut Thread, number: u8) {
    let (address, arrived) = (thread.context.pc - 1, arch::ticks());
    let probe = *thread.malloc.probes.entry(address).or_insert_with(|| describe(address));
    let registers = thread.public().head.registers.load(Relaxed);
    let arguments = probe.arguments.map(|argument| value(&argument, registers));
    let [first, second, _] = arguments.map(|argument| argument.unwrap_or(0));
    let event = Event::from_number(number);
    let change = match event {
        // It fires for a failed `sbrk` too.
        Some(Event::SbrkMore) if first as i64 > 0 => second as i64,
        Some(Event::SbrkLess) if first as i64 > 0 => (second as i64).wrapping_neg(),
        Some(Event::HeapNew | Event::HeapMore | Event::HeapLess) => heaps::resize(first, second),
        Some(Event::HeapFree) => heaps::resize(first, 0),
        _ => 0,
    };
    let mut firing = log::firing(number, &arguments[..MOST_ARGUMENTS.min(probe.arity as usize)], change);
    if let Some(Event::ArenaNew | Event::ArenaReuse | Event::ArenaReuseFreeList) = event {
        let since = core::mem::take(&mut thread.malloc.waiting_since);
        let wait_ticks = if since == 0 { 0 } else { arrived.saturating_sub(since) };
        firing = Firing { arena: heaps::holding(first).unwrap_or(0), wait_ticks, ..firing };
    }
    log::add(thread, firing);
    // The agent's own work at the two probes is no part of the wait.
    if event == Some(Event::ArenaReuseWait) {
        thread.malloc.waiting_since = arch::ticks();
    }
}

fn describe(address: u64) -> Probe {
    let read = |_, payload: &[u8]| Probe::read_from_prefix(payload).ok().map(|(probe, _)| probe);
    recorder::ask_and_read(Request::Probe, [address, 0], read).flatten().unwrap_or_default()
}

/// `registers` is the address of the thread's general registers.
fn value(argument: &Argument, registers: u64) -> Option<u64> {
    let bytes = Some(argument.size.unsigned_abs()).filter(|bytes| (1..=8).contains(bytes))?;
    let register = |number: u8| if number == 0 { Some(0) } else { os::read(registers + 8 * u64::from(number - 1)) };
    let (base, index): (u64, u64) = (register(argument.base)?, register(argument.index)?);
    let mut word = argument.displacement.wrapping_add(base).wrapping_add(index.wrapping_mul(argument.scale.into()));
    if argument.in_memory != 0 {
        let mut read = [0; 8];
        os::read_bytes(word, &mut read[..bytes as usize])?;
        word = u64::from_le_bytes(read);
    }
    let unused = 64 - 8 * bytes;
    Some(if argument.size < 0 { ((word << unused) as i64 >> unused) as u64 } else { word << unused >> unused })
}
