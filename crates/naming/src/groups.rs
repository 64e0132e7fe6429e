//! A process's tallies, grouped by site or by class. A short run of an interpreter has a million of them.

use memops_observed::Tally;

pub(crate) struct Groups<'a> {
    tallies: Vec<&'a Tally>,
    /// Where each group starts, and where the last one ends.
    starts: Vec<usize>,
}

impl<'a> Groups<'a> {
    /// `key` gives a number below `count`. Each group keeps its order.
    pub fn new(all: &'a [Tally], count: usize, key: impl Fn(&Tally) -> usize) -> Self {
        let keys: Vec<u32> = all.iter().map(|tally| key(tally) as u32).collect();
        let mut starts = vec![0; count + 1];
        keys.iter().for_each(|&key| starts[key as usize] += 1);
        (0..count).for_each(|key| starts[key + 1] += starts[key]);
        let mut tallies: Vec<_> = all.iter().collect();
        for (tally, &key) in all.iter().zip(&keys).rev() {
            starts[key as usize] -= 1;
            tallies[starts[key as usize]] = tally;
        }
        Self { tallies, starts }
    }

    /// A copy of a group. Its tallies lie far apart, and a loop that only copies has their cache misses overlap.
    pub fn gather(&self, key: usize) -> Vec<Tally> {
        self.get(key).iter().map(|&tally| *tally).collect()
    }

    pub fn get(&self, key: usize) -> &[&'a Tally] {
        &self.tallies[self.starts[key]..self.starts[key + 1]]
    }
}
