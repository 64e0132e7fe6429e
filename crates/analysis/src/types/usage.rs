//! The accesses to a type, as a tree that follows its fields.

use crate::coverage;
use crate::measured::without_misses;
use crate::sharing::{self, Kind};
use memops_profile::{Counts, Profile, StackId, Subject, TypeId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Usage {
    /// Each access to this part or to anything in it, once.
    pub counts: Counts,
    pub code: Vec<(StackId, Counts)>,
    /// The accesses that go no deeper: for a union, those that select no arm.
    pub own: Counts,
    pub fields: FxHashMap<u32, Usage>,
    /// Threads contend for this part, or for something in it.
    pub sharing: Option<Kind>,
    last: Option<Visit>,
}

/// One access to one object: the access's number, and that of its first path into the object.
type Visit = (usize, usize);

impl Usage {
    fn mark(&mut self, path: &[u32], kind: Kind) {
        self.sharing = Some(self.sharing.map_or(kind, |known| known.min(kind)));
        if let Some((field, rest)) = path.split_first()
            && let Some(part) = self.fields.get_mut(field)
        {
            part.mark(rest, kind);
        }
    }

    fn add(&mut self, path: &[u32], visit: Visit, code: Option<StackId>, counts: Counts) {
        if self.last.replace(visit) != Some(visit) {
            self.counts += counts;
            self.code.extend(code.map(|stack| (stack, counts)));
        }
        match path.split_first() {
            Some((field, rest)) => self.fields.entry(*field).or_default().add(rest, visit, code, counts),
            None => self.own += counts,
        }
    }
}

/// Whether a usage lists the places in the code, which takes most of the time.
#[derive(Clone, Copy, PartialEq)]
pub enum Sources {
    Listed,
    LeftOut,
}

/// The usage of each record that `wanted` accepts, given how deep it is embedded. A transparent wrapper is no level.
pub fn gather(profile: &Profile, sources: Sources, wanted: impl Fn(usize, TypeId) -> bool) -> FxHashMap<TypeId, Usage> {
    let mut usages: FxHashMap<TypeId, Usage> = FxHashMap::default();
    let wrappers: Vec<bool> = profile.types.iter().map(|ty| ty.wrapped().is_some()).collect();
    // For each depth, the first path that entered the object which the present path is in.
    let mut entered_by = Vec::new();
    let parts =
        coverage::runs(profile).flat_map(|run| run.chunks(if sources == Sources::Listed { 1 } else { run.len() }));
    for (number, part) in parts.enumerate() {
        let Subject::Members { ty, paths } = &part[0].subject else { continue };
        let code = part[0].code.filter(|_| sources == Sources::Listed);
        let all = part.iter().map(|access| access.counts).sum();
        entered_by.clear();
        for (index, path) in paths.iter().enumerate() {
            let previous = &paths[index.saturating_sub(1)];
            entered_by.truncate(1 + path.iter().zip(previous).take_while(|(a, b)| a == b).count());
            entered_by.resize(path.len() + 1, index);
            let counts = if index == 0 { all } else { without_misses(all) };
            let is_wrapper = |&(steps, id): &(usize, TypeId)| steps < path.len() && wrappers[id.index()];
            let records = records_on(profile, *ty, path).filter(|record| !is_wrapper(record)).enumerate();
            for (_, (depth, id)) in records.filter(|&(nesting, (_, id))| wanted(nesting, id)) {
                usages.entry(id).or_default().add(&path[depth..], (number, entered_by[depth]), code, counts);
            }
        }
    }
    for (id, usage) in &mut usages {
        sharing::contended(profile, *id).into_iter().for_each(|(path, kind)| usage.mark(&path, kind));
    }
    usages
}

/// Each record that a member lies in or is, outermost first, with the number of steps that lead to it.
pub fn records_on(profile: &Profile, ty: TypeId, path: &[u32]) -> impl Iterator<Item = (usize, TypeId)> {
    let types = [ty].into_iter().chain(profile.fields_on(ty, path).map(|(_, field)| field.ty));
    types.map(|id| profile.element_of(id)).enumerate().filter(|&(_, id)| profile.ty(id).record_kind().is_some())
}
