//! Layouts straight from a binary, with no recording.

use crate::modules::Modules;
use crate::tables::Tables;
use crate::{Options, lock};
use memops_debuginfo::Finder;
use memops_observed::Module;
use memops_profile::{Profile, TypeId};
use std::path::Path;
use std::sync::Mutex;

pub struct Layouts {
    /// Holds the types that were found and those inside them, and no process.
    pub profile: Profile,
    /// One for each distinct layout of the name.
    pub found: Vec<TypeId>,
}

#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error("{0}")]
    Unreadable(String),
    /// `warnings` tells of debug files that were refused.
    #[error(
        "{binary} has no debug info\n{}rebuild it with -g, install its debug package, pass --debug-dir, or set DEBUGINFOD_URLS",
        warnings.iter().map(|warning| format!("{warning}\n")).collect::<String>()
    )]
    NoDebugInfo { binary: String, warnings: Vec<String> },
    /// `known` holds every name that the binary has, from which to suggest near matches.
    #[error("no type named `{name}` in {binary}")]
    NoSuchType { binary: String, name: String, known: Vec<String>, warnings: Vec<String> },
}

/// The records of a binary that go by a qualified name, a typedef or an unqualified name.
pub fn layout(binary: &Path, type_name: &str, options: Options) -> Result<Layouts, LayoutError> {
    let modules = Modules::new(Finder::from_env(options.debug_dirs));
    let (module, _) = modules.open(&Module { path: binary.to_owned(), build_id: Vec::new(), contents: None });
    let debug = module.debug().ok_or_else(|| LayoutError::Unreadable(module.error().unwrap_or_default().to_owned()))?;
    let binary = module.path.to_string();
    let warnings = || [modules.finder.warnings(), debug.warnings()].concat();
    if !debug.has_debug_info() {
        return Err(LayoutError::NoDebugInfo { binary, warnings: warnings() });
    }
    let name = ["struct ", "class ", "union ", "enum "]
        .iter()
        .fold(type_name.trim(), |name, keyword| name.trim_start_matches(keyword));
    let mut tables = Tables::default();
    let mut found: Vec<_> = debug.find_types(name).into_iter().map(|id| tables.ty(module.ty(debug, id))).collect();
    found.sort_unstable();
    found.dedup();
    if found.is_empty() {
        return Err(LayoutError::NoSuchType {
            binary,
            name: name.to_owned(),
            known: debug.type_names(),
            warnings: warnings(),
        });
    }
    let tables = Mutex::new(tables);
    module.add_aliases(&tables);
    let mut profile = std::mem::take(&mut lock(&tables).profile);
    profile.run.complete = true;
    profile.run.warnings = warnings();
    Ok(Layouts { profile, found })
}
