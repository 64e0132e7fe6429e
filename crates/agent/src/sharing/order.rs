//! What is known to come before what: who made each thread, joins and wake-ups.

use crate::thread::{Public, Thread};
use crate::{arch, count, os, segment};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};
use memops_wire::ThreadRecord;

/// By a hash of a futex's address, the tick of its latest wake.
static WAKES: [AtomicU64; 512] = [const { AtomicU64::new(0) }; 512];

/// What a new thread takes from its creator. Only the thread itself writes it, once it runs.
pub struct Lineage {
    /// The index of its record.
    pub number: AtomicU32,
    /// See [`memops_wire::LineUse::ready`].
    pub ready: AtomicU64,
    /// When it last created or joined a thread.
    pub epoch: AtomicU64,
}

#[derive(Default)]
pub struct Order(Option<&'static mut ThreadRecord>);

impl Order {
    pub fn is_registered(&self) -> bool {
        self.0.is_some()
    }
}

/// Gives a thread that is about to start its record.
pub fn register(thread: &mut Thread, creator: Option<&Public>) {
    if !count::exact() {
        return;
    }
    let (now, own) = (arch::ticks(), &thread.public().lineage);
    let (creator, ready) = creator.map_or((0, 0), |creator| {
        creator.lineage.epoch.store(now, Relaxed);
        (creator.lineage.number.load(Relaxed), creator.lineage.ready.load(Relaxed))
    });
    let record =
        segment::append(&segment::tables().threads, ThreadRecord { created: now, creator, ..Default::default() });
    own.number.store(record.as_ref().map_or(0, |(number, _)| *number), Relaxed);
    own.ready.store(ready, Relaxed);
    own.epoch.store(now, Relaxed);
    thread.order = Order(record.map(|(_, record)| record));
}

/// The caller is the thread itself.
pub fn note_name(thread: &mut Thread) {
    const PR_GET_NAME: u64 = 16;
    let tid = thread.public().head.tid.load(Relaxed);
    if let Some(record) = thread.order.0.as_mut().filter(|_| super::is_on()) {
        record.tid = tid;
        // SAFETY: the kernel writes sixteen bytes.
        unsafe { os::call(os::__NR_prctl, [PR_GET_NAME, record.name.as_mut_ptr() as u64]) };
    }
}

pub fn joined(thread: &mut Thread) {
    let (now, own) = (arch::ticks(), &thread.public().lineage);
    own.ready.store(now, Relaxed);
    own.epoch.store(now, Relaxed);
}

/// Watches a system call for wake-ups. A woken thread is ready at the wake, however late it gets a processor.
#[inline]
pub fn around_syscall(thread: &mut Thread, perform: impl FnOnce(&mut Thread)) {
    super::uses::settle(thread);
    let (number, [address, operation, ..]) = thread.context.syscall();
    if number != os::__NR_futex.into() || !super::is_on() {
        perform(thread);
        return super::start_if_threaded(thread);
    }
    let wake = &WAKES[arch::hash(address) as usize % WAKES.len()];
    let command = operation as u32 & os::FUTEX_CMD_MASK as u32;
    if matches!(command, os::FUTEX_WAKE | os::FUTEX_WAKE_BITSET) {
        wake.store(arch::ticks(), Relaxed);
    }
    perform(thread);
    if matches!(command, os::FUTEX_WAIT | os::FUTEX_WAIT_BITSET) && thread.context.result() == 0 {
        thread.public().lineage.ready.fetch_max(wake.load(Relaxed), Relaxed);
    }
}
