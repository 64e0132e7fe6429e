//! Better layouts, each with the misses that a replay of the recorded windows predicts for it.

mod affinity;
mod cache;
mod definition;
mod findings;
mod idle;
mod layout;
mod members;
mod order;
mod plans;
mod predict;
mod relocate;
mod replay;
mod study;

pub use findings::findings;

use crate::merge::Ids;
use crate::{Error, Query, lookup, require_mode};
use memops_profile::{Language, Mode, Profile, TypeId, advice};
use replay::{MOST_WINDOWS, Replay};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;

/// The index of a field, and its bytes.
pub type PlacedField = (usize, std::ops::Range<u64>);

/// How many types the view replays unasked.
const REPLAYED_TYPES: usize = 12;

#[derive(Serialize)]
pub struct View<'a> {
    pub advice: Vec<Advice<'a>>,
    /// False when no cache was modelled, so that only sharing and unread members can give advice.
    #[serde(skip)]
    pub has_cache: bool,
    /// The user named a type.
    #[serde(skip)]
    pub chosen: bool,
}

#[derive(Serialize)]
pub struct Advice<'a> {
    #[serde(skip)]
    pub id: TypeId,
    #[serde(rename = "type")]
    pub name: &'a str,
    #[serde(skip)]
    pub language: Language,
    pub size: u64,
    /// The top-level members, as they are now unless a proposal reorders or separates them.
    pub order: Vec<String>,
    pub never_read: Vec<String>,
    pub l1_misses_before: Option<u64>,
    /// With the members in `order`.
    pub l1_misses_after: Option<u64>,
    /// The share of the bytes fetched for it that were used before their line left the cache.
    pub used_share: Option<f64>,
    pub used_together: Vec<Together>,
    /// From the least work to the most. Each gains more than the one before.
    pub proposals: Vec<Proposal>,
    /// Why the layout was left alone, when it was not for a lack of gain.
    pub obstacle: Option<&'static str>,
    #[serde(skip)]
    idle: idle::NeverRead,
}

/// Members that one visit to an object uses.
#[derive(Serialize)]
pub struct Together {
    pub members: Vec<String>,
    /// Of the visits that miss.
    pub share: f64,
    /// How many lines hold them now, on average.
    pub lines: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Members that different threads write go on different lines.
    Separate,
    Reorder,
    /// The cold members go into a struct of their own.
    Split,
    StructOfArrays,
}

#[derive(Serialize)]
pub struct Proposal {
    pub kind: Remedy,
    /// Of the type, or of its hot part. `None` for a struct of arrays.
    pub size: Option<u64>,
    pub l1_misses_after: Option<u64>,
    /// The modelled transfers of the false sharing that it ends.
    pub transfers_removed: Option<u64>,
    /// The size of each record, and the index and the bytes of each field in it.
    #[serde(skip)]
    pub records: Vec<(u64, Vec<PlacedField>)>,
    /// Source code.
    pub definition: String,
    /// What else has to change.
    pub note: Option<String>,
}

/// The types with something to gain. With `-C`, that type in any case.
pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<View<'a>, Error> {
    require_mode(profile, "what advice needs", &[Mode::Exact])?;
    let chosen = lookup::chosen_types(profile, query)?;
    let mut advice = match &chosen {
        Some(ids) => study::chosen(profile, ids),
        None => study::promising(profile, REPLAYED_TYPES),
    };
    advice.retain(|advice| query.lets_through(advice.name));
    Ok(View { advice, has_cache: profile.run.cache.is_some(), chosen: chosen.is_some() })
}

/// For each outermost type with enough misses in the windows, the share of its fetched bytes that were used.
pub fn used_shares(profile: &Profile) -> FxHashMap<TypeId, f64> {
    let mut sums: FxHashMap<TypeId, affinity::Usage> = FxHashMap::default();
    for replayed in Replay::new(profile).iter().flat_map(|replay| &replay.windows) {
        for (touch, fetches) in replayed.window.touches.iter().zip(&replayed.fetches) {
            touch.ty.inspect(|&id| sums.entry(id).or_default().add(fetches, replayed.scale));
        }
    }
    sums.into_iter().filter_map(|(id, usage)| Some((id, usage.share()?))).collect()
}

pub(crate) fn merge(sum: &mut advice::Advice, more: advice::Advice, ids: &Ids) {
    for mut window in more.windows {
        window.renumber(|id| ids.ty(id));
        sum.windows.push(window);
    }
    // The lightest window goes, and the next one stands for both.
    sum.windows.sort_by_key(|window| Reverse(window.weight));
    while sum.windows.len() > MOST_WINDOWS
        && let Some(dropped) = sum.windows.pop()
        && let Some(next) = sum.windows.last_mut()
    {
        next.weight = next.weight.saturating_add(dropped.weight);
        sum.windows.sort_by_key(|window| Reverse(window.weight));
    }
}
