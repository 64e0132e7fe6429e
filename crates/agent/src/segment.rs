//! The memory that this process shares with the recorder.

use crate::sync::Mutex;
use crate::{memory, os};
use core::sync::atomic::Ordering::{Relaxed, Release};
use memops_wire::{self as wire, Header, Loss, Table};

/// Held while a record is appended to any table.
pub static APPENDING: Mutex<()> = Mutex::new(());

pub fn header() -> &'static Header {
    // SAFETY: the recorder attaches the segment before the agent starts, and a fork replaces it in one step.
    unsafe { &*(wire::SEGMENT as *const Header) }
}

pub fn tables() -> &'static wire::Tables {
    &header().tables
}

pub fn config() -> &'static wire::Config {
    &header().config
}

pub fn report(loss: Loss) {
    let bit = 1 << loss as u32;
    if header().losses.load(Relaxed) & bit == 0 {
        header().losses.fetch_or(bit, Relaxed);
    }
}

fn address<T>(table: &Table<T>, index: u64) -> *mut T {
    ((wire::SEGMENT + table.offset) as *mut T).wrapping_add(index as usize)
}

pub fn start_of<T>(table: &Table<T>) -> *mut T {
    address(table, 0)
}

/// The offset in the segment of something that lies there.
pub fn offset_of<T>(place: &T) -> u32 {
    (core::ptr::from_ref(place) as u64 - wire::SEGMENT) as u32
}

/// The record at such an offset.
///
/// # Safety
/// A `T` lies there, which only the calling thread changes.
pub unsafe fn at<T>(offset: u32) -> &'static mut T {
    // SAFETY: the caller's promise.
    unsafe { &mut *((wire::SEGMENT + u64::from(offset)) as *mut T) }
}

/// A record that never changes once it is appended.
pub fn get<T>(table: &Table<T>, index: u32) -> &'static T {
    // SAFETY: ids come from `append`, so the record is inside the table and written.
    unsafe { &*address(table, index.into()) }
}

/// Appends zeroed records, which `fill` completes before the recorder can see them. They belong to the caller.
pub fn append_many<T>(table: &Table<T>, count: u64, fill: impl FnOnce(&mut [T])) -> Option<(u32, &'static mut [T])>
where
    T: zerocopy::FromBytes,
{
    let _appending = APPENDING.lock();
    let index = table.len.load(Relaxed);
    if index + count > table.capacity {
        return None;
    }
    // SAFETY: the records are inside the table, zero, and handed out once.
    let records = unsafe { core::slice::from_raw_parts_mut(address(table, index), count as usize) };
    fill(records);
    table.len.store(index + count, Release);
    Some((index as u32, records))
}

pub fn append<T: zerocopy::FromBytes>(table: &Table<T>, record: T) -> Option<(u32, &'static mut T)> {
    append_many(table, 1, |records| records[0] = record).map(|(index, records)| (index, &mut records[0]))
}

/// The lengths of the tables that a forked child inherits.
pub struct Inherited([u64; 4]);

impl Inherited {
    pub fn now() -> Self {
        let tables = tables();
        Self(
            [&tables.sites.len, &tables.calls.len, &tables.classes.len, &tables.parts.len].map(|len| len.load(Relaxed)),
        )
    }

    /// Gives a forked child a segment of its own: the one with this id, or else private memory that nobody reads.
    pub fn move_to(self, id: Option<u64>) {
        let (old, bytes) = (header(), config().segment_bytes);
        // SAFETY: this is the only thread. The new segment is as large as the old and gets the same layout, so
        // everything that is copied fits, and references into the header stay valid when it takes the old one's place.
        unsafe {
            if id.is_none_or(|id| os::failed(os::call(os::__NR_shmat, [id, wire::NEXT_SEGMENT]))) {
                report(Loss::Child);
                memory::map_area(wire::NEXT_SEGMENT, bytes, 0);
            }
            let new = &mut *(wire::NEXT_SEGMENT as *mut Header);
            new.config = old.config;
            new.tables = wire::Tables::laid_out(bytes);
            new.generation.store(old.generation.load(Relaxed) + 1, Relaxed);
            new.heap_space = old.heap_space.each_ref().map(|word| word.load(Relaxed).into());
            copy(&new.tables.sites, self.0[0]);
            copy(&new.tables.calls, self.0[1]);
            copy(&new.tables.classes, self.0[2]);
            copy(&new.tables.parts, self.0[3]);
            let flags = os::MREMAP_MAYMOVE | os::MREMAP_FIXED;
            if os::failed(os::call(os::__NR_mremap, [wire::NEXT_SEGMENT, bytes, bytes, flags.into(), wire::SEGMENT])) {
                os::fail(format_args!("it could not give a forked child its own counters"));
            }
        }
        prepare();
    }
}

/// # Safety
/// `table` describes the next segment, which is attached.
unsafe fn copy<T>(table: &Table<T>, len: u64) {
    let source = address(table, 0);
    // SAFETY: the caller's promise.
    unsafe {
        source.byte_add((wire::NEXT_SEGMENT - wire::SEGMENT) as usize).copy_from_nonoverlapping(source, len as usize)
    };
    table.len.store(len, Release);
}

/// Readies a new segment for use.
pub fn prepare() {
    // No cell is this far from zero, so the empty lattice matches none.
    header().no_lattice[core::mem::offset_of!(wire::Lattice, first) / 8].store(1 << 63, Relaxed);
    header().no_lattice[core::mem::offset_of!(wire::Lattice, inverse) / 8].store(1, Relaxed);
    // SAFETY: the advice only keeps the counters out of the program's core dump.
    unsafe { os::call(os::__NR_madvise, [wire::SEGMENT, config().segment_bytes, os::MADV_DONTDUMP.into()]) };
}
