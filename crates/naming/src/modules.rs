//! Each module's debug info, and the answers that it has given, shared by all processes of a run.

use crate::claim::{Claim, Testimony, reconcile};
use crate::lock;
use crate::tables::Tables;
use crate::types::{Interner, Ty, convert};
use memops_debuginfo as debuginfo;
use memops_debuginfo::{Finder, Pointee};
use memops_observed::{Module, Operand};
use memops_profile::{Frame, FrameId};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// A file with no build id is told from its rebuilt self by its inode and time.
type ModuleKey = (PathBuf, Vec<u8>, Option<(u64, i64, i64)>);

pub(crate) struct Modules {
    pub finder: Finder,
    interner: Arc<Mutex<Interner>>,
    opened: Mutex<FxHashMap<ModuleKey, Arc<ModuleNames>>>,
}

pub(crate) struct ModuleNames {
    pub path: String,
    /// The error says why the file is of no use.
    debug: Result<debuginfo::Module, String>,
    interner: Arc<Mutex<Interner>>,
    types: Memo<debuginfo::TypeId, Ty>,
    testimonies: Memo<(u64, Operand), Arc<Testimony>>,
    results: Memo<u64, CallResult>,
    frames: Memo<(u64, bool), Arc<[FrameId]>>,
    /// For code with no lines, one frame that stands for all of a function.
    functions: Memo<Option<String>, FrameId>,
}

/// What a caller makes of a block that a call returned.
#[derive(Clone, Copy)]
pub(crate) struct CallResult {
    /// A type and its offset in the block.
    pub ty: Option<(Ty, u64)>,
    pub in_array: bool,
    /// The caller hands the block on to its own caller.
    pub returned: bool,
}

struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// Computes with no lock held, so two threads may both compute; the first answer stays.
    fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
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
            path: module.path.display().to_string(),
            debug,
            interner: self.interner.clone(),
            types: Memo::new(),
            testimonies: Memo::new(),
            results: Memo::new(),
            frames: Memo::new(),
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

    /// Waits until the debug info is indexed.
    pub fn prefetch(&self) {
        if let Some(debug) = self.debug() {
            debug.prefetch();
        }
    }

    pub fn ty(&self, debug: &debuginfo::Module, id: debuginfo::TypeId) -> Ty {
        self.types.get(id, || {
            let layout = convert(debug.ty(id), |inner| self.ty(debug, inner));
            lock(&self.interner).intern(layout)
        })
    }

    /// Gives the records in the profile the typedefs that this module has for them.
    pub fn add_aliases(&self, tables: &mut Tables) {
        let Some(debug) = self.debug() else { return };
        for (&id, &ty) in lock(&self.types.0).iter() {
            if ty.is_record() && tables.has_type(ty) {
                tables.add_aliases(ty, debug.aliases(id));
            }
        }
    }

    pub fn testimony(&self, address: u64, operand: Operand) -> Arc<Testimony> {
        self.testimonies.get((address, operand), || {
            Arc::new(self.debug().map_or_else(Testimony::default, |debug| self.question(debug, address, operand)))
        })
    }

    fn question(&self, debug: &debuginfo::Module, address: u64, operand: Operand) -> Testimony {
        let described = debug.describes(address.saturating_sub(is_call(operand).into()));
        let Some(asked) = asked_operand(debug, address, operand) else {
            return Testimony { described, ..Testimony::default() };
        };
        let evidence = debug.evidence(address, asked);
        let views: Vec<_> = evidence.pointees.iter().filter_map(|pointee| self.claim(debug, pointee)).collect();
        Testimony {
            scalar: views.iter().find(|view| !view.ty.is_record() && !view.is_untyped()).map(|view| view.ty),
            claims: reconcile(views),
            kind: evidence.kind,
            target: evidence.value_pointee.map(|id| self.ty(debug, id)),
            displacement: evidence.displacement.and_then(|offset| offset.try_into().ok()),
            described,
        }
    }

    fn claim(&self, debug: &debuginfo::Module, pointee: &Pointee) -> Option<Claim> {
        let offset = u64::try_from(pointee.offset).ok().filter(|_| pointee.inside)?;
        let claim = Claim {
            index: pointee.index,
            in_array: pointee.in_array,
            variable: pointee.variable.as_deref().map(Arc::from),
            ..Claim::new(self.ty(debug, pointee.ty), offset, pointee.source)
        };
        claim.folded()
    }

    pub fn call_result(&self, return_address: u64) -> CallResult {
        let Some(debug) = self.debug() else { return CallResult { ty: None, in_array: false, returned: false } };
        self.results.get(return_address, || {
            let pointees = debug.call_result(return_address);
            let best = pointees.iter().filter(|pointee| pointee.offset <= 0).min_by_key(|pointee| {
                // The block may well be seen as bytes too.
                !self.ty(debug, pointee.ty).element().is_record()
            });
            CallResult {
                ty: best.map(|pointee| (self.ty(debug, pointee.ty).element(), pointee.offset.unsigned_abs())),
                in_array: best.is_some_and(|pointee| pointee.in_array),
                returned: debug.returns_call_result(return_address),
            }
        })
    }

    /// The frames at an address, innermost first. There is always one.
    pub fn frames(&self, address: u64, is_return: bool, tables: &Mutex<Tables>) -> Arc<[FrameId]> {
        self.frames.get((address, is_return), || {
            let asked = address.saturating_sub(is_return.into());
            let mut found = self.debug().map(|debug| debug.frames(asked)).unwrap_or_default();
            if found.is_empty() {
                found.push(debuginfo::Frame::default());
            }
            let mut tables = lock(tables);
            let frames = found.into_iter().map(|debuginfo::Frame { function, file, line }| {
                tables.frame(Frame { function, file, line, module: Some(self.path.clone()), address })
            });
            frames.collect()
        })
    }

    /// The frame that stands for every instruction of a function with no lines.
    pub fn function_frame(&self, function: Option<String>, frame: FrameId) -> FrameId {
        self.functions.get(function, || frame)
    }
}

/// Whether a site's address is a return address.
pub(crate) fn is_call(operand: Operand) -> bool {
    matches!(operand, Operand::CallArgument(_) | Operand::SystemCall)
}

/// After a tail call, the call before the return address is one of another function, whose arguments say nothing.
fn asked_operand(debug: &debuginfo::Module, address: u64, operand: Operand) -> Option<debuginfo::Operand> {
    const BUFFER_IS_SECOND: [&str; 10] =
        ["read", "write", "pread", "pwrite", "pread64", "pwrite64", "recv", "send", "recvfrom", "sendto"];
    match operand {
        Operand::Memory => Some(debuginfo::Operand::Memory),
        Operand::StringSource => Some(debuginfo::Operand::StringSource),
        Operand::StringDestination => Some(debuginfo::Operand::StringDestination),
        Operand::CallArgument(index) => {
            is_string_function(&debug.callee(address)?).then_some(debuginfo::Operand::CallArgument(index))
        }
        Operand::SystemCall => {
            BUFFER_IS_SECOND.contains(&debug.callee(address)?.as_str()).then_some(debuginfo::Operand::CallArgument(1))
        }
    }
}

fn is_string_function(name: &str) -> bool {
    const NAMES: &str = "memcpy memmove mempcpy memccpy memset memcmp memcmpeq memchr memrchr rawmemchr memmem bcmp bcopy \
        bzero explicit_bzero strlen strnlen strcpy strncpy stpcpy stpncpy strcat strncat strcmp strncmp strcasecmp \
        strncasecmp strchr strchrnul strrchr strstr strspn strcspn strpbrk wmemcpy wmemmove wmemset wmemcmp wmemchr \
        wcslen wcsnlen wcscpy wcscmp wcsncmp wcschr wcsrchr";
    let name = name.trim_start_matches('_').trim_end_matches("_chk");
    NAMES.split(' ').any(|known| known == name)
}
