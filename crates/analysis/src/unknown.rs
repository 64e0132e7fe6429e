//! The accesses that stayed without a name, by function and reason.

use crate::coverage::{self, Coverage};
use crate::{Error, Measured, Query, SourceTally, Stack, Tally, require_mode};
use memops_profile::{Counts, Mode, Profile, StackId, UnknownReason};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Unknown<'a> {
    pub unknown: Vec<UnknownFunction<'a>>,
    pub coverage: Coverage,
    #[serde(skip)]
    pub measured: Measured,
}

#[derive(Serialize)]
pub struct UnknownFunction<'a> {
    /// `None` for all of a module's code that has no symbol.
    pub function: Option<&'a str>,
    pub module: Option<&'a str>,
    pub reason: UnknownReason,
    #[serde(flatten)]
    pub tally: Tally,
    pub sources: Vec<SourceTally<'a>>,
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Unknown<'a>, Error> {
    require_mode(profile, "accesses", &[Mode::Exact, Mode::Sample])?;
    let measured = Measured::of(profile);
    let (_, key) = measured.sort_key(query)?;
    let mut groups: BTreeMap<_, (Counts, Vec<(StackId, Counts)>)> = BTreeMap::new();
    for access in coverage::accesses(profile) {
        let Some(reason) = profile.unknown_reason(access) else { continue };
        let stack = Stack::new(profile, access.code);
        if query.lets_stack_through(stack) {
            let frame = stack.source().map(|source| source.0);
            let function = frame.and_then(|frame| frame.function.as_deref());
            let module = frame.and_then(|frame| frame.module.as_deref());
            let (sum, code) = groups.entry((function, module, reason)).or_default();
            *sum += access.counts;
            code.extend(access.code.map(|stack| (stack, access.counts)));
        }
    }
    let mut unknown: Vec<_> = (groups.into_iter())
        .map(|((function, module, reason), (counts, code))| UnknownFunction {
            function,
            module,
            reason,
            tally: measured.tally(counts),
            sources: SourceTally::busiest(profile, measured, &code),
        })
        .collect();
    unknown.sort_by_key(|entry| Reverse(key(&entry.tally)));
    Ok(Unknown { unknown, coverage: Coverage::of(profile), measured })
}
