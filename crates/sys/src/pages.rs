//! Which pages of a process hold anything.

use crate::check;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use zerocopy::IntoBytes;

const PAGE: u64 = 4096;

const PAGEMAP_SCAN: libc::Ioctl = 0xc060_6610;
const PAGE_IS_PRESENT: u64 = 1 << 3;
const PAGE_IS_SWAPPED: u64 = 1 << 4;
/// The same two facts, in an entry of the file.
const ENTRY_IS_PRESENT_OR_SWAPPED: u64 = 3 << 62;
const ENTRIES_AT_ONCE: u64 = 1 << 15;

/// The kernel's `struct pm_scan_arg`.
#[derive(Default)]
#[repr(C)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    regions: u64,
    capacity: u64,
    most_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    reported: u64,
}

pub struct PageMap(File);

impl PageMap {
    pub fn open(pid: u32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/pagemap")).map(Self)
    }

    /// The parts of a range that are in memory or in swap, in order.
    pub fn touched(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let pages = range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE);
        // Before Linux 6.7 there is only the file, whose reading takes as long for a hole as for a page.
        let runs = self.scan(pages.clone()).or_else(|_| self.read(pages))?;
        Ok(runs.into_iter().map(|run| run.start.max(range.start)..run.end.min(range.end)).collect())
    }

    fn scan(&self, Range { mut start, end }: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let (mut runs, mut regions) = (Vec::new(), [[0u64; 3]; 64]);
        while start < end {
            let mut scan = Scan {
                size: size_of::<Scan>() as u64,
                start,
                end,
                regions: regions.as_mut_ptr() as u64,
                capacity: regions.len() as u64,
                any_of: PAGE_IS_PRESENT | PAGE_IS_SWAPPED,
                ..Scan::default()
            };
            // SAFETY: the kernel writes the structure, and at most `capacity` regions of three words.
            let found = check(unsafe { libc::ioctl(self.0.as_raw_fd(), PAGEMAP_SCAN, &raw mut scan) })? as usize;
            regions[..found].iter().for_each(|&[start, end, _]| append(&mut runs, start..end));
            start = if found == regions.len() { regions[found - 1][1] } else { end };
        }
        Ok(runs)
    }

    fn read(&self, pages: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let mut runs = Vec::new();
        for start in pages.clone().step_by((ENTRIES_AT_ONCE * PAGE) as usize) {
            let mut entries = vec![0u64; ((pages.end - start) / PAGE).min(ENTRIES_AT_ONCE) as usize];
            self.0.read_exact_at(entries.as_mut_bytes(), start / PAGE * 8)?;
            for (page, entry) in (start..).step_by(PAGE as usize).zip(entries) {
                if entry & ENTRY_IS_PRESENT_OR_SWAPPED != 0 {
                    append(&mut runs, page..page + PAGE);
                }
            }
        }
        Ok(runs)
    }
}

fn append(runs: &mut Vec<Range<u64>>, run: Range<u64>) {
    match runs.last_mut() {
        Some(last) if last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_interfaces_give_the_pages_that_were_written() {
        let mut memory = memmap2::MmapMut::map_anon(400 * PAGE as usize).unwrap();
        let start = memory.as_ptr() as u64;
        let written = || (0..400).step_by(3).map(|page| page * PAGE);
        written().for_each(|offset| memory[offset as usize] = 1);
        let expected: Vec<_> = written().map(|offset| start + offset..start + offset + PAGE).collect();
        let map = PageMap::open(std::process::id()).unwrap();
        assert_eq!(map.touched(start..start + 400 * PAGE).unwrap(), expected);
        assert_eq!(map.read(start..start + 400 * PAGE).unwrap(), expected);
    }
}
