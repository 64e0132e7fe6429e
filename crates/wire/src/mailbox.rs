//! Requests from the agent to the recorder, one at a time.

use crate::numbered;
use core::sync::atomic::{AtomicU32, AtomicU64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const PAYLOAD_BYTES: usize = 256 << 10;

#[derive(FromBytes)]
#[repr(C, align(64))]
pub struct Mailbox {
    /// A futex that the agent raises to ask. The recorder raises it too, to wake itself.
    pub doorbell: AtomicU32,
    /// The number of the latest request.
    pub asked: AtomicU32,
    /// A futex: the number of the latest request that has its answer.
    pub answered: AtomicU32,
    /// The recorder raises this before it stops the threads, so that the agent can retry the calls which that interrupts.
    pub stops: AtomicU32,
    /// A futex: nonzero while the recorder is stopping the threads. No thread starts a `realloc` meanwhile.
    pub stopping: AtomicU32,
    pub request: AtomicU32,
    /// The asking process and thread, as they know themselves.
    pub pid: AtomicU32,
    pub tid: AtomicU32,
    pub arguments: [AtomicU64; 2],
    pub answer: AtomicU64,
    /// Before the first request, this holds a [`Start`] and its [`Mapping`]s.
    pub payload: [u8; PAYLOAD_BYTES],
}

numbered! {
    Request {
        /// Which module holds this address? The answer is its number or zero, and the payload a [`Module`].
        Module,
        /// The process is about to fork. The answer is the child's segment id plus one, or zero.
        PrepareFork,
        /// The fork for this segment id failed.
        CancelFork,
        /// The first words of a forked child, in its own segment.
        Hello,
        /// The thread is about to execute the file whose directory descriptor and path address are the arguments.
        PrepareExec,
        CancelExec,
        /// The process is about to exit with this status, or to die of this signal if that is not zero.
        Exit,
        /// This child was killed by this signal.
        ChildKilled,
        /// The thread is at one of the allocator's probes.
        Probe,
        /// The program uses a lock at this address of a shared mapping.
        SharedLock,
    }
}

/// The state in which the kernel left the program.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Start {
    pub pc: u64,
    pub stack_pointer: u64,
    /// The program's own entry point, which differs from `pc` when there is a dynamic linker.
    pub entry: u64,
    pub mappings: u64,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    /// `PROT_*` bits.
    pub protection: u32,
    /// Nonzero for a file or the vDSO.
    pub file: u32,
}

/// A loaded ELF file, followed by its [`Hook`](crate::Hook)s and then its [`Data`]. Addresses are the process's.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Module {
    pub start: u64,
    pub end: u64,
    /// Address and size.
    pub eh_frame: [u64; 2],
    pub eh_frame_hdr: [u64; 2],
    pub linker_tables: [[u64; 2]; 2],
    pub hooks: u32,
    pub data: u32,
    /// Nonzero for the C library, which frees blocks of its allocator's own.
    pub is_libc: u64,
}

/// A range of a module's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Data {
    pub start: u64,
    pub end: u64,
    /// Nonzero for one large object. Other ranges hold many small ones, and are counted by exact offset.
    pub large: u64,
}
