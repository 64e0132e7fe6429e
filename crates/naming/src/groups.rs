//! A process's tallies, grouped by site or by class. A short run of an interpreter has half a million of them.

use memops_observed::{Observation, Point, Tally};

pub(crate) struct Groups<'a> {
    observation: &'a Observation,
    /// Of the tallies, group by group.
    indexes: Vec<u32>,
    /// Where each group ends.
    ends: Vec<u32>,
}

impl<'a> Groups<'a> {
    /// `key` gives a number below `count`. Each group keeps its order.
    pub fn new(observation: &'a Observation, count: usize, key: impl Fn(Tally) -> usize) -> Self {
        let mut ends = vec![0; count];
        observation.all_tallies().for_each(|tally| ends[key(tally)] += 1);
        let total = ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut indexes = vec![0; total as usize];
        observation.all_tallies().enumerate().for_each(|(index, tally)| {
            let end = &mut ends[key(tally)];
            indexes[*end as usize] = index as u32;
            *end += 1;
        });
        Self { observation, indexes, ends }
    }

    pub fn indexes(&self, key: usize) -> &[u32] {
        let start = key.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.indexes[start as usize..self.ends[key] as usize]
    }

    pub fn get(&self, key: usize) -> impl Iterator<Item = Tally> {
        let (points, others) = self.parts(key);
        points.into_iter().map(Point::tally).chain(others)
    }

    /// A group's points, and its other tallies.
    pub fn parts(&self, key: usize) -> (Vec<Point>, impl Iterator<Item = Tally>) {
        let (indexes, points) = (self.indexes(key), &self.observation.points);
        let (short, others) = indexes.split_at(indexes.partition_point(|&index| (index as usize) < points.len()));
        // They lie far apart, and a loop that only copies them has their cache misses overlap.
        let copies = short.iter().map(|&index| points[index as usize]).collect();
        (copies, others.iter().map(|&index| self.observation.tally(index)))
    }
}
