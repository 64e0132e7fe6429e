//! Windows of accesses, for advice on layouts.

use super::ids::offset_in_class;
use super::{Ids, Reader};
use memops_observed::advice::{Advice, Traced, Window};
use memops_wire as wire;
use rustc_hash::FxHashMap;

/// With fewer misses than this, no layout has anything to gain.
const FEWEST_MISSES: u64 = 10_000;

/// Windows whose sources still have the agent's ids, so that they can be read beside the tallies.
#[derive(Default)]
pub struct Windows {
    /// A site and a class.
    sources: Vec<(u32, u32)>,
    windows: Vec<Window>,
}

impl Windows {
    pub fn read(reader: &Reader) -> Self {
        let windows: Vec<_> = reader.records(|tables| &tables.windows).filter(|window| window.len != 0).collect();
        let mut read = Self::default();
        if windows.iter().map(|window| window.weight).fold(0, u64::saturating_add) < FEWEST_MISSES {
            return read;
        }
        let mut indexes = FxHashMap::default();
        for window in windows {
            let records = reader.records_from(|tables| &tables.traced, window.start).take(window.len as usize);
            let mut accesses = Vec::with_capacity(records.size_hint().1.unwrap_or(0));
            accesses.extend(records.map(|wire::Traced { address, cell, site, bytes }| {
                let key = (site, wire::class_of(cell));
                let source = *indexes.entry(key).or_insert_with(|| {
                    read.sources.push(key);
                    read.sources.len() as u32 - 1
                });
                Traced { address, offset: offset_in_class(cell), source, width: bytes }
            }));
            read.windows.push(Window { weight: window.weight, accesses });
        }
        read
    }

    /// Leaves out the accesses that are not to be counted.
    pub fn renumbered(mut self, ids: &mut Ids) -> Advice {
        let mut sources = Vec::new();
        let renumber = |&(site, class): &(u32, u32)| {
            let (class, (site, _)) = (ids.class(class)?, ids.site(site)?);
            sources.push((site, class));
            Some(sources.len() as u32 - 1)
        };
        let indexes: Vec<_> = self.sources.iter().map(renumber).collect();
        if sources.len() < indexes.len() {
            let keep = |access: &mut Traced| indexes[access.source as usize].map(|new| access.source = new).is_some();
            self.windows.iter_mut().for_each(|window| window.accesses.retain_mut(keep));
        }
        Advice { sources, windows: self.windows }
    }
}
