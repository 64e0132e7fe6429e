//! Reading another process's memory.

use memops_sys::pages::PageMap;
use memops_wire::PAGE;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use zerocopy::{FromBytes, IntoBytes};

const WORD: u64 = 8;
const PIECE_BYTES: u64 = 256 << 10;

pub trait Memory {
    /// Fills the start of `bytes`, as far as the memory can be read, and says how far that is.
    fn read(&self, address: u64, bytes: &mut [u8]) -> usize;

    /// The parts of a range that have pages, in order. The process has stored nothing in the rest.
    fn touched(&self, range: Range<u64>) -> Vec<Range<u64>>;

    fn value<T: FromBytes + IntoBytes>(&self, address: u64) -> Option<T> {
        let mut value = T::new_zeroed();
        (self.read(address, value.as_mut_bytes()) == size_of::<T>()).then_some(value)
    }

    /// The aligned words of a range, in runs with their addresses. What is untouched or unreadable is left out.
    fn pieces(&self, range: Range<u64>) -> impl Iterator<Item = (u64, Vec<u64>)> {
        let range = range.start.next_multiple_of(WORD)..range.end / WORD * WORD;
        let is_small = range.end.saturating_sub(range.start) <= PAGE;
        let runs = if is_small { vec![range] } else { self.touched(range) };
        runs.into_iter().flat_map(move |mut rest| {
            std::iter::from_fn(move || {
                let start = rest.clone().next()?;
                let mut words = vec![0; ((rest.end - start).min(PIECE_BYTES) / WORD) as usize];
                let read = self.read(start, words.as_mut_bytes()) as u64 / WORD;
                words.truncate(read as usize);
                rest.start = if read == 0 { (start + 1).next_multiple_of(PAGE) } else { start + read * WORD };
                Some((start, words))
            })
        })
    }

    /// As [`pieces`](Self::pieces), word by word.
    fn words(&self, range: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
        self.pieces(range).flat_map(|(start, words)| (start..).step_by(WORD as usize).zip(words))
    }
}

pub struct ProcessMemory {
    contents: File,
    pages: PageMap,
}

impl ProcessMemory {
    pub fn open(tid: u32) -> io::Result<Self> {
        Ok(Self { contents: File::open(format!("/proc/{tid}/mem"))?, pages: PageMap::open(tid)? })
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        self.contents.read_at(bytes, address).unwrap_or(0)
    }

    fn touched(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.pages.touched(range.clone()).unwrap_or_else(|_| vec![range])
    }
}

/// Memory that has a page wherever a test has written.
#[cfg(test)]
#[derive(Default)]
pub struct Fake(std::collections::BTreeMap<u64, [u8; PAGE as usize]>);

#[cfg(test)]
impl Fake {
    pub fn write(&mut self, address: u64, words: &[u64]) {
        for (address, &byte) in (address..).zip(words.as_bytes()) {
            self.0.entry(address / PAGE).or_insert([0; _])[(address % PAGE) as usize] = byte;
        }
    }
}

#[cfg(test)]
impl Memory for Fake {
    fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        let at = |address: u64| Some(self.0.get(&(address / PAGE))?[(address % PAGE) as usize]);
        bytes
            .iter_mut()
            .zip(address..=u64::MAX)
            .map_while(|(byte, address)| at(address).map(|read| *byte = read))
            .count()
    }

    fn touched(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let within = |page: &u64| (page * PAGE).max(range.start)..((page + 1) * PAGE).min(range.end);
        self.0.keys().map(within).filter(|part| !part.is_empty()).collect()
    }
}
