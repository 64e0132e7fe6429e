//! Where debug info is looked for.

use crate::elf::Elf;
use crate::shared::Warnings;
use crate::{Error, debuginfod};
use gimli::Reader;
use object::Object;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The places to look for a module's debug info, beyond the file itself and its own folder.
#[derive(Clone, Debug, Default)]
pub struct Finder {
    /// Searched in order, by build id, by debug link and by file name.
    pub debug_dirs: Vec<PathBuf>,
    /// Base URLs of debuginfod servers.
    pub debuginfod_urls: Vec<String>,
    /// Where downloads are kept.
    pub debuginfod_cache: Option<PathBuf>,
    /// Where work on large debug files is kept for later runs.
    pub store: Option<PathBuf>,
}

impl Finder {
    /// Looks in `debug_dirs`, then in the system's folder, then on the servers that `DEBUGINFOD_URLS` lists.
    pub fn from_env(mut debug_dirs: Vec<PathBuf>) -> Self {
        let urls = std::env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        debug_dirs.push(path("MEMOPS_SYSTEM_DEBUG_DIR").unwrap_or(SYSTEM_DIR.into()));
        let user_cache =
            || path("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(|| Some(path("HOME")?.join(".cache")));
        Self {
            debug_dirs,
            debuginfod_urls: urls.split_whitespace().map(str::to_owned).collect(),
            debuginfod_cache: path("DEBUGINFOD_CACHE_PATH").or_else(|| Some(user_cache()?.join("debuginfod_client"))),
            store: user_cache().map(|cache| cache.join("memops/debuginfo")),
        }
    }

    /// The separate debug file of `module`.
    pub(crate) fn debug_file(&self, module: &Elf, warnings: &Warnings) -> Option<Elf> {
        let link = module.parsed.gnu_debuglink().ok().flatten();
        let build_id = module.build_id();
        let belongs = |file: &Elf| match link {
            _ if !build_id.is_empty() => file.build_id() == build_id,
            Some((_, checksum)) => crc32fast::hash(file.bytes) == checksum,
            None => false,
        };
        let path = module.path.canonicalize().unwrap_or_else(|_| module.path.clone());
        let folder = path.parent()?;
        let mut names = vec![with_suffix(Path::new(path.file_name()?), ".debug")];
        names.splice(..0, link.map(|(name, _)| as_path(name).into()));
        let mut candidates = self.by_build_id(build_id);
        for name in &names {
            candidates.extend([folder.join(name), folder.join(".debug").join(name)]);
            for dir in &self.debug_dirs {
                candidates.extend([dir.join(folder.strip_prefix("/").unwrap_or(folder)).join(name), dir.join(name)]);
            }
        }
        candidates.extend(self.debug_dirs.iter().filter_map(|dir| Some(dir.join(path.file_name()?))));
        self.first_match(candidates, build_id, &path, belongs, warnings)
    }

    /// The file into which dwz moved the entries that `debug` shares with other modules.
    pub(crate) fn supplement(&self, debug: &Elf, warnings: &Warnings) -> Option<Elf> {
        let (name, build_id) = debug.parsed.gnu_debugaltlink().ok()?.or_else(|| supplement_note(debug))?;
        // The note of a supplement itself names no file.
        let name = as_path(Some(name).filter(|name| !name.is_empty())?);
        let mut candidates = self.by_build_id(build_id);
        // A relative name counts from the real file, not from a link to it in `.build-id`.
        candidates.extend(debug.path.canonicalize().ok().and_then(|path| Some(path.parent()?.join(name))));
        for dir in &self.debug_dirs {
            candidates.extend(name.strip_prefix(SYSTEM_DIR).map(|rest| dir.join(rest)));
            candidates.extend(name.file_name().map(|file| dir.join(file)));
        }
        let belongs = |file: &Elf| supplement_note(file).map_or(file.build_id(), |note| note.1) == build_id;
        let found = self.first_match(candidates, build_id, &debug.path, belongs, warnings);
        if found.is_none() {
            warnings.add(format!(
                "{} keeps some of its types in {}, which was not found; name its folder with --debug-dir",
                debug.path.display(),
                name.display()
            ));
        }
        found
    }

    /// Where the package of split units of the module at `path` may be.
    pub(crate) fn packages(&self, path: &Path) -> Vec<PathBuf> {
        let beside = with_suffix(path, ".dwp");
        let elsewhere = self.debug_dirs.iter().filter_map(|dir| Some(dir.join(beside.file_name()?)));
        std::iter::once(beside.clone()).chain(elsewhere).collect()
    }

    /// Where the split unit `name`, compiled in `build_dir` for the module at `path`, may be.
    pub(crate) fn split_files(&self, path: &Path, build_dir: &Path, name: &Path) -> Vec<PathBuf> {
        let mut candidates = vec![build_dir.join(name)];
        for dir in path.parent().into_iter().chain(self.debug_dirs.iter().map(PathBuf::as_path)) {
            candidates.push(dir.join(name));
            candidates.extend(name.file_name().map(|file| dir.join(file)));
        }
        candidates
    }

    fn by_build_id(&self, build_id: &[u8]) -> Vec<PathBuf> {
        let Some((first, rest)) = build_id.split_first() else { return Vec::new() };
        self.debug_dirs.iter().map(|dir| dir.join(format!(".build-id/{first:02x}/{}.debug", hex(rest)))).collect()
    }

    fn first_match(
        &self,
        candidates: Vec<PathBuf>,
        build_id: &[u8],
        owner: &Path,
        belongs: impl Fn(&Elf) -> bool,
        warnings: &Warnings,
    ) -> Option<Elf> {
        let accept = |contents: &Path, name: &Path| {
            let refuse = |reason: String| warnings.add(format!("{} is ignored: {reason}", name.display()));
            // A supplement may hold nothing but strings.
            let has_debug_info = |file: &Elf| file.has_dwarf() || file.parsed.section_by_name(".debug_str").is_some();
            match Elf::open(contents) {
                Ok(file) if !has_debug_info(&file) => {}
                Ok(file) if belongs(&file) => return Some(file.moved_to(name.into())),
                Ok(_) => refuse(format!(
                    "its build id or checksum does not match {}; use the debug file of the same build",
                    owner.display()
                )),
                // With an empty file, gdb and perf remember that no server had one.
                Err(_) if !contents.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) => {}
                Err(Error::Unreadable { cause, .. }) => refuse(cause.to_string()),
                Err(Error::Unsupported { .. }) => refuse("it is damaged, or not an x86-64 ELF file".into()),
            }
            None
        };
        let local = candidates.iter().find_map(|path| accept(path, path));
        local.or_else(|| debuginfod::fetch(self, &hex(build_id), accept, warnings))
    }

    /// What is wrong with the places themselves.
    pub fn warnings(&self) -> Vec<String> {
        let missing = self.debug_dirs.iter().filter(|dir| *dir != Path::new(SYSTEM_DIR) && !dir.is_dir());
        missing.map(|dir| format!("--debug-dir {} is not a folder", dir.display())).collect()
    }
}

/// The file name and the checksum in `.debug_sup`, which is DWARF 5's form of `.gnu_debugaltlink`.
fn supplement_note(file: &Elf) -> Option<(&'static [u8], &'static [u8])> {
    let mut note = gimli::EndianSlice::new(file.debug_section(".debug_sup", None)?, gimli::LittleEndian);
    // The version, and whether the file is the supplement.
    note.skip(3).ok()?;
    let (name, length) = (note.read_null_terminated_slice().ok()?, note.read_uleb128().ok()?);
    Some((name.slice(), note.slice().get(..length as usize)?))
}

const SYSTEM_DIR: &str = "/usr/lib/debug";

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
