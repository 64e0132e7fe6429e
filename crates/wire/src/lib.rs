//! Layout of the memory that the memops agent and recorder share.
//!
//! Each process has one segment of shared memory: a [`Header`], then the tables that it describes. The agent appends
//! a record first and raises the table's length after, so the recorder reads whole records whenever the process dies.
//! One table is a [`Ring`] instead.
//! The program can overwrite any of this by accident, so the recorder checks every index that it reads.

#![no_std]

mod header;
mod hooks;
pub mod locks;
mod mailbox;
pub mod malloc;
mod records;
mod relay;
pub mod shadow;
mod traces;

pub use header::*;
pub use hooks::*;
pub use mailbox::*;
pub use records::*;
pub use relay::*;
pub use traces::*;

use core::ops::Range;

pub const PAGE: u64 = 4096;

/// All of the agent's memory lies here, between where the kernel puts executables and where it puts mappings.
pub const AREA: Range<u64> = 0x6a00_0000_0000..0x6b00_0000_0000;
/// The agent's own code and data, followed by its first stack.
pub const IMAGE: u64 = AREA.start;
/// Translated code, within a 32-bit displacement of the image.
pub const CODE: u64 = AREA.start + (64 << 20);
/// Its memos are within such a displacement of any translated code.
pub const SEGMENT: u64 = AREA.start + (1280 << 20);
/// Where a forked child attaches its own segment, while it still reads its parent's.
pub const NEXT_SEGMENT: u64 = AREA.start + (8 << 30);
/// See [`shadow`].
pub const DIRECTORY: u64 = AREA.start + (12 << 30);
/// An array of [`shadow::Extent`].
pub const EXTENTS: u64 = AREA.start + (13 << 30);
/// Whatever the agent allocates.
pub const DYNAMIC: Range<u64> = AREA.start + (16 << 30)..AREA.end;

/// The agent's clock is the processor's time stamp counter, shifted so that sums of lifetimes fit 64 bits.
pub const TICK_SHIFT: u32 = 5;

/// Declares an enum that crosses the wire as a number.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            pub fn from_number(number: impl Into<u64>) -> Option<Self> {
                [$(Self::$variant,)*].get(number.into() as usize).copied()
            }
        }
    };
}
pub(crate) use numbered;
