//! Each module's debug info, and the answers that it has given, shared by all processes of a run.

use crate::claim::Testimony;
use crate::convert::convert;
use crate::lock;
use crate::tables::Tables;
use crate::testimony::CallResult;
use crate::types::{Interner, Ty};
use memops_debuginfo as debuginfo;
use memops_debuginfo::Finder;
use memops_observed::{Module, Operand};
use memops_profile::{FrameId, StackId};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A file with no build id is told from its rebuilt self by its inode and time.
type ModuleKey = (PathBuf, Vec<u8>, Option<(u64, i64, i64)>);

pub(crate) struct Modules {
    pub finder: Finder,
    interner: Arc<Mutex<Interner>>,
    opened: Mutex<FxHashMap<ModuleKey, Arc<ModuleNames>>>,
}

pub(crate) struct ModuleNames {
    pub path: Arc<str>,
    /// The error says why the file is of no use.
    debug: Result<debuginfo::Module, String>,
    pub interner: Arc<Mutex<Interner>>,
    types: Memo<debuginfo::TypeId, Ty>,
    /// The records among those, in the order in which they were asked for.
    records: Mutex<Vec<(debuginfo::TypeId, Ty)>>,
    aliased: AtomicUsize,
    aliases: Memo<debuginfo::TypeId, Arc<[String]>>,
    pub testimonies: Memo<(u64, Operand), &'static Testimony>,
    /// Most instructions say what some other has said.
    pub distinct_testimonies: Mutex<FxHashSet<&'static Testimony>>,
    pub results: Memo<u64, CallResult>,
    /// These two go by an address, and whether a call returns to it.
    pub frames: Memo<(u64, bool), Arc<[FrameId]>>,
    pub instructions: Memo<(u64, bool), Option<StackId>>,
    /// For code with no lines, one stack that stands for all of a function.
    pub functions: Memo<Option<String>, Option<StackId>>,
}

pub(crate) struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// Computes with no lock held, so two threads may both compute; the first answer stays.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = lock(&self.0).get(&key) {
            return value.clone();
        }
        let value = compute();
        lock(&self.0).entry(key).or_insert(value).clone()
    }
}

impl Modules {
    pub fn new(finder: Finder) -> Self {
        Self { finder, interner: Arc::default(), opened: Mutex::default() }
    }

    /// The module, and whether this call opened it.
    pub fn open(&self, module: &Module) -> (Arc<ModuleNames>, bool) {
        let contents = module.contents.as_deref().unwrap_or(&module.path);
        let stamp = module.build_id.is_empty().then(|| contents.metadata().ok()).flatten();
        let key = (module.path.clone(), module.build_id.clone(), stamp.map(|m| (m.ino(), m.mtime(), m.mtime_nsec())));
        let mut opened = lock(&self.opened);
        if let Some(names) = opened.get(&key) {
            return (names.clone(), false);
        }
        let names = self.names(module, self.read(module, contents));
        opened.insert(key, names.clone());
        (names, true)
    }

    /// A module whose file the sampler could not use, and has warned of.
    pub fn missing(&self, module: &Module) -> Arc<ModuleNames> {
        self.names(module, Err(format!("{} is missing", module.path.display())))
    }

    fn names(&self, module: &Module, debug: Result<debuginfo::Module, String>) -> Arc<ModuleNames> {
        Arc::new(ModuleNames {
            path: module.path.display().to_string().into(),
            debug,
            interner: self.interner.clone(),
            types: Memo::new(),
            records: Mutex::default(),
            aliased: AtomicUsize::new(0),
            aliases: Memo::new(),
            testimonies: Memo::new(),
            distinct_testimonies: Mutex::default(),
            results: Memo::new(),
            frames: Memo::new(),
            instructions: Memo::new(),
            functions: Memo::new(),
        })
    }

    fn read(&self, module: &Module, contents: &Path) -> Result<debuginfo::Module, String> {
        let debug = debuginfo::Module::open_copy(&module.path, contents, &self.finder).map_err(|e| e.to_string())?;
        if !module.build_id.is_empty()
            && !debug.build_id().starts_with(&module.build_id)
            && !module.build_id.starts_with(debug.build_id())
        {
            return Err(format!("{} is not the file that ran: its build id differs", module.path.display()));
        }
        Ok(debug)
    }

    /// In the order of their paths.
    pub fn all(&self) -> Vec<Arc<ModuleNames>> {
        let mut all: Vec<_> = lock(&self.opened).values().cloned().collect();
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all
    }
}

impl ModuleNames {
    pub fn debug(&self) -> Option<&debuginfo::Module> {
        self.debug.as_ref().ok()
    }

    pub fn error(&self) -> Option<&str> {
        self.debug.as_ref().err().map(String::as_str)
    }

    pub fn ty(&self, debug: &debuginfo::Module, id: debuginfo::TypeId) -> Ty {
        self.types.get(id, || {
            let layout = convert(debug.ty(id), |inner| self.ty(debug, inner));
            let ty = lock(&self.interner).intern(layout);
            lock(&self.records).extend(ty.is_record().then_some((id, ty)));
            ty
        })
    }

    /// Finds the typedefs of the records that have been asked for since the last call.
    pub fn read_aliases(&self, debug: &debuginfo::Module) {
        let new = lock(&self.records)[self.aliased.load(Relaxed)..].to_vec();
        self.aliased.fetch_add(new.len(), Relaxed);
        new.into_iter().for_each(|(id, _)| _ = self.aliases(debug, id));
    }

    fn aliases(&self, debug: &debuginfo::Module, id: debuginfo::TypeId) -> Arc<[String]> {
        self.aliases.get(id, || debug.aliases(id).into())
    }

    /// Gives the records in the profile the typedefs that this module has for them.
    pub fn add_aliases(&self, tables: &Mutex<Tables>) {
        let Some(debug) = self.debug() else { return };
        let mut records = lock(&self.records).clone();
        records.retain(|&(_, ty)| lock(tables).has_type(ty));
        records.into_par_iter().with_min_len(32).for_each(|(id, ty)| {
            let aliases = self.aliases(debug, id);
            lock(tables).add_aliases(ty, &aliases);
        });
    }
}
