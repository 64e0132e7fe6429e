//! Pages for the tables that a process is filling.
//!
//! A page that is there already costs the agent half as much as a new one, and does not delay the harvest.

use super::Reader;
use memops_wire::{PAGE, Table, Tables};

/// A table has up to a quarter more pages than it uses, and at most this many bytes.
const MOST_SPARE: u64 = 1 << 20;

/// How many bytes of each table have pages.
#[derive(Default)]
pub struct Reserve([u64; 5]);

impl Reserve {
    /// Returns whether any table has grown.
    pub fn keep_up(&mut self, reader: &Reader) -> bool {
        let [points, lattices, slots, planes, traced] = &mut self.0;
        extend(reader, |tables| &tables.points, points)
            | extend(reader, |tables| &tables.lattices, lattices)
            | extend(reader, |tables| &tables.slots, slots)
            | extend(reader, |tables| &tables.planes, planes)
            | extend(reader, |tables| &tables.traced, traced)
    }
}

fn extend<T>(reader: &Reader, table: fn(&Tables) -> &Table<T>, done: &mut u64) -> bool {
    let (layout, used) = (table(&reader.layout), reader.len(table) * size_of::<T>() as u64);
    let wanted = (used + MOST_SPARE.min(used / 4)).min(layout.capacity * size_of::<T>() as u64) / PAGE * PAGE;
    let has_grown = wanted > *done;
    if has_grown {
        reader.segment.populate(layout.offset + *done, wanted - *done);
        *done = wanted;
    }
    has_grown
}
