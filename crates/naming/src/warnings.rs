//! Tells the user why names are missing, and how to get them.

use crate::modules::ModuleNames;
use crate::object::weight;
use memops_profile::{Profile, Subject, UnknownReason};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Below this share of the accesses, missing debug info is not worth a warning.
const NOTABLE_PERCENT: u128 = 10;

/// In a run this short, the dynamic loader and the C library make most of the accesses whatever the program does.
const FEW_ACCESSES: u64 = 200_000;

const WAY_OUT: &str = "rebuild it with -g, install its debug package, pass --debug-dir, or set DEBUGINFOD_URLS";

pub(crate) fn warnings(profile: &Profile, modules: &[Arc<ModuleNames>]) -> Vec<String> {
    let (total, nameless) = nameless_accesses(profile);
    let is_sampled = profile.run.mode == memops_profile::Mode::Sample;
    let unit = if is_sampled { "samples on memory" } else { "accesses" };
    let mut warnings = Vec::new();
    for module in modules {
        let path = &module.path;
        let count = nameless.get(&**path).copied().unwrap_or(0);
        let percent = (u128::from(count) * 100).checked_div(total.into()).unwrap_or(0);
        let is_notable = percent >= NOTABLE_PERCENT && (count >= FEW_ACCESSES || is_sampled);
        let has_none = || module.debug().is_none_or(|debug| !debug.has_debug_info());
        match module.error() {
            // The kernel's own mappings, such as `[vdso]`, are no files.
            Some(_) if path.starts_with('[') => {}
            Some(error) => warnings.push(format!("{error}\nits code and data are shown by address")),
            None if is_notable => {
                let what = if has_none() { "which has no" } else { "in code that has no" };
                warnings.push(format!("{percent}% of {unit} are in {path}, {what} debug info\n{WAY_OUT}"));
            }
            None => {}
        }
        warnings.extend(module.debug().map(|debug| debug.warnings()).unwrap_or_default());
    }
    let has_debug_info = |module: &Arc<ModuleNames>| module.debug().is_some_and(|debug| debug.has_debug_info());
    if warnings.is_empty() && profile.types.is_empty() && !modules.is_empty() && !modules.iter().any(has_debug_info) {
        warnings.push(format!("the program has no debug info, so its memory has no type names\n{WAY_OUT}"));
    }
    warnings
}

/// All accesses, and by module those that have no name for want of debug info.
fn nameless_accesses(profile: &Profile) -> (u64, FxHashMap<&str, u64>) {
    let (mut total, mut by_module) = (0u64, FxHashMap::default());
    for access in profile.processes.iter().flat_map(|process| &process.accesses) {
        total = total.saturating_add(weight(&access.counts));
        if access.subject == Subject::Unknown(UnknownReason::NoDebugInfo)
            && let Some(module) = profile.frames_of(access.code).next().and_then(|frame| frame.module.as_deref())
        {
            *by_module.entry(module).or_default() += weight(&access.counts);
        }
    }
    (total, by_module)
}
