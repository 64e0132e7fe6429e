//! The type around what an argument points to, when every call of the function shows the same one.
//!
//! This names a cast of a `void *`, and credits an access through a member's address to the object that holds it.

use crate::Module;
use crate::flow::Passed;

/// The callers of a function with more calls than this are not analysed. They seldom agree.
const MOST_CALLS: usize = 16;
/// Through how many functions an argument is followed back.
pub(crate) const DEPTH: u8 = 3;

impl Module {
    /// What all calls of the function at `function` pass, if that says more than the parameter's own type.
    pub(crate) fn passed(&self, function: u64, argument: usize, depth: u8) -> Passed {
        let Some(depth) = depth.checked_sub(1) else { return Passed::UNKNOWN };
        let find = || self.meet_calls(function, argument, depth).unwrap_or(Passed::UNKNOWN);
        self.arguments.get_or((function, argument, depth), find)
    }

    fn meet_calls(&self, function: u64, argument: usize, depth: u8) -> Option<Passed> {
        let (image, types) = (&self.image, self.image.types()?);
        let mut calls = image.references().calls(image, function).filter(|calls| calls.len() <= MOST_CALLS)?;
        let declared = self.signatures.defined(types, function)?.arguments[argument].map(|referent| referent.ty);
        // One call mostly settles it, so those come first that cost no analysis.
        calls.sort_by_cached_key(|&end| !self.is_analysed(end - 1));
        let passed_by = |end: u64| {
            let passed = self.analysed(end - 1, |caller| {
                caller.passed(image, end, function, argument, &|own| self.passed(caller.start, own, depth))
            })?;
            (!passed.adds_nothing(types, declared)).then_some((end, passed))
        };
        let mut all: Vec<_> = calls.into_iter().map(passed_by).collect::<Option<_>>()?;
        all.sort_unstable_by_key(|&(end, _)| end);
        all.into_iter().map(|(_, passed)| passed).reduce(|one, other| one.meet(other, types))
    }
}
