//! Windows of accesses, for advice on layouts.

use super::{Ids, Reader};
use crate::watcher::Watcher;
use memops_observed::advice::{Advice, Traced, Window};
use memops_wire::{self as wire, OFFSET_BITS};
use rustc_hash::FxHashMap;

/// With fewer misses than this, no layout has anything to gain.
const FEWEST_MISSES: u64 = 10_000;

pub fn collect(reader: &Reader, ids: &mut Ids, watcher: &Watcher) -> Option<Advice> {
    let options = &watcher.session.options;
    options.cache.filter(|_| options.count_accesses)?;
    let windows: Vec<_> = reader.records(|tables| &tables.windows).filter(|window| window.len != 0).collect();
    let mut advice = Advice::default();
    if windows.iter().map(|window| window.weight).fold(0, u64::saturating_add) < FEWEST_MISSES {
        return Some(advice);
    }
    // By site and class: the source, and what separates a cell from its offset.
    let mut sources: FxHashMap<u64, Option<(u32, u64)>> = FxHashMap::default();
    for window in windows {
        let records = reader.records_from(|tables| &tables.traced, window.start).take(window.len as usize);
        let convert = |record: wire::Traced| {
            let (source, origin) =
                (*sources.entry(record.cell >> OFFSET_BITS << 32 | u64::from(record.site)).or_insert_with(|| {
                    let (spot, (site, _)) = (ids.spot(record.cell)?, ids.site(record.site)?);
                    advice.sources.push((site, spot.class));
                    Some((advice.sources.len() as u32 - 1, record.cell - spot.offset))
                }))?;
            Some(Traced { address: record.address, offset: record.cell - origin, source, width: record.bytes })
        };
        let mut accesses = Vec::with_capacity(records.size_hint().1.unwrap_or(0));
        accesses.extend(records.filter_map(convert));
        advice.windows.push(Window { weight: window.weight, accesses });
    }
    Some(advice)
}
