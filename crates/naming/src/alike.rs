//! Which of a site's tallies are sure to get the same name, so that they can be added up and named once.
//!
//! Code such as an interpreter's meets the same few layouts in the blocks of many stacks, and in many variables.

use crate::object::Object;
use crate::process::ProcessNames;
use crate::types::Ty;
use memops_observed::{Class, Observation, Tally};
use rustc_hash::FxHashMap;

#[derive(PartialEq, Eq, Hash)]
enum Surroundings {
    /// By the number of its layout.
    Block(u32),
    /// The record that it is or is an array of, and its size.
    Variable(Ty, u64),
}

/// Room for the work on one site.
#[derive(Default)]
pub(crate) struct Sums {
    /// By surroundings, offset in them and width.
    positions: FxHashMap<(Surroundings, u64, u64), u32>,
    tallies: Vec<Tally>,
}

/// By class, a number that is the same for blocks whose accesses get the same names.
pub(crate) fn number_layouts(observation: &Observation, objects: &[Object]) -> Vec<u32> {
    let mut numbers = FxHashMap::default();
    let number = |(class, object): (&Class, &Object)| {
        let Class::Heap { stats, .. } = class else { return 0 };
        // A type that is learnt for a block with no record has to fit in it.
        let (size, next) = (object.records.is_empty().then_some(stats.max_size), numbers.len() as u32);
        *numbers.entry((object.outline(), size)).or_insert(next)
    };
    observation.classes.iter().zip(objects).map(number).collect()
}

impl Sums {
    /// The tallies of one site. The first of those that are alike has the counts of all.
    pub fn of(&mut self, names: &ProcessNames, tallies: impl Iterator<Item = Tally>) -> &[Tally] {
        self.positions.clear();
        self.positions.shrink_to(1024);
        self.tallies.clear();
        for tally in tallies {
            let next = self.tallies.len() as u32;
            let position = surroundings(names, &tally).map_or(next, |(around, offset)| {
                *self.positions.entry((around, offset, tally.min_width)).or_insert(next)
            });
            match self.tallies.get_mut(position as usize) {
                Some(first) => first.counts += tally.counts,
                None => self.tallies.push(tally),
            }
        }
        &self.tallies
    }
}

/// With the offset in them. `None` for a tally that has to be named by itself.
fn surroundings(names: &ProcessNames, tally: &Tally) -> Option<(Surroundings, u64)> {
    (tally.offsets.first == tally.offsets.last && tally.min_width == tally.max_width).then_some(())?;
    match names.class(tally.class) {
        Class::Heap { .. } => Some((Surroundings::Block(names.layouts[tally.class.index()]), tally.offsets.first)),
        Class::Static { start } => {
            let address = start.address.wrapping_add(tally.offsets.first);
            let global = names.statics[tally.class.index()].variable_at(address)?;
            // A scalar goes by the name of its variable.
            let record = global.root.map(|root| root.ty).filter(|ty| ty.is_record())?;
            Some((Surroundings::Variable(record, global.bytes.end - global.bytes.start), address - global.bytes.start))
        }
        _ => None,
    }
}
