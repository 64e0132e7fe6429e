//! Hooked functions.
//!
//! A hooked function is never replaced, and its return address is never touched. It runs in a second, bare translation
//! that counts nothing and sees no further hooks, until a return lifts the stack pointer past its entry.

pub mod allocator;
mod strings;

use crate::code_cache::CACHE;
use crate::heap::blocks::Block;
use crate::thread::{self, Thread};
use crate::{count, locks, mappings};
use memops_wire::{self as wire, HookKind};

/// Translated code stores this as one word.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Hook {
    pub kind: HookKind,
    /// The size of a character, or the number of a lock's function or of a probe.
    pub unit: u8,
    /// The function is an IFUNC resolver, whose result is the function to hook.
    resolver: bool,
    pub watch_return: bool,
}

impl Hook {
    fn new(kind: HookKind, unit: u8, resolver: bool) -> Self {
        let watch_return = match kind {
            HookKind::Free | HookKind::Internal => resolver,
            HookKind::Lock => resolver || locks::watches(unit).1,
            _ => true,
        };
        Self { kind, unit, resolver, watch_return }
    }

    pub fn from_wire(hook: &wire::Hook) -> Option<Self> {
        let kind = HookKind::from_number(hook.kind).filter(|&kind| count::exact() || !strings::handles(kind))?;
        Some(Self::new(kind, hook.unit as u8, hook.resolver != 0))
    }

    pub fn word(self) -> u32 {
        u32::from_le_bytes([self.kind as u8, self.unit, self.resolver.into(), self.watch_return.into()])
    }

    pub fn watches_entry(self) -> bool {
        !self.resolver && (allocator::frees(self.kind) || self.kind == HookKind::Lock && locks::watches(self.unit).0)
    }
}

/// The call that a thread's bare code belongs to.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Active {
    pub arguments: [u64; 4],
    pub stack_pointer: u64,
    pub hook: Hook,
    /// The block that a `realloc` was given.
    old_block: Option<Block>,
}

impl Default for Active {
    fn default() -> Self {
        Self { arguments: [0; 4], stack_pointer: 0, hook: Hook::new(HookKind::Internal, 1, false), old_block: None }
    }
}

/// A hooked function is about to start at `pc`. Returns `back`, where translated code goes on.
pub extern "C" fn on_entry(block: &thread::Block, _: u64, pc: u64, back: u64) -> u64 {
    // SAFETY: only the stub calls this.
    let thread = unsafe { block.thread() };
    (thread.context.pc, thread.context.bare) = (pc, false);
    match thread.hook.hook {
        Hook { kind: HookKind::Lock, unit, .. } => locks::on_entry(thread, unit),
        _ => allocator::on_entry(thread),
    }
    back
}

/// A hooked function has returned to `pc`, which this returns in turn.
pub extern "C" fn on_return(block: &thread::Block, _: u64, pc: u64) -> u64 {
    // SAFETY: only the stub calls this.
    let thread = unsafe { block.thread() };
    (thread.context.pc, thread.context.bare) = (pc, false);
    let hook = thread.hook.hook;
    if !thread.context.returned_from(thread.hook.stack_pointer) {
        return pc;
    }
    if hook.resolver {
        add(thread.context.result(), Hook::new(hook.kind, hook.unit, false));
    } else if hook.kind == HookKind::Lock {
        locks::on_return(thread, hook.unit);
    } else if strings::handles(hook.kind) {
        strings::on_return(thread);
    } else {
        allocator::on_return(thread);
    }
    pc
}

pub fn on_escape(thread: &mut Thread) {
    if let Hook { kind: HookKind::Lock, unit, .. } = thread.hook.hook {
        locks::on_escape(thread, unit);
    }
}

#[cold]
fn add(address: u64, hook: Hook) {
    let mut cache = CACHE.lock();
    if mappings::ALL.lock().hooks.insert(address, hook) != Some(hook) {
        cache.invalidate(address..address + 1);
    }
}
