//! The dynamic linker's accesses, which are most of those of a short program and none of its author's business.
//!
//! They stay in every count. A member or a type that has most of its accesses from the linker is ranked last.

use crate::words::total;
use crate::{Measured, Stack, coverage};
use memops_profile::{Counts, Profile, StackId};

pub fn is_in_linker(profile: &Profile, code: Option<StackId>) -> bool {
    let module = Stack::new(profile, code).frames().next().and_then(|frame| frame.module());
    module.is_some_and(|module| module.starts_with("ld-linux") || module.starts_with("ld-2."))
}

/// How many accesses, or samples, are the linker's.
pub fn heat(profile: &Profile) -> u64 {
    let (measured, accesses) = (Measured::of(profile), coverage::accesses(profile));
    total(accesses.filter(|access| is_in_linker(profile, access.code)).map(|access| measured.heat(access.counts)))
}

/// Whether the linker made most of the accesses `all`, given those of them that have `code`.
pub fn dominates(profile: &Profile, all: Counts, code: &[(StackId, Counts)]) -> bool {
    let measured = Measured::of(profile);
    let own = code.iter().filter(|(stack, _)| is_in_linker(profile, Some(*stack)));
    total(own.map(|(_, counts)| measured.heat(*counts))) > measured.heat(all) / 2
}
