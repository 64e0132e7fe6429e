//! Which of a site's tallies are sure to get the same name, so that they can be added up and named once.
//!
//! Code such as an interpreter's meets the same few layouts in the blocks of many stacks, and in many variables.

use crate::object::Object;
use crate::statics::{Accessed, Data, Global};
use memops_observed::{Class, Observation, Point, Tally};
use memops_profile::Counts;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::hash::Hash;
use std::ops::Range;

/// A larger map takes longer to clear than most sites take to name.
const KEPT_POSITIONS: usize = 200;

/// By class: what turns an offset into an address, and the stretches of those in their order.
#[derive(Default)]
pub(crate) struct Layouts(Vec<(u64, SmallVec<[Stretch; 1]>)>);

struct Stretch {
    bytes: Range<u64>,
    /// The same where accesses at the same distance from the start get the same names.
    layout: u32,
    /// The names repeat after this many bytes.
    period: u64,
}

/// Room for the work on one site.
#[derive(Default)]
pub(crate) struct Sums {
    /// By [key](Layouts::key).
    positions: FxHashMap<u64, u32>,
    /// The index of a point, and the counts that a point has.
    sums: Vec<(usize, [u64; 4])>,
}

/// Gives each key a number of its own, or with no key a new one.
fn number<K: Hash + Eq>(numbers: &mut FxHashMap<K, u32>, last: &mut u32, key: Option<K>) -> u32 {
    *last += 1;
    key.map_or(*last, |key| *numbers.entry(key).or_insert(*last))
}

impl Layouts {
    pub fn new(observation: &Observation, objects: &[Object], statics: &[Accessed]) -> Self {
        let (mut blocks, mut variables, mut last) = (FxHashMap::default(), FxHashMap::default(), 0);
        let of_class = |(index, class): (usize, &Class)| match class {
            Class::Heap { stats, .. } => {
                // A type that is learnt for a block with no record has to fit in it.
                let key = (objects[index].outline(), objects[index].records.is_empty().then_some(stats.max_size));
                let layout = number(&mut blocks, &mut last, Some(key));
                (0, smallvec![Stretch { bytes: 0..u64::MAX, layout, period: u64::MAX }])
            }
            Class::Static { start } => {
                let stretch = |data: &Data| {
                    let (mut bytes, mut key, mut period) = (data.bytes(), None, 1);
                    if let Data::Variable(Global { root: Some(root), .. }) = data
                        && root.ty.is_record()
                    {
                        (key, period) = (Some((root.ty, root.bases.stride)), u64::MAX);
                        if root.bases.stride != 0 {
                            (bytes.end, period) = (root.bases.last + root.bases.stride, root.bases.stride);
                        }
                    }
                    Stretch { bytes, layout: number(&mut variables, &mut last, key), period }
                };
                (start.address, statics[index].0.iter().map(stretch).collect())
            }
            _ => Default::default(),
        };
        Self(observation.classes.iter().enumerate().map(of_class).collect())
    }

    /// The layout, the offset in it and the width. `None` for a point that has to be named by itself.
    #[inline]
    fn key(&self, point: &Point) -> Option<u64> {
        let (origin, stretches) = &self.0[point.class.index()];
        let address = origin.wrapping_add(point.offset);
        let before = &stretches[..stretches.partition_point(|stretch| stretch.bytes.start <= address)];
        let Stretch { bytes, layout, period } = before.last().filter(|stretch| stretch.bytes.contains(&address))?;
        let distance = address - bytes.start;
        // Most need no division.
        let offset = if distance < *period { distance } else { distance % period };
        Some(u64::from(*layout) << 32 | u64::from(u16::try_from(offset).ok()?) << 16 | u64::from(point.width))
    }
}

impl Sums {
    /// The points of one site. The first of those that are alike has the counts of all.
    pub fn of(&mut self, layouts: &Layouts, points: &[Point]) -> impl Iterator<Item = Tally> {
        self.positions.clear();
        self.positions.shrink_to(KEPT_POSITIONS);
        for (index, point) in points.iter().enumerate() {
            let next = self.sums.len() as u32;
            let key = (points.len() > 1).then(|| layouts.key(point)).flatten();
            let position = key.map_or(next, |key| *self.positions.entry(key).or_insert(next));
            let counts = [point.reads, point.writes, point.l1_misses, point.ll_misses.into()].map(u64::from);
            match self.sums.get_mut(position as usize) {
                Some((_, sums)) => *sums = std::array::from_fn(|at| sums[at] + counts[at]),
                None => self.sums.push((index, counts)),
            }
        }
        self.sums.drain(..).map(|(index, [reads, writes, l1_misses, ll_misses])| Tally {
            counts: Counts { reads, writes, l1_misses, ll_misses, ..Counts::default() },
            ..points[index].tally()
        })
    }
}
