//! Files read in place.

use std::fs::File;
use std::io;

pub use memmap2::Mmap;

/// Maps a whole file for reading.
pub fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: the mapping is read-only, and linkers and package managers replace a binary instead of editing it.
    unsafe { Mmap::map(file) }
}
