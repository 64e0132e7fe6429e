//! Locks and waits. Times are ticks.

use crate::numbered;
use zerocopy::{FromBytes, Immutable};

numbered! {
    Kind {
        Mutex,
        RwLock,
        Condvar,
        Semaphore,
        Barrier,
        Join,
        /// A lock inside the allocator.
        Arena,
        /// A futex word that no known function was called on.
        Futex,
    }
}

numbered! {
    /// What a hooked function does to the lock in its first argument.
    Action {
        /// Takes it, and fails only when it is misused.
        Lock,
        /// Takes it or waits for it, and may give up.
        Take,
        Try,
        /// Takes it, and waits without the kernel.
        Spin,
        Release,
        /// Gives it up to waiters that need no call of the kernel.
        EndSpin,
        /// Wakes its waiters without having held it.
        Wake,
        /// The part of an inlined lock that runs only when it is contended.
        SlowTake,
        SlowWake,
    }
}

/// A hooked function, which crosses the wire as a hook's `unit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function(pub Kind, pub Action);

impl Function {
    pub fn number(self) -> u8 {
        (self.0 as u8) << 4 | self.1 as u8
    }

    #[inline]
    pub fn from_number(number: u8) -> Option<Self> {
        Some(Self(Kind::from_number(number >> 4)?, Action::from_number(number & 15)?))
    }
}

numbered! {
    /// What a [`LockCounts`] adds up, and what its `detail` is.
    Measure {
        /// By stack.
        Acquired,
        Contended,
        FailedTry,
        /// Holds, by the stack that acquired.
        Held,
        /// Holds, by [`bucket`].
        HeldFor,
        /// Holds whose length is taken from that of the next.
        Untimed,
        /// Waits, by the waiter's stack.
        Waited,
        /// Waits, by [`bucket`].
        WaitedFor,
        /// The waiting of others during a hold, by the stack that acquired.
        Blocked,
        /// The sleep up to a wake-up, by the waker's stack.
        Woken,
        /// The time from a wake-up until the waiter runs.
        Runnable,
        /// By the number of the futex operation.
        Operation,
        /// By `errno`.
        Error,
        FutexWait,
        Slept,
    }
}

numbered! {
    /// How much of a lock's use can be seen.
    Sight {
        EveryCall,
        SlowPath,
        FutexOnly,
    }
}

/// The number of `futex_waitv`, after those of the operations of `futex`.
pub const WAITV: u8 = 14;
pub const UNKNOWN_OPERATION: u8 = 15;
/// A wait that makes no system call.
pub const SPINNING: u8 = 16;

/// Groups durations, four groups to each power of two.
pub fn bucket(duration: u64) -> u32 {
    let shift = (duration | 4).ilog2() - 2;
    4 * shift + (duration >> shift) as u32
}

/// The locks that share their counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, Immutable)]
#[repr(C)]
pub struct Subject {
    /// Zero for joins and arenas.
    pub cell: u64,
    pub kind: u8,
    pub sight: u8,
}

/// Events of one sort that one thread had with one subject.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct LockCounts {
    pub subject: Subject,
    pub measure: u32,
    pub detail: u32,
    pub events: u64,
    pub ticks: u64,
    pub longest: u64,
}

pub const MOST_HELD: usize = 32;

/// The locks that one thread holds, oldest first, and the one that it waits for.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C, align(64))]
pub struct LockStack {
    pub tid: u32,
    pub len: u32,
    pub waiting: Waiting,
    pub held: [Held; MOST_HELD],
}

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Held {
    pub subject: Subject,
    pub address: u64,
    /// Zero when the hold is not timed.
    pub since: u64,
    pub stack: u32,
    /// How many more times the thread has taken it since.
    pub depth: u32,
    /// How many holds before this one were not timed, and the most that they can have lasted on average.
    pub untimed: u32,
    pub pace: u32,
}

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Waiting {
    pub subject: Subject,
    pub address: u64,
    /// Zero when the thread is not waiting.
    pub since: u64,
    pub stack: u32,
    /// The thread that the lock itself named when the wait began, or zero.
    pub owner: u32,
    pub operation: u8,
}

/// One futex call that waits.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct LockWait {
    pub subject: Subject,
    pub start: u64,
    pub ticks: u64,
    /// When the waker made its call, or zero.
    pub woken: u64,
    pub tid: u32,
    /// Zero when it is not known.
    pub waker: u32,
    pub stack: u32,
    pub result: i16,
    pub operation: u8,
    pub slept: u8,
}
