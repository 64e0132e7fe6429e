//! Functions whose calls the agent watches. They run without their accesses being counted.

use crate::numbered;
use zerocopy::{FromBytes, Immutable, IntoBytes};

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hook {
    pub address: u64,
    pub kind: u32,
    /// The size of a character, for string functions. It fits a byte.
    pub unit: u16,
    /// Nonzero when `address` is an IFUNC resolver, whose result is the function.
    pub resolver: u16,
}

/// A method's `unit` has the position of the block below this bit, and that of the size from there on.
pub const SIZE_POSITION_SHIFT: u32 = 2;

numbered! {
    /// Each is named after one function with its arguments and meaning.
    HookKind {
        Malloc,
        Calloc,
        HeapCalloc,
        Memalign,
        PosixMemalign,
        Realloc,
        Reallocarray,
        RustRealloc,
        Xallocx,
        Free,
        /// The methods of a Rust `GlobalAlloc`. `unit` says which arguments are the block and the size.
        AllocMethod,
        ReallocMethod,
        DeallocMethod,
        Mallopt,
        MallocTrim,
        /// Work of the allocator that hands out no block.
        Internal,
        /// Leaves the hooked function that it is called from for good, as throwing `bad_alloc` does.
        Escape,
        /// A function of a lock. `unit` says which.
        Lock,
        /// A one-byte `nop`, and no function. `unit` says which probe it is.
        Probe,
        Memcpy,
        Memset,
        Bzero,
        Memcmp,
        Memchr,
        Memrchr,
        Rawmemchr,
        Memmem,
        Strlen,
        Strnlen,
        Strchr,
        Strrchr,
        Strcmp,
        Strncmp,
        Strcasecmp,
        Strncasecmp,
        Strcpy,
        Strncpy,
        Strcat,
        Strncat,
        Strstr,
        Strspn,
        Strpbrk,
    }
}
