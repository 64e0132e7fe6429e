//! The search on this machine for the very file that a process mapped.

use super::VDSO;
use crate::binary::Binary;
use crate::perf::Mapping;
use crate::procfs;
use object::Architecture;
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What is known of the machine and the time at which a perf.data file was made.
#[derive(Default)]
pub struct Recorded {
    pub build_ids: FxHashMap<PathBuf, Vec<u8>>,
    pub architecture: Option<Architecture>,
    pub written: Option<SystemTime>,
    /// Folders that may hold copies of the binaries.
    pub folders: Vec<PathBuf>,
}

pub struct Found {
    pub binary: Binary,
    pub(super) contents: PathBuf,
    /// Keeps `contents` valid.
    pub(super) held: Option<File>,
}

impl Found {
    pub fn at(path: &Path) -> Option<Self> {
        Self::open(path).map(|(binary, _)| Self { binary, contents: path.into(), held: None })
    }

    fn held(binary: Binary, file: File) -> Self {
        Self { binary, contents: format!("/proc/self/fd/{}", file.as_raw_fd()).into(), held: Some(file) }
    }

    fn open(path: &Path) -> Option<(Binary, File)> {
        // Opening a device or a pipe could block, or do something.
        let file = path.is_file().then(|| File::open(path).ok())??;
        Some((Binary::read(&file)?, file))
    }
}

pub(super) fn find_live(mapping: &Mapping, path: &Path) -> Option<Found> {
    if path == Path::new(VDSO) {
        // A 32-bit process has another, below 4 GiB.
        return own_vdso().filter(|_| mapping.start > u32::MAX.into());
    }
    let process = PathBuf::from(format!("/proc/{}", mapping.pid));
    let candidates = if path == mapping.path {
        vec![process.join("root").join(path.strip_prefix("/").ok()?), path.into()]
    } else {
        let range = format!("map_files/{:x}-{:x}", mapping.start, mapping.start.wrapping_add(mapping.length));
        let links = [process.join(range), process.join("exe")].into_iter();
        links.filter(|link| fs::read_link(link).is_ok_and(|target| target == mapping.path)).collect()
    };
    let mut opened = candidates.iter().filter_map(|candidate| Found::open(candidate));
    let found =
        opened.find(|(binary, _)| mapping.build_id.is_empty() || same_build(&mapping.build_id, &binary.build_id));
    found.map(|(binary, file)| Found::held(binary, file))
}

/// The kernel gives every 64-bit process the same vDSO, and no file of it.
fn own_vdso() -> Option<Found> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let vdso = procfs::parse_maps(0, &maps).find(|mapping| mapping.path == Path::new(VDSO))?;
    let mut bytes = vec![0; vdso.length as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, vdso.start).ok()?;
    let mut file = tempfile::tempfile().ok()?;
    file.write_all(&bytes).ok()?;
    Some(Found::held(Binary::read(&file)?, file))
}

impl Recorded {
    pub(super) fn find(&self, path: &Path, build_id: &[u8]) -> Option<Found> {
        let in_folders = self.folders.iter().flat_map(|folder| {
            [path.strip_prefix("/").ok(), path.file_name().map(Path::new)]
                .into_iter()
                .flatten()
                .map(|part| folder.join(part))
        });
        let by_id = ["elf", "vdso"].map(|name| perf_cache(build_id, name)).into_iter().flatten();
        let linked =
            self.folders.iter().map(PathBuf::as_path).chain([Path::new("/usr/lib"), Path::new("/usr/lib/debug")]);
        let own = path.is_absolute().then(|| path.to_owned());
        // With no build id to go by, a file that is newer than the recording cannot be the one that ran.
        let own = own.filter(|path| !build_id.is_empty() || !self.is_older_than(path));
        let candidates =
            in_folders.chain(own).chain(by_id).chain(linked.filter_map(|folder| by_build_id(folder, build_id)));
        let vdso = std::iter::once_with(|| (path == Path::new(VDSO) && !build_id.is_empty()).then(own_vdso)?);
        candidates.map(|candidate| Found::at(&candidate)).chain(vdso).flatten().find(|found| {
            let binary = &found.binary;
            // A 64-bit kernel also runs 32-bit programs.
            let runs = self.architecture.is_none_or(|machine| {
                machine == binary.architecture
                    || (machine, binary.architecture) == (Architecture::X86_64, Architecture::I386)
            });
            binary.has_code() && if build_id.is_empty() { runs } else { same_build(build_id, &binary.build_id) }
        })
    }

    fn is_older_than(&self, path: &Path) -> bool {
        let modified = fs::metadata(path).and_then(|metadata| metadata.modified());
        self.written.zip(modified.ok()).is_some_and(|(written, modified)| written < modified)
    }
}

/// perf keeps at most 20 bytes of a build id, and before 5.11 padded a shorter one with zeros.
pub fn same_build(recorded: &[u8], actual: &[u8]) -> bool {
    let actual = &actual[..actual.len().min(20)];
    !actual.is_empty() && recorded.strip_prefix(actual).is_some_and(|padding| padding.iter().all(|&byte| byte == 0))
}

pub fn hex(build_id: &[u8]) -> String {
    build_id.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn by_build_id(folder: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_at_checked(1)?;
    Some(folder.join(".build-id").join(hex(first)).join(hex(rest)))
}

/// A file in the cache that `perf record` and `perf archive` fill.
pub fn perf_cache(build_id: &[u8], name: &str) -> Option<PathBuf> {
    let home = || std::env::home_dir().map(|home| home.join(".debug"));
    let cache = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from).or_else(home)?;
    Some(by_build_id(&cache, build_id)?.join(name))
}
