//! The map from an address to its object. [`wire::shadow`] gives the layout.
//!
//! Threads write different granules of one leaf without a lock. A page's leaf changes only under the lock, and only
//! while a correct program has no object there that another thread could be using.

use crate::count::spans;
use crate::heap::blocks;
use crate::sync::Mutex;
use crate::{arch, memory, segment, sharing, thread};
use alloc::alloc::{Layout, alloc_zeroed};
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use memops_wire::shadow::*;
use memops_wire::{self as wire, OFFSET_BITS, PAGE, SMALL_BITS};

/// An object with fewer whole pages than this fills their leaves instead of replacing them.
const UNIFORM_PAGES: u64 = 8;
const EXTENT_BYTES: u32 = size_of::<Extent>() as u32;

/// [`wire::shadow::Leaf`], as threads share it.
#[repr(C)]
pub struct Leaf {
    values: [AtomicU32; GRANULES],
    marks: [AtomicU16; GRANULES],
}

pub static EMPTY: Leaf =
    Leaf { values: [const { AtomicU32::new(0) }; GRANULES], marks: [const { AtomicU16::new(0) }; GRANULES] };

pub struct Stock {
    extents_used: u32,
    free_extent: u32,
    free_leaves: Vec<&'static Leaf>,
}

pub static STOCK: Mutex<Stock> = Mutex::new(Stock { extents_used: 0, free_extent: 0, free_leaves: Vec::new() });

/// The values of the extents that `start` makes.
const STACK: u32 = EXTENT_BYTES;
const IGNORED: u32 = 2 * EXTENT_BYTES;

fn extent_area_bytes() -> u64 {
    (segment::config().segment_bytes / 8).next_multiple_of(PAGE)
}

pub fn start() {
    memory::map_area(wire::DIRECTORY, DIRECTORY_ENTRIES as u64 * 8, 0);
    memory::map_area(wire::EXTENTS, extent_area_bytes(), 0);
    new_extent(0, 0, 0);
    // An address plus one of these deltas is a cell in the block of stack classes, or of ignored ones.
    for value in [STACK, IGNORED] {
        new_extent(0, 0, u64::from(value / EXTENT_BYTES) << wire::FOLDED_SHIFT);
        uniform_leaf(&mut STOCK.lock(), value);
    }
}

pub fn extent(value: u32) -> &'static mut Extent {
    // SAFETY: values come from `new_extent`. An extent is written only by the thread that makes or ends its object.
    unsafe { &mut *((wire::EXTENTS + u64::from(value)) as *mut Extent) }
}

/// The cell of an address whose granule holds `value`.
#[inline(always)]
pub fn cell(value: u32, address: u64) -> u64 {
    if value & SMALL != 0 {
        wire::cell_of_small(wire::small_key(value, address))
    } else {
        address.wrapping_add(extent(value).delta)
    }
}

pub fn small_value(class: u32, start: u64) -> u32 {
    (class << SMALL_BITS).wrapping_sub(start as u32) | SMALL
}

/// The value for a new extent, or `None` when there is no room for one.
pub fn object_extent(class: u32, start: u64, size: u64) -> Option<u32> {
    new_extent(start, size, (u64::from(class) << OFFSET_BITS).wrapping_sub(start))
}

fn new_extent(start: u64, size: u64, delta: u64) -> Option<u32> {
    let mut stock = STOCK.lock();
    let mut value = stock.free_extent;
    if value != 0 {
        stock.free_extent = extent(value).uniform as u32;
    } else if u64::from(stock.extents_used) < extent_area_bytes() {
        value = stock.extents_used;
        stock.extents_used += EXTENT_BYTES;
    } else {
        return None;
    }
    *extent(value) = Extent { delta, start, size, uniform: 0 };
    Some(value)
}

/// Ends an extent that no granule names any more.
pub fn free_extent(value: u32) {
    let mut stock = STOCK.lock();
    if extent(value).uniform != 0 {
        stock.free_leaves.push(leaf_of(extent(value).uniform));
    }
    extent(value).uniform = stock.free_extent.into();
    stock.free_extent = value;
}

/// Any other address would pass for one that has its low bits. An access there is about to fault, and is not counted.
#[inline(always)]
pub fn covers(address: u64) -> bool {
    address >> wire::FOLDED_SHIFT == 0
}

fn table_slot(address: u64) -> &'static AtomicU64 {
    let index = (address >> TABLE_SHIFT) as usize % DIRECTORY_ENTRIES;
    // SAFETY: the directory is mapped, and has this many entries.
    unsafe { &*(wire::DIRECTORY as *const AtomicU64).add(index) }
}

fn page_slot(address: u64) -> Option<&'static AtomicU64> {
    let table = table_slot(address).load(Acquire) as *const AtomicU64;
    // SAFETY: a table has this many entries, and stays mapped.
    (!table.is_null()).then(|| unsafe { &*table.add((address / PAGE) as usize % TABLE_ENTRIES) })
}

/// Needs the lock, so that a table is made once.
fn page_slot_or_new(_: &mut Stock, address: u64) -> &'static AtomicU64 {
    if page_slot(address).is_none() {
        table_slot(address).store(memory::map(TABLE_ENTRIES as u64 * 8), Release);
    }
    page_slot(address).expect("the table exists")
}

fn entry(address: u64) -> u64 {
    page_slot(address).map_or(0, |slot| slot.load(Acquire))
}

fn is_fine(entry: u64) -> bool {
    entry != 0 && entry & UNIFORM == 0
}

fn leaf_of(entry: u64) -> &'static Leaf {
    // SAFETY: an entry is zero or a leaf's address, and the agent's heap stays mapped.
    unsafe { ((entry & !UNIFORM) as *const Leaf).as_ref() }.unwrap_or(&EMPTY)
}

#[inline(always)]
pub fn leaf(address: u64) -> &'static Leaf {
    leaf_of(entry(address))
}

/// The delta of an address whose page shares its leaf. For any other it starts to fetch the value, and returns what
/// turns the page's addresses into their *places* for [`value_at`], which have `mark` in their top bit.
#[inline(always)]
pub fn page_delta(address: u64, mark: u64) -> u64 {
    let entry = entry(address);
    let leaf = select_unpredictable(entry == 0, &raw const EMPTY, (entry & !UNIFORM) as *const Leaf);
    arch::prefetch(leaf as u64 + (granule(address) * size_of::<u32>()) as u64);
    // SAFETY: as in `leaf_of`.
    let shared = unsafe { &*select_unpredictable(entry & UNIFORM == 0, &raw const EMPTY, leaf) };
    let to_place = (mark + 2 * entry).wrapping_sub(address / PAGE * PAGE);
    select_unpredictable((entry != 0) & (entry & UNIFORM == 0), to_place, extent(shared.value(0)).delta)
}

/// # Safety
/// The place was made with a [`page_delta`]. It is twice the address of the value, apart from its lowest bits.
#[inline(always)]
pub unsafe fn value_at(place: u64) -> u32 {
    const { assert!(GRANULE == 2 * size_of::<u32>() as u64 && offset_of!(Leaf, values) == 0) };
    // SAFETY: the caller's promise, and leaves stay leaves for good.
    unsafe { &*((place << 1 >> 2 & !3) as *const AtomicU32) }.load(Relaxed)
}

/// The pages around one that share its leaf, within bounds that include it. `None` if the leaf is its own.
pub fn pages_alike(page: u64, bounds: Range<u64>) -> Option<Range<u64>> {
    let shared = Some(entry(page)).filter(|&found| !is_fine(found) && covers(page))?;
    let alike = |pages: &mut dyn Iterator<Item = u64>| pages.take_while(|at| entry(at * PAGE) == shared).count() as u64;
    let (below, above) = (bounds.start / PAGE..page / PAGE, page / PAGE + 1..bounds.end / PAGE);
    Some(page - alike(&mut below.rev()) * PAGE..page + (1 + alike(&mut above.into_iter())) * PAGE)
}

/// A leaf in which every address is of an ignored class.
pub fn ignored_leaf() -> &'static Leaf {
    leaf_of(extent(IGNORED).uniform)
}

fn granule(address: u64) -> usize {
    (address / GRANULE) as usize % GRANULES
}

impl Leaf {
    pub fn value(&self, address: u64) -> u32 {
        self.values[granule(address)].load(Relaxed)
    }

    pub fn mark(&self, address: u64) -> u16 {
        self.marks[granule(address)].load(Relaxed)
    }

    #[inline(always)]
    pub fn prefetch(&self, address: u64) {
        arch::prefetch_to_write(self.address_of_value(address));
        arch::prefetch_to_write(self.marks[granule(address)].as_ptr() as u64);
    }

    pub fn set_mark(&self, address: u64, mark: u16) {
        self.marks[granule(address)].store(mark, Relaxed);
    }

    /// Sets the granules that a range within this page overlaps.
    pub fn fill(&self, range: Range<u64>, value: u32) {
        let granules = &self.values[granule(range.start)..=granule(range.end - 1)];
        // SAFETY: they belong to one object, which only this thread is changing. Plain stores let the loop be vectors.
        unsafe { core::slice::from_raw_parts_mut(granules.as_ptr().cast::<u32>().cast_mut(), granules.len()) }
            .fill(value);
    }

    fn address(&self) -> u64 {
        core::ptr::from_ref(self) as u64
    }

    pub fn address_of_value(&self, address: u64) -> u64 {
        self.values[granule(address)].as_ptr() as u64
    }

    /// The delta for a range within this page, if one large object or none at all fills it. Whatever ends that state
    /// must [`forget`] the range.
    #[inline(always)]
    pub fn common_delta(&self, range: Range<u64>) -> Option<u64> {
        let value = self.value(range.start);
        // Small blocks come and go among the zeros of a page's own leaf, and inside an object only when they nest.
        let filled = value & SMALL == 0
            && value == self.value(range.end.wrapping_sub(1))
            && (value != 0 || core::ptr::eq(self, &EMPTY))
            && (!blocks::any_nested() || range.step_by(GRANULE as usize).all(|address| self.value(address) == value));
        filled.then(|| extent(value).delta)
    }

    /// The addresses around one, within its page, that have its value.
    pub fn run_around(&self, address: u64) -> Range<u64> {
        let (differs, page) = (|other: &AtomicU32| other.load(Relaxed) != self.value(address), address / PAGE * PAGE);
        let (below, above) = self.values.split_at(granule(address));
        let start = below.iter().rposition(differs).map_or(0, |index| index + 1);
        let end = below.len() + above.iter().position(differs).unwrap_or(above.len());
        page + start as u64 * GRANULE..page + end as u64 * GRANULE
    }

    /// For each granule of the 128 aligned bytes around an address, whether an object is there.
    pub fn occupied(&self, address: u64) -> u16 {
        let values = &self.values[granule(address) / 16 * 16..][..16];
        values.iter().rev().fold(0, |bits, value| bits << 1 | u16::from(value.load(Relaxed) != 0))
    }
}

fn new_leaf(stock: &mut Stock, value: u32) -> &'static Leaf {
    // SAFETY: zeros are a valid leaf, and the allocator ends the process before it returns null.
    let leaf = stock.free_leaves.pop().unwrap_or_else(|| unsafe { &*alloc_zeroed(Layout::new::<Leaf>()).cast() });
    leaf.fill(0..PAGE, value);
    leaf
}

fn uniform_leaf(stock: &mut Stock, value: u32) -> u64 {
    if value != 0 && extent(value).uniform == 0 {
        extent(value).uniform = new_leaf(stock, value).address() | UNIFORM;
    }
    extent(value).uniform
}

/// The leaf of a page, made its own if it was shared.
pub fn own_leaf(address: u64) -> &'static Leaf {
    let found = entry(address);
    if is_fine(found) { leaf_of(found) } else { unshare(address) }
}

#[cold]
fn unshare(address: u64) -> &'static Leaf {
    let mut stock = STOCK.lock();
    let slot = page_slot_or_new(&mut stock, address);
    let found = slot.load(Acquire);
    if is_fine(found) {
        return leaf_of(found);
    }
    let leaf = new_leaf(&mut stock, leaf_of(found).value(address));
    slot.store(leaf.address(), Release);
    let page = address / PAGE * PAGE;
    forget(page..page + PAGE);
    leaf
}

/// Makes every thread look these addresses up again.
pub fn forget(range: Range<u64>) {
    if !range.is_empty() && segment::config().count_accesses != 0 {
        thread::running().for_each(|thread| thread.filter.forget(range.clone()));
        spans::forget(range);
    }
}

/// Sets every granule that a range overlaps.
pub fn fill(range: Range<u64>, value: u32) {
    let whole = range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE;
    if value & SMALL != 0 || whole.end < whole.start + UNIFORM_PAGES * PAGE {
        return fill_finely(range, value);
    }
    fill_finely(range.start..whole.start, value);
    fill_finely(whole.end..range.end, value);
    replace_pages(whole, value);
}

fn fill_finely(range: Range<u64>, value: u32) {
    let mut start = range.start;
    while start < range.end {
        let end = range.end.min((start / PAGE + 1) * PAGE);
        if value != 0 || entry(start) != 0 {
            own_leaf(start).fill(start..end, value);
        }
        start = end;
    }
}

/// Gives whole pages one shared leaf.
pub fn replace_pages(pages: Range<u64>, value: u32) {
    let mut stock = STOCK.lock();
    let new = uniform_leaf(&mut stock, value);
    let (mut page, mut changed) = (pages.start, false);
    while page < pages.end {
        if value == 0 && page_slot(page).is_none() {
            page = ((page >> TABLE_SHIFT) + 1) << TABLE_SHIFT;
            continue;
        }
        let slot = page_slot_or_new(&mut stock, page);
        let old = slot.load(Relaxed);
        if old != new {
            changed = true;
            slot.store(new, Release);
            if is_fine(old) {
                recycle(&mut stock, leaf_of(old));
            }
        }
        page += PAGE;
    }
    if changed {
        forget(pages);
    }
}

/// Leaves stay leaves for good, so that a thread which races with a free still reads valid values.
fn recycle(stock: &mut Stock, leaf: &'static Leaf) {
    leaf.marks.iter().for_each(|mark| mark.store(0, Relaxed));
    stock.free_leaves.push(leaf);
}

pub fn mark_static(start: u64, size: u64, class: u32, large: bool) {
    let value = if large { object_extent(class, start, size) } else { Some(small_value(class, start)) };
    fill(start..start + size, value.unwrap_or(0));
    forget(start..start + size);
}

/// Marks a stack, unless it lies in a heap block or a variable. Returns what it marked.
pub fn mark_stack(range: Range<u64>) -> Range<u64> {
    if range.is_empty() || ![0, STACK].contains(&leaf(range.end - 1).value(range.end - 1)) {
        return 0..0;
    }
    fill(range.clone(), STACK);
    forget(range.clone());
    range
}

pub fn unmark_stack(range: Range<u64>) {
    if !range.is_empty() && leaf(range.end - 1).value(range.end - 1) == STACK {
        fill(range.clone(), 0);
        forget(range);
    }
}

/// Forgets the objects in pages that were unmapped or mapped afresh, except inside a heap block that lives on.
pub fn clear_unless_heap(pages: Range<u64>) {
    let pages = pages.start..pages.end.min(1 << wire::FOLDED_SHIFT);
    let class = cell(leaf(pages.start).value(pages.start), pages.start) >> OFFSET_BITS;
    let kind = || wire::ClassKind::from_number(segment::get(&segment::tables().classes, class as u32).kind);
    if !pages.is_empty()
        && !matches!(kind(), Some(wire::ClassKind::Heap | wire::ClassKind::MixedHeap | wire::ClassKind::Histogram))
    {
        sharing::lives::end_pages(pages.clone());
        replace_pages(pages, 0);
    }
}
