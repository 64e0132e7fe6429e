//! The first-level cache of the agent's model, which replaces lines by the clock algorithm.

use super::members::LINE;
use memops_profile::CacheLevel;

const EMPTY: u64 = u64::MAX;
const MOST_LINES: u64 = 1 << 20;

pub struct Cache {
    lines: Vec<u64>,
    used: Vec<bool>,
    hands: Vec<usize>,
    ways: usize,
}

impl Cache {
    pub fn new(level: CacheLevel) -> Self {
        let lines = (level.bytes / LINE).clamp(1, MOST_LINES) as usize;
        let ways = (level.ways as usize).clamp(1, lines);
        let sets = lines / ways;
        Self { lines: vec![EMPTY; sets * ways], used: vec![false; sets * ways], hands: vec![0; sets], ways }
    }

    pub fn capacity(&self) -> usize {
        self.lines.len()
    }

    /// The slot that holds the line from now on, and whether it had to be fetched.
    pub fn touch(&mut self, line: u64) -> (usize, bool) {
        let sets = self.hands.len() as u64;
        let set = if sets & (sets - 1) == 0 { line & (sets - 1) } else { line % sets } as usize;
        let first = set * self.ways;
        let (lines, used) = (&mut self.lines[first..first + self.ways], &mut self.used[first..first + self.ways]);
        // A search that stopped at the line would mostly mispredict where.
        let found = |found, (way, &held)| std::hint::select_unpredictable(held == line, way, found);
        let way = lines.iter().enumerate().fold(usize::MAX, found);
        if let Some(used) = used.get_mut(way) {
            *used = true;
            return (first + way, false);
        }
        let hand = &mut self.hands[set];
        loop {
            let way = *hand;
            *hand = if way + 1 == lines.len() { 0 } else { way + 1 };
            if !used[way] {
                lines[way] = line;
                return (first + way, true);
            }
            used[way] = false;
        }
    }

    /// Calls `each` with the slot, whether it missed, and the bytes of the line, for each line of an access.
    /// One that is longer than the cache many times over is cut short.
    pub fn access(&mut self, mut address: u64, bytes: u64, mut each: impl FnMut(usize, bool, u64)) {
        let mut left = if bytes > LINE { bytes.min(8 * LINE * self.capacity() as u64) } else { bytes };
        while left > 0 {
            let offset = address % LINE;
            let length = if left < LINE - offset { left } else { LINE - offset };
            let (slot, missed) = self.touch(address / LINE);
            each(slot, missed, u64::MAX >> (LINE - length) << offset);
            (address, left) = (address.wrapping_add(length), left - length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_was_used_again_outlasts_one_that_was_not() {
        let mut cache = Cache::new(CacheLevel { bytes: 2 * LINE, ways: 2 });
        let missed = [1, 2, 1, 3, 1, 2].map(|line| cache.touch(line).1);
        assert_eq!(missed, [true, true, false, true, false, true]);
    }

    #[test]
    fn an_access_has_its_own_bytes_of_each_line() {
        let mut bytes = Vec::new();
        Cache::new(CacheLevel { bytes: 1024, ways: 2 }).access(62, 67, |_, _, mask| bytes.push(mask));
        assert_eq!(bytes, [3 << 62, u64::MAX, 1]);
    }
}
