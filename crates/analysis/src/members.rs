//! One flat ranking of `type::member` and of variables.

use crate::coverage::{self, Coverage};
use crate::measured::without_misses;
use crate::{Error, Measured, MissSource, Query, Source, SourceTally, Tally, heap, linker, lookup, require_mode};
use memops_profile::{Access, Counts, Mode, Profile, StackId, Subject, TypeId};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Serialize)]
pub struct Members<'a> {
    pub members: Vec<Member<'a>>,
    pub miss_source: Option<MissSource>,
    pub coverage: Coverage,
    #[serde(skip)]
    pub measured: Measured,
    #[serde(skip)]
    pub sorted_by: &'static str,
    /// The user named a type, or gave a filter.
    #[serde(skip)]
    pub chosen: bool,
    /// What stands in for members when debug info is missing.
    #[serde(skip)]
    pub untyped_sites: Vec<heap::Site<'a>>,
}

#[derive(Clone, Serialize)]
pub struct Member<'a> {
    pub place: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub sources: Vec<SourceTally<'a>>,
    /// The dynamic linker made most of the accesses.
    pub dynamic_linker: bool,
    /// The line with the most L1 misses.
    #[serde(skip)]
    pub missing_line: Option<Source<'a>>,
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Members<'a>, Error> {
    view_where(profile, query, |_| true)
}

/// Only the members whose tallies pass, which spares the others the search for their lines.
pub(crate) fn view_where<'a>(
    profile: &'a Profile,
    query: &Query,
    passes: impl Fn(Tally) -> bool,
) -> Result<Members<'a>, Error> {
    require_mode(profile, "accesses to members", &[Mode::Exact, Mode::Sample])?;
    let measured = Measured::of(profile);
    let (sorted_by, key) = measured.sort_key(query)?;
    let only = lookup::chosen_types(profile, query)?;
    let mut members: Vec<_> = (by_place(profile, only.as_deref()).into_iter())
        .filter(|(place, accesses)| query.lets_through(place) && passes(measured.tally(accesses.sum())))
        .map(|(place, accesses)| {
            let code: Vec<_> = accesses.iter().filter_map(|(code, counts)| Some((code?, counts))).collect();
            let counts = accesses.sum();
            let lines = SourceTally::by_line(profile, measured, &code);
            let missing_line = lines.iter().rev().max_by_key(|line| line.tally.l1_misses).map(|line| line.source);
            let (sources, dynamic_linker) =
                (SourceTally::first_few(lines, key), linker::dominates(profile, counts, &code));
            Member { place, tally: measured.tally(counts), sources, dynamic_linker, missing_line }
        })
        .collect();
    members.sort_by_cached_key(|member| {
        (member.dynamic_linker, Reverse((key(&member.tally), member.tally.heat())), member.place.clone())
    });
    let coverage = Coverage::of(profile);
    let untyped_sites = if only.is_none() { heap::untyped_sites(profile, &coverage) } else { Vec::new() };
    let chosen = only.is_some() || query.filter.is_some();
    Ok(Members { members, chosen, miss_source: measured.misses, coverage, measured, sorted_by, untyped_sites })
}

/// Those of one place: runs of accesses to the subjects that have it, and whether it takes their misses.
#[derive(Default)]
struct Accesses<'s>(Vec<(&'s [Access], bool)>);

impl Accesses<'_> {
    fn iter(&self) -> impl Iterator<Item = (Option<StackId>, Counts)> {
        self.0.iter().flat_map(|&(accesses, is_first)| {
            let counts = move |access: &Access| if is_first { access.counts } else { without_misses(access.counts) };
            accesses.iter().map(move |access| (access.code, counts(access)))
        })
    }

    fn sum(&self) -> Counts {
        self.iter().map(|(_, counts)| counts).sum()
    }
}

/// With `only`, the members of those types, wherever they are embedded.
fn by_place<'a>(profile: &'a Profile, only: Option<&[TypeId]>) -> FxHashMap<String, Accesses<'a>> {
    let mut subjects: FxHashMap<&Subject, Vec<&[Access]>> = FxHashMap::default();
    coverage::runs(profile).for_each(|run| subjects.entry(&run[0].subject).or_default().push(run));
    let mut places: FxHashMap<String, Accesses> = FxHashMap::default();
    for (subject, runs) in subjects {
        for (place, is_first) in places_of(profile, subject, only) {
            places.entry(place).or_default().0.extend(runs.iter().map(|&run| (run, is_first)));
        }
    }
    places
}

/// Each place of an access once, and whether it takes the misses.
fn places_of(profile: &Profile, subject: &Subject, only: Option<&[TypeId]>) -> Vec<(String, bool)> {
    match subject {
        Subject::Members { ty, paths } => {
            let place = |path: &'_ [u32]| match only {
                None => Some((Vec::new(), profile.place(*ty, path))),
                Some(only) => {
                    let (at, inner) = crate::types::records_on(profile, *ty, path).find(|(_, id)| only.contains(id))?;
                    Some((path[..at].to_vec(), profile.place(inner, &path[at..])))
                }
            };
            let mut places: Vec<_> =
                paths.iter().enumerate().filter_map(|(n, path)| Some((place(path)?, n == 0))).collect();
            // The words of one lock have one place, while two embedded objects of one type count twice.
            places.dedup_by(|later, earlier| later.0 == earlier.0);
            places.into_iter().map(|((_, place), is_first)| (place, is_first)).collect()
        }
        Subject::Scalar { variable, ty } if only.is_none() => {
            let unnamed = || format!("({})", profile.type_name(profile.element_of(*ty)));
            vec![(variable.as_deref().map_or_else(unnamed, str::to_owned), true)]
        }
        _ => Vec::new(),
    }
}
