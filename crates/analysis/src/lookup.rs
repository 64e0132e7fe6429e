//! From the name that a user typed to the types that it means.

use crate::{Error, Measured, Query, coverage, names};
use memops_profile::{FieldRole, Mode, Profile, Subject, Type, TypeId};
use rustc_hash::FxHashSet;

/// The records that `-C name` means. Those with counts come before those without, then a full name or a typedef
/// before an unqualified name, and only the best rank is kept.
pub fn find_types(profile: &Profile, name: &str) -> Result<Vec<TypeId>, Error> {
    let wanted = without_spaces(without_keyword(name));
    let counted = counted_types(profile);
    let fields = profile.types.iter().flat_map(Type::fields);
    let arms: FxHashSet<_> = fields.filter(|field| field.role == FieldRole::Variant).map(|field| field.ty).collect();
    let ranked: Vec<_> = records(profile)
        .filter_map(|(id, ty)| Some(((arms.contains(&id), !counted.contains(&id), looseness(ty, &wanted)?), id)))
        .collect();
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    let best = best.ok_or_else(|| no_such_type(profile, name))?;
    Ok(ranked.into_iter().filter(|(rank, _)| *rank == best).map(|(_, id)| id).collect())
}

/// The records that a query is narrowed to, if it is.
pub(crate) fn chosen_types(profile: &Profile, query: &Query) -> Result<Option<Vec<TypeId>>, Error> {
    query.type_name.as_deref().map(|name| find_types(profile, name)).transpose()
}

fn records(profile: &Profile) -> impl Iterator<Item = (TypeId, &Type)> {
    (0..).map(TypeId).zip(&profile.types).filter(|(_, ty)| ty.record_kind().is_some() && ty.wrapped().is_none())
}

/// The types that an access or a heap block is in, at any depth.
fn counted_types(profile: &Profile) -> FxHashSet<TypeId> {
    let mut counted = FxHashSet::default();
    let measured = Measured::of(profile);
    for access in coverage::accesses(profile).filter(|access| measured.heat(access.counts) > 0) {
        if let Subject::Members { ty, paths } = &access.subject {
            let inner = paths.iter().flat_map(|path| profile.fields_on(*ty, path)).map(|(_, field)| field.ty);
            counted.extend(inner.chain([*ty]).map(|ty| profile.element_of(ty)));
        }
    }
    let sites = profile.processes.iter().flat_map(|process| &process.heap).flat_map(|heap| &heap.sites);
    counted.extend(sites.filter_map(|site| site.ty).map(|ty| profile.unwrapped(ty)));
    counted
}

/// 0 for the full name or a typedef, 1 for an unqualified name, 2 for a template without its arguments.
fn looseness(ty: &Type, wanted: &str) -> Option<u8> {
    let ends_with = |full: &str| full.strip_suffix(wanted).is_some_and(|head| head.is_empty() || head.ends_with("::"));
    let rank = |name: &String| {
        let (full, tidy) = (without_spaces(name), without_spaces(&names::tidy(name)));
        match () {
            _ if full == wanted => Some(0),
            _ if ends_with(&full) || ends_with(&tidy) => Some(1),
            _ if full.ends_with('>') && full.split('<').next().is_some_and(ends_with) => Some(2),
            _ => None,
        }
    };
    [&ty.name].into_iter().chain(&ty.aliases).filter(|name| !name.is_empty()).filter_map(rank).min()
}

fn without_keyword(name: &str) -> &str {
    let name = name.trim();
    ["struct ", "class ", "union ", "enum "].iter().find_map(|keyword| name.strip_prefix(keyword)).unwrap_or(name)
}

fn without_spaces(name: &str) -> String {
    name.replace(' ', "")
}

fn no_such_type(profile: &Profile, name: &str) -> Error {
    let known = records(profile).flat_map(|(_, ty)| [&ty.name].into_iter().chain(&ty.aliases));
    let similar = similar(name, known.map(String::as_str));
    let hint = if !similar.is_empty() {
        format!("similar: {}", similar.join(", "))
    } else if profile.run.mode == Mode::Sample {
        "samples show only the types that they fell on, in code built with -g: sample for longer, or use `--mode exact`"
            .into()
    } else if records(profile).next().is_none() {
        "it has no types at all: rebuild the program with -g, and record again".into()
    } else {
        "a recording has the types that were used; `memops layout BINARY -C TYPE` shows any other".into()
    };
    Error::NoSuchType { name: name.to_owned(), hint }
}

/// The few of the `known` names that are most like `name`.
pub fn similar<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Vec<String> {
    const LEAST_LIKENESS: f64 = 0.8;
    const SUGGESTED: usize = 5;
    let bare = |name: &str| name.split('<').next().unwrap_or(name).rsplit("::").next().unwrap_or(name).to_lowercase();
    let wanted = bare(without_keyword(name));
    let likeness = |known: &str| {
        let known = bare(known);
        let contains = wanted.len() > 2 && known.contains(&wanted);
        strsim::jaro_winkler(&wanted, &known).max(if contains { LEAST_LIKENESS } else { 0.0 })
    };
    let mut close: Vec<_> = (known.filter(|known| !known.is_empty()).map(|known| (likeness(known), known)))
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    close.dedup();
    close.into_iter().take(SUGGESTED).map(|(_, name)| names::tidy(name)).collect()
}
