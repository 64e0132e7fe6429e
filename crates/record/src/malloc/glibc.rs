//! glibc's heaps and chunks, as far as they have stayed the same from 2.23 on. No symbol is needed to find them.

use crate::procfs::Mapping;
use memops_wire::PAGE;
use memops_wire::malloc::HEAP_BYTES;
use std::ops::Range;

/// A chunk starts with the size of the chunk before it, which only a free one stores, and its own size.
pub const HEADER: u64 = 16;
pub const SMALLEST_CHUNK: u64 = 32;
/// The header and the list pointers, which `malloc_trim` leaves at the start of a free chunk.
pub const FREE_HEADER: u64 = 48;
/// Freed chunks of up to this size wait in fast bins, which `malloc_trim` merges first.
pub const LARGEST_FAST_CHUNK: u64 = 128;
const PREV_INUSE: u64 = 1;
const IS_MMAPPED: u64 = 2;
const FLAGS: u64 = 7;
const WINDOW: u64 = 64 << 10;

pub type Read<'a> = &'a dyn Fn(u64, &mut [u8]) -> bool;

pub struct Heap {
    /// The address of the arena's first heap. `None` for the main arena.
    pub arena: Option<u64>,
    pub range: Range<u64>,
    /// In the main heap, other data may come first.
    pub first_chunk: u64,
}

fn words<const N: usize>(read: Read, address: u64) -> Option<[u64; N]> {
    let mut bytes = [[0; 8]; N];
    read(address, bytes.as_flattened_mut()).then(|| bytes.map(u64::from_ne_bytes))
}

/// The heaps in these mappings, by address.
pub fn heaps<'a>(mappings: impl Iterator<Item = &'a Mapping>, read: Read) -> Vec<Heap> {
    let mut heaps: Vec<Heap> = Vec::new();
    for mapping in mappings.filter(|mapping| mapping.inode == 0 && mapping.protection & libc::PROT_WRITE as u32 != 0) {
        if mapping.path.as_os_str() != "[heap]" {
            let starts = (mapping.start.next_multiple_of(HEAP_BYTES)..mapping.end).step_by(HEAP_BYTES as usize);
            heaps.extend(starts.filter_map(|start| heap_at(start, read)));
        } else if let Some(main) = heaps.last_mut().filter(|heap| heap.range.end == mapping.start) {
            main.range.end = mapping.end;
        } else {
            heaps.push(Heap { arena: None, range: mapping.start..mapping.end, first_chunk: mapping.start });
        }
    }
    heaps
}

/// A heap starts with its `heap_info`, and an arena's first heap goes on with the arena's `malloc_state`.
fn heap_at(start: u64, read: Read) -> Option<Heap> {
    const INFO_SIZES: Range<u64> = 32..129;
    let [arena, _previous, size, writable] = words(read, start)?;
    let (first_heap, info_bytes) = (arena / HEAP_BYTES * HEAP_BYTES, arena % HEAP_BYTES);
    let plausible = INFO_SIZES.contains(&info_bytes) && (1..=writable).contains(&size) && writable <= HEAP_BYTES;
    if !plausible || !size.is_multiple_of(PAGE) || words(read, first_heap)? != [arena] {
        return None;
    }
    let first_chunk = if first_heap == start { end_of_state(arena, read)? } else { start + info_bytes };
    Some(Heap { arena: Some(first_heap), range: start..start + size, first_chunk })
}

/// What precedes the bins differs between versions. After them, the last two members are sizes in whole pages.
fn end_of_state(arena: u64, read: Read) -> Option<u64> {
    const BINS_END_NO_EARLIER: u64 = 2048;
    let tail: [u64; 32] = words(read, arena + BINS_END_NO_EARLIER)?;
    let is_size = |word: u64| word != 0 && word.is_multiple_of(PAGE) && word >> 40 == 0;
    let index = tail.windows(2).position(|pair| is_size(pair[0]) && is_size(pair[1]) && pair[0] <= pair[1])?;
    Some((arena + BINS_END_NO_EARLIER + 8 * (index as u64 + 2)).next_multiple_of(HEADER))
}

/// The mapping of a block that has one to itself.
pub fn own_mapping(block: u64, read: Read) -> Option<Range<u64>> {
    let chunk = block.checked_sub(HEADER)?;
    let [before, size] = words(read, chunk)?;
    let range = chunk.checked_sub(before)?..chunk.checked_add(size & !FLAGS)?;
    (size & FLAGS == IS_MMAPPED && (range.start | range.end).is_multiple_of(PAGE)).then_some(range)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Handed out, or else in a fast bin or a thread's cache.
    Taken,
    Free,
    Top,
}

/// Reads the chunks of one heap, in rising order.
pub struct Chunks<'a> {
    read: Read<'a>,
    end: u64,
    window_start: u64,
    window: Vec<[u8; 8]>,
}

impl<'a> Chunks<'a> {
    pub fn new(heap: &Heap, read: Read<'a>) -> Self {
        Self { read, end: heap.range.end, window_start: 0, window: Vec::new() }
    }

    /// The size word of a chunk that lies `stride` bytes past the one before.
    fn size_word(&mut self, chunk: u64, stride: u64) -> Option<u64> {
        let address = chunk + 8;
        if address.wrapping_sub(self.window_start) / 8 >= self.window.len() as u64 {
            // Where chunks are large, a whole window would hold few headers.
            let bytes = if stride > 4 * PAGE { PAGE - address % PAGE } else { WINDOW };
            self.window_start = address;
            self.window.resize((bytes.min(self.end.checked_sub(address)?) / 8) as usize, [0; 8]);
            if !(self.read)(address, self.window.as_flattened_mut()) {
                self.window.clear();
            }
        }
        self.window.get(((address - self.window_start) / 8) as usize).map(|word| u64::from_ne_bytes(*word))
    }

    /// The end and the use of the chunk at an address. `None` when none can be there.
    pub fn at(&mut self, chunk: u64) -> Option<(u64, Use)> {
        let word = self.size_word(chunk, 0).filter(|word| word & IS_MMAPPED == 0)?;
        let size = Some(word & !FLAGS).filter(|size| *size >= SMALLEST_CHUNK && size.is_multiple_of(HEADER))?;
        let end = chunk.checked_add(size).filter(|&end| end <= self.end)?;
        match self.size_word(end, size) {
            None | Some(0) => Some((end, Use::Top)),
            Some(next) => Some((end, if next & PREV_INUSE == 0 { Use::Free } else { Use::Taken })),
        }
    }
}
