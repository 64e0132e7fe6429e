//! The part of memops that runs inside the profiled program.
//!
//! The program's own instructions never run in place. The agent copies them into a code cache, adds counting, and
//! stays in control across branches, system calls and signals.
//!
//! The rules of living in someone else's process:
//!
//! - No C library, no thread-local storage, no descriptors, and nothing on the program's stack. Each thread has a
//!   block of its own at `%gs`, with its own stack.
//! - No floating point and no vector register wider than SSE's, since only those are saved on the way in.
//! - The program's code never runs while the agent holds a lock: signals wait for a block boundary.
//! - Locks nest in this order: code cache, mappings, heap, tables, mailbox, shadow, spans, allocator.
//! - Nothing here fails the program. A full table loses detail and says so, and a missing recorder is not waited for.

#![no_std]
#![cfg(feature = "image")]
#![allow(unsafe_code)]

extern crate alloc;

#[path = "x86/mod.rs"]
mod arch;
mod boot;
mod code_cache;
mod count;
mod dispatch;
mod heap;
mod hooks;
mod index;
mod locks;
mod malloc;
mod mappings;
mod memory;
mod modules;
mod os;
mod recorder;
mod records;
mod requests;
mod segment;
mod shadow;
mod sharing;
mod signals;
mod stacks;
mod sync;
mod syscall;
mod thread;

pub use boot::boot;
pub use memory::Allocator;
pub use os::fail;

type Map<K, V> = hashbrown::HashMap<K, V, rustc_hash::FxBuildHasher>;

const fn new_map<K, V>() -> Map<K, V> {
    Map::with_hasher(rustc_hash::FxBuildHasher)
}
