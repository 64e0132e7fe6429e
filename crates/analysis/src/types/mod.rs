//! Layouts, with the counts of every member.

mod layout;
mod usage;

pub use layout::{Idle, Layout, Member};
pub(crate) use usage::records_on;

use crate::coverage::Coverage;
use crate::{Error, Measured, MissSource, Query, advice, heap, lookup, require_mode};
use memops_profile::{CacheGeometry, Mode, Profile, TypeId};
use serde::Serialize;
use std::cmp::Reverse;
use usage::{Sources, Usage};

#[derive(Serialize)]
pub struct Types<'a> {
    pub types: Vec<Layout<'a>>,
    pub miss_source: Option<MissSource>,
    /// `None` for layouts with no recording.
    pub coverage: Option<Coverage>,
    #[serde(skip)]
    pub measured: Measured,
    #[serde(skip)]
    pub cache: Option<CacheGeometry>,
    /// The user named these types.
    #[serde(skip)]
    pub chosen: bool,
    /// What stands in for types when debug info is missing.
    #[serde(skip)]
    pub untyped_sites: Vec<heap::Site<'a>>,
}

/// Each outermost type that was accessed. With `-C T`, every `T`: alone, in arrays, and embedded in other types.
pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Types<'a>, Error> {
    require_mode(profile, "accesses to members", &[Mode::Exact, Mode::Sample])?;
    let measured = Measured::of(profile);
    let (_, key) = measured.sort_key(query)?;
    let coverage = Coverage::of(profile);
    let (mut types, untyped_sites) = match &query.type_name {
        Some(name) => (summed(profile, &lookup::find_types(profile, name)?), Vec::new()),
        None => (outermost(profile), heap::untyped_sites(profile, &coverage)),
    };
    types.retain(|layout| query.lets_through(layout.name));
    let used_shares = advice::used_shares(profile);
    types.iter_mut().for_each(|layout| layout.used_share = used_shares.get(&layout.id).copied());
    types.sort_by_key(|layout| {
        (layout.dynamic_linker, Reverse((key(&layout.tally), layout.tally.heat())), layout.name, layout.id)
    });
    let (chosen, cache) = (query.type_name.is_some(), profile.run.cache);
    Ok(Types { types, miss_source: measured.misses, coverage: Some(coverage), measured, cache, chosen, untyped_sites })
}

/// Layouts with no counts.
pub fn bare<'a>(profile: &'a Profile, ids: &[TypeId]) -> Types<'a> {
    let measured = Measured::default();
    let layout = |id| Layout::new(profile, measured, id, &Usage::default(), None);
    Types {
        types: ids.iter().copied().map(layout).collect(),
        miss_source: None,
        coverage: None,
        measured,
        cache: None,
        chosen: true,
        untyped_sites: Vec::new(),
    }
}

/// These types with all their accesses, whether they stand alone, in arrays, or in other types.
pub fn summed<'a>(profile: &'a Profile, ids: &[TypeId]) -> Vec<Layout<'a>> {
    sum(profile, ids, Sources::Listed)
}

/// As [`summed`], with no source lines.
pub(crate) fn summed_counts<'a>(profile: &'a Profile, ids: &[TypeId]) -> Vec<Layout<'a>> {
    sum(profile, ids, Sources::LeftOut)
}

fn sum<'a>(profile: &'a Profile, ids: &[TypeId], sources: Sources) -> Vec<Layout<'a>> {
    let wanted: rustc_hash::FxHashSet<_> = ids.iter().collect();
    let mut usages = usage::gather(profile, sources, |_, id| wanted.contains(&id));
    let measured = Measured::of(profile);
    ids.iter().map(|&id| Layout::new(profile, measured, id, &usages.remove(&id).unwrap_or_default(), None)).collect()
}

fn outermost(profile: &Profile) -> Vec<Layout<'_>> {
    let usages = usage::gather(profile, Sources::Listed, |depth, _| depth == 0);
    let embedded = usage::gather(profile, Sources::Listed, |depth, id| depth > 0 && usages.contains_key(&id));
    let measured = Measured::of(profile);
    usages.iter().map(|(id, usage)| Layout::new(profile, measured, *id, usage, embedded.get(id))).collect()
}
