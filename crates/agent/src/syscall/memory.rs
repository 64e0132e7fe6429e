//! The calls that change the address space.

use super::Call;
use crate::code_cache::{CACHE, Cache};
use crate::heap::blocks;
use crate::hooks::allocator;
use crate::mappings::{self, Area, Mappings};
use crate::thread::Thread;
use crate::{os, shadow};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use memops_wire::{AREA, PAGE};

const READ_WRITE: u32 = os::PROT_READ | os::PROT_WRITE;
const SHM_RDONLY: u64 = 0o10000;
const SHM_REMAP: u64 = 0o40000;
const SHM_EXEC: u64 = 0o100000;
const IPC_STAT: u64 = 2;

static LOCKS_FUTURE: AtomicBool = AtomicBool::new(false);

fn pages(start: u64, bytes: u64) -> Range<u64> {
    start..start.saturating_add(bytes).min(1 << 56).next_multiple_of(PAGE).max(start)
}

/// The address space and what depends on it. Holding both locks across the call keeps them in the kernel's order.
struct Space<'a> {
    thread: &'a mut Thread,
    cache: &'a mut Cache,
    mappings: &'a mut Mappings,
}

pub fn change(thread: &mut Thread, call: Call) -> i64 {
    let (mut cache, mut mappings) = (CACHE.lock(), mappings::ALL.lock());
    let result = make_around_agent(adjusted(call), &mappings);
    if !os::failed(result) {
        Space { thread, cache: &mut cache, mappings: &mut mappings }.follow(call, result as u64);
    }
    result
}

fn adjusted(mut call: Call) -> Call {
    if call.number == os::__NR_mmap && LOCKS_FUTURE.load(Relaxed) {
        call.arguments[3] |= u64::from(os::MAP_LOCKED);
    }
    // The agent has to read code, which protection keys forbid where it is only executable.
    let protects = matches!(call.number, os::__NR_mmap | os::__NR_mprotect | os::__NR_pkey_mprotect);
    if protects && call.arguments[2] & u64::from(os::PROT_EXEC) != 0 {
        call.arguments[2] |= u64::from(os::PROT_READ);
    }
    call
}

/// Makes a call so that it leaves the agent's memory alone. To the program that is a hole, in which nothing fits.
fn make_around_agent(mut call: Call, mappings: &Mappings) -> i64 {
    let in_area = |range: Range<u64>| range.start.max(AREA.start)..range.end.min(AREA.end);
    let intrudes = |start, bytes| !mappings.covers(in_area(pages(start, bytes)));
    let [a, b, c, d, e, _] = call.arguments;
    let refused = match call.number {
        os::__NR_mmap if d & u64::from(os::MAP_FIXED) != 0 && intrudes(a, b) => {
            call.arguments[3] |= u64::from(os::MAP_FIXED_NOREPLACE);
            let result = call.make();
            return if result == os::error(os::EEXIST) { os::error(os::ENOMEM) } else { result };
        }
        os::__NR_munmap if intrudes(a, b) && a.is_multiple_of(PAGE) => {
            let all = pages(a, b);
            let outside = [all.start..AREA.start, AREA.end..all.end];
            let pieces = outside.into_iter().chain(mappings.within(in_area(all))).filter(|piece| !piece.is_empty());
            let unmap =
                |piece: Range<u64>| Call { arguments: [piece.start, piece.end - piece.start, 0, 0, 0, 0], ..call };
            return pieces.map(|piece| unmap(piece).make()).find(|&result| result != 0).unwrap_or(0);
        }
        os::__NR_mprotect | os::__NR_pkey_mprotect | os::__NR_madvise => intrudes(a, b),
        os::__NR_mremap => intrudes(a, b) || (d & u64::from(os::MREMAP_FIXED) != 0 && intrudes(e, c)),
        os::__NR_shmat => c & SHM_REMAP != 0 && intrudes(b, PAGE),
        _ => false,
    };
    if refused { os::error(os::ENOMEM) } else { call.make() }
}

impl Space<'_> {
    fn follow(&mut self, call: Call, result: u64) {
        let [a, b, c, d, ..] = call.arguments;
        match call.number {
            os::__NR_mmap => {
                let (range, flags) = (pages(result, b), d as u32);
                let shared = flags & os::MAP_TYPE != os::MAP_PRIVATE;
                self.map(range.clone(), Area::new(range.end, c as u32, flags & os::MAP_ANONYMOUS == 0, shared));
            }
            os::__NR_munmap => self.unmap(pages(a, b)),
            os::__NR_mprotect | os::__NR_pkey_mprotect => self.protect(pages(a, b), c as u32),
            os::__NR_mremap => self.remap(pages(a, b), pages(result, c), d as u32),
            os::__NR_madvise if matches!(c as u32, os::MADV_DONTNEED | os::MADV_FREE) => self.drop_code(pages(a, b)),
            os::__NR_brk => self.move_break(result.next_multiple_of(PAGE)),
            os::__NR_shmat => self.attach(a, result, c),
            os::__NR_shmdt => {
                if let Some((start, area)) = self.mappings.at(a) {
                    self.unmap(start.max(a)..area.end);
                }
            }
            _ => {}
        }
    }

    fn drop_code(&mut self, range: Range<u64>) {
        if self.mappings.any_executable(range.clone()) {
            self.cache.invalidate(range);
        }
    }

    fn unmap(&mut self, range: Range<u64>) {
        self.drop_code(range.clone());
        self.mappings.remove(range.clone());
        allocator::space::remove(range.clone());
        // An allocator may map pages afresh inside a block that it is working on, and the hook keeps that block right.
        if !self.thread.context.bare {
            blocks::remove_nested(range.clone(), |_, _| true, |block| self.thread.heap.count_free(block, false));
            shadow::clear_unless_heap(range);
        }
    }

    fn map(&mut self, range: Range<u64>, area: Area) {
        self.unmap(range.clone());
        self.mappings.insert(range.start, area);
        allocator::space::add(self.thread, range);
    }

    fn protect(&mut self, mut range: Range<u64>, protection: u32) {
        if protection & os::PROT_GROWSDOWN != 0 {
            range.start = self.mappings.at(range.start).map_or(range.start, |(start, _)| start);
        }
        self.drop_code(range.clone());
        self.mappings.update(range, |area| area.protection = protection);
    }

    fn remap(&mut self, old: Range<u64>, new: Range<u64>, flags: u32) {
        let Some((_, area)) = self.mappings.at(old.start) else { return };
        if flags & os::MREMAP_DONTUNMAP == 0 {
            self.unmap(old);
        }
        self.map(new.clone(), Area { end: new.end, ..area });
    }

    fn move_break(&mut self, new: u64) {
        match core::mem::replace(&mut self.mappings.program_break, new) {
            0 => {}
            old if new > old => self.map(old..new, Area::new(new, READ_WRITE, false, false)),
            old => self.unmap(new..old),
        }
    }

    fn attach(&mut self, id: u64, address: u64, flags: u64) {
        // The kernel's `struct shmid64_ds`, in which the size follows the permissions.
        let mut status = [0u64; 14];
        // SAFETY: the buffer is as large as the structure.
        unsafe { os::call(os::__NR_shmctl, [id, IPC_STAT, status.as_mut_ptr() as u64]) };
        let range = pages(address, status[6]);
        let protection = if flags & SHM_RDONLY != 0 { os::PROT_READ } else { READ_WRITE };
        let protection = protection | if flags & SHM_EXEC != 0 { os::PROT_EXEC } else { 0 };
        self.map(range.clone(), Area::new(range.end, protection, true, true));
    }
}

/// `mlockall` and `munlockall`. The kernel would fill all that the agent has reserved, and refuse its later mappings.
/// So present pages are locked as they are touched, and the agent itself locks the program's future ones.
pub fn lock_all(mut call: Call) -> i64 {
    let flags = if call.number == os::__NR_mlockall { call.arguments[0] as u32 } else { 0 };
    let result = match flags & !os::MCL_ONFAULT {
        os::MCL_FUTURE => 0,
        0 => call.make(),
        _ => {
            call.arguments[0] = (flags & !os::MCL_FUTURE | os::MCL_ONFAULT).into();
            call.make()
        }
    };
    if result == 0 {
        LOCKS_FUTURE.store(flags & (os::MCL_FUTURE | os::MCL_ONFAULT) == os::MCL_FUTURE, Relaxed);
    }
    result
}

/// A forked child inherits no locks.
pub fn stop_locking() {
    LOCKS_FUTURE.store(false, Relaxed);
}
