//! Which of a process's bytes are resident, and which of those no part of the ledger has claimed yet.

use crate::procfs::Mapping;
use memops_wire::PAGE;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Bits of an entry of `/proc/PID/pagemap`.
const PRESENT: u64 = 1 << 63;
const EXCLUSIVE: u64 = 1 << 56;
const ENTRIES_AT_ONCE: u64 = 8192;

pub struct Area {
    pub mapping: Mapping,
    pub resident: u64,
    pub unclaimed: u64,
    /// A bit for each page. Read when first needed.
    pages: Option<Vec<u64>>,
}

pub struct Pages {
    pagemap: Option<File>,
    /// By address.
    pub areas: Vec<Area>,
}

impl Pages {
    /// Without a page map, a partly resident mapping stays unclaimed.
    pub fn new(mappings: Vec<(Mapping, u64)>, pagemap: Option<File>) -> Self {
        let area = |(mapping, resident)| Area { mapping, resident, unclaimed: resident, pages: None };
        Self { pagemap, areas: mappings.into_iter().map(area).collect() }
    }

    /// Reads the residency of a range now. Reading the range's bytes would change it.
    pub fn prepare(&mut self, range: Range<u64>) {
        let first = self.areas.partition_point(|area| area.mapping.end <= range.start);
        for area in self.areas[first..].iter_mut().take_while(|area| area.mapping.start < range.end) {
            area.resident_in(0..0, self.pagemap.as_ref());
        }
    }

    /// Returns the resident bytes of a range, which no other claim overlaps.
    pub fn claim(&mut self, range: Range<u64>) -> u64 {
        let first = self.areas.partition_point(|area| area.mapping.end <= range.start);
        let mut claimed = 0;
        for area in self.areas[first..].iter_mut().take_while(|area| area.mapping.start < range.end) {
            let Mapping { start, end, .. } = area.mapping;
            let offsets = range.start.max(start) - start..range.end.min(end) - start;
            let bytes = area.resident_in(offsets, self.pagemap.as_ref()).min(area.unclaimed);
            area.unclaimed -= bytes;
            claimed += bytes;
        }
        claimed
    }
}

impl Area {
    fn resident_in(&mut self, offsets: Range<u64>, pagemap: Option<&File>) -> u64 {
        if self.resident == 0 || self.resident == self.mapping.end - self.mapping.start {
            return if self.resident == 0 { 0 } else { offsets.end.saturating_sub(offsets.start) };
        }
        let read = || pagemap.map(|pagemap| read_pages(pagemap, &self.mapping, self.resident)).unwrap_or_default();
        let pages = self.pages.get_or_insert_with(read);
        let (mut at, mut bytes) = (offsets.start, 0);
        while at < offsets.end {
            let page = at / PAGE;
            let bits = pages.get(page as usize / 64).map_or(0, |word| word >> (page % 64));
            let end = offsets.end.min(if bits == 0 { (page / 64 + 1) * 64 * PAGE } else { (page + 1) * PAGE });
            bytes += (bits & 1) * (end - at);
            at = end;
        }
        bytes
    }
}

fn read_pages(pagemap: &File, mapping: &Mapping, resident: u64) -> Vec<u64> {
    let (first, count) = (mapping.start / PAGE, (mapping.end - mapping.start) / PAGE);
    let mut maps = [PRESENT, EXCLUSIVE].map(|bit| (bit, vec![0u64; count.div_ceil(64) as usize]));
    let mut buffer = vec![0; 8 * count.min(ENTRIES_AT_ONCE) as usize];
    for start in (0..count).step_by(ENTRIES_AT_ONCE as usize) {
        let bytes = &mut buffer[..8 * (count - start).min(ENTRIES_AT_ONCE) as usize];
        if pagemap.read_exact_at(bytes, 8 * (first + start)).is_err() {
            break;
        }
        let entries = bytes.as_chunks().0.iter().map(|entry| u64::from_ne_bytes(*entry));
        for (page, entry) in (start as usize..).zip(entries).filter(|(_, entry)| entry & PRESENT != 0) {
            maps.iter_mut().for_each(|(bit, map)| map[page / 64] |= u64::from(entry & *bit != 0) << (page % 64));
        }
    }
    // A page that was only read is present, as the shared page of zeros, and is not resident. But a page that a fork
    // has shared is not exclusive either. So the map that comes nearer to the kernel's count is taken.
    let error =
        |map: &[u64]| resident.abs_diff(PAGE * map.iter().map(|word| u64::from(word.count_ones())).sum::<u64>());
    let [(_, present), (_, exclusive)] = maps;
    if error(&present) <= error(&exclusive) { present } else { exclusive }
}
