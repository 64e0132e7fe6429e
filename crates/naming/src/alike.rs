//! Which of a site's tallies are sure to get the same name, so that they can be added up and named once.
//!
//! Code such as an interpreter's meets the same few layouts in the blocks of many stacks.

use crate::object::Object;
use memops_observed::{Class, Observation, Tally};
use rustc_hash::FxHashMap;

/// A larger map takes longer to clear than most sites take to name.
const KEPT_POSITIONS: usize = 200;

/// By class of heap blocks, a number that is the same where accesses get the same names.
#[derive(Default)]
pub(crate) struct Layouts(Vec<Option<u32>>);

/// Room for the work on one site.
#[derive(Default)]
pub(crate) struct Sums {
    /// By layout, offset and width.
    positions: FxHashMap<(u32, u16, u16), u32>,
    tallies: Vec<Tally>,
}

impl Layouts {
    pub fn new(observation: &Observation, objects: &[Object]) -> Self {
        let mut numbers = FxHashMap::default();
        let number = |(class, object): (&Class, &Object)| {
            let Class::Heap { stats, .. } = class else { return None };
            // A type that is learnt for a block with no record has to fit in it.
            let (size, next) = (object.records.is_empty().then_some(stats.max_size), numbers.len() as u32);
            Some(*numbers.entry((object.outline(), size)).or_insert(next))
        };
        Self(observation.classes.iter().zip(objects).map(number).collect())
    }

    /// `None` for a tally that has to be named by itself.
    #[inline]
    fn key(&self, tally: &Tally) -> Option<(u32, u16, u16)> {
        (tally.offsets.first == tally.offsets.last && tally.min_width == tally.max_width).then_some(())?;
        Some((self.0[tally.class.index()]?, tally.offsets.first.try_into().ok()?, tally.min_width.try_into().ok()?))
    }
}

impl Sums {
    /// The tallies of one site. The first of those that are alike has the counts of all.
    pub fn of(&mut self, layouts: &Layouts, tallies: impl Iterator<Item = Tally>) -> &[Tally] {
        self.positions.clear();
        self.positions.shrink_to(KEPT_POSITIONS);
        self.tallies.clear();
        tallies.for_each(|tally| {
            let next = self.tallies.len() as u32;
            let position = layouts.key(&tally).map_or(next, |key| *self.positions.entry(key).or_insert(next));
            match self.tallies.get_mut(position as usize) {
                Some(first) => first.counts += tally.counts,
                None => self.tallies.push(tally),
            }
        });
        &self.tallies
    }
}
