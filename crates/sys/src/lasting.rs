//! Files that stay mapped for the life of the process.

use crate::file::Mmap;
use memmap2::UncheckedAdvice;
use std::sync::{Mutex, PoisonError};

static MAPS: Mutex<Vec<&'static Mmap>> = Mutex::new(Vec::new());

/// Never unmaps a file, so that what is read from it needs no lifetime.
pub fn keep(map: Mmap) -> &'static [u8] {
    let map = Box::leak(Box::new(map));
    MAPS.lock().unwrap_or_else(PoisonError::into_inner).push(map);
    map
}

/// Gives up the resident pages of all such files. Those that are read again come back from the page cache.
pub fn release_pages() {
    let maps = MAPS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    for map in maps {
        // SAFETY: the mapping is read-only, so it has no contents but the file's.
        let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}
