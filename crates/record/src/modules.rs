//! The ELF files that processes have loaded.

use crate::elf::Elf;
use crate::hooks::Rules;
use crate::procfs::{self, Mapping};
use crate::session::Session;
use memops_observed::Module;
use memops_wire::{self as wire, PAGE};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use zerocopy::IntoBytes;

/// Device, inode, size and time of change: a file that is rewritten in place is another file.
type FileId = (u64, u64, u64, i64, i64);

/// Each file is read once, however many processes load it.
#[derive(Default)]
pub struct Files(Mutex<FxHashMap<FileId, Arc<Reading>>>);

type Reading = OnceLock<Option<Arc<Binary>>>;

pub struct Binary {
    pub module: Module,
    pub elf: Elf,
    /// Keeps `module.contents` valid.
    _file: File,
}

/// A binary in one process.
#[derive(Clone)]
pub struct Loaded {
    pub binary: Arc<Binary>,
    /// What the process adds to the file's addresses.
    pub bias: u64,
}

/// Opens a mapping's file, even if it has lost its name.
fn open(tid: u32, mapping: &Mapping) -> Option<File> {
    let mut named = std::ffi::OsString::from(format!("/proc/{tid}/root"));
    named.push(&mapping.path);
    let descriptors = fs::read_dir(format!("/proc/{tid}/fd")).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_mapped = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.ino() == mapping.inode);
    let mut candidates = [PathBuf::from(&named), format!("/proc/{tid}/exe").into()].into_iter().chain(descriptors);
    // Some file systems give a mapping another inode number than they give the file.
    File::open(candidates.find(is_mapped).unwrap_or(named.into())).ok()
}

fn read(session: &Session, file: File, path: PathBuf) -> Option<Arc<Binary>> {
    let name = path.file_name()?.to_string_lossy();
    let elf = Elf::parse(
        &memops_sys::file::map(&file).ok()?,
        &Rules { module: &name, allocators: &session.options.allocators },
    )?;
    let contents = Some(format!("/proc/self/fd/{}", file.as_raw_fd()).into());
    let module = Module { path, build_id: elf.build_id.clone(), contents };
    session.sink.loaded(&module);
    Some(Arc::new(Binary { module, elf, _file: file }))
}

impl Loaded {
    /// The binary whose code a thread has at an address.
    pub fn at(session: &Session, tid: u32, address: u64) -> Option<Self> {
        let mapping =
            procfs::mappings(tid).ok()?.into_iter().find(|mapping| (mapping.start..mapping.end).contains(&address))?;
        let file = open(tid, &mapping)?;
        let id =
            file.metadata().map(|file| (file.dev(), file.ino(), file.size(), file.mtime(), file.mtime_nsec())).ok()?;
        let entry = session.files.0.lock().unwrap_or_else(PoisonError::into_inner).entry(id).or_default().clone();
        let binary = entry.get_or_init(|| read(session, file, mapping.path)).clone()?;
        let offset = mapping.offset + (address - mapping.start);
        let load = binary.elf.loads.iter().find(|load| load.executable && load.file.contains(&offset))?;
        let bias = address.wrapping_sub(load.addresses.start + (offset - load.file.start));
        Some(Self { binary, bias })
    }

    /// Where some of the file's addresses are in the process.
    pub fn moved(&self, addresses: &Range<u64>) -> Range<u64> {
        addresses.start.wrapping_add(self.bias)..addresses.end.wrapping_add(self.bias)
    }

    /// A [`wire::Module`] and what follows it.
    pub fn payload(&self) -> Vec<u8> {
        let (elf, moved) = (&self.binary.elf, |address: u64| address.wrapping_add(self.bias));
        let hooks: Vec<_> = elf.hooks.iter().map(|hook| wire::Hook { address: moved(hook.address), ..*hook }).collect();
        let data: Vec<_> = elf
            .data
            .iter()
            .map(|data| wire::Data { start: moved(data.start), end: moved(data.end), ..*data })
            .collect();
        let module = wire::Module {
            start: moved(elf.loads.iter().map(|load| load.addresses.start).min().unwrap_or(0) / PAGE * PAGE),
            end: moved(elf.loads.iter().map(|load| load.addresses.end).max().unwrap_or(0).next_multiple_of(PAGE)),
            eh_frame: [moved(elf.eh_frame[0]), elf.eh_frame[1]],
            eh_frame_hdr: [moved(elf.eh_frame_hdr[0]), elf.eh_frame_hdr[1]],
            linker_tables: elf.linker_tables.map(|[start, size]| [moved(start), size]),
            hooks: hooks.len() as u32,
            data: data.len() as u32,
            is_libc: elf.is_libc.into(),
        };
        let mut payload = [module.as_bytes(), hooks.as_bytes(), data.as_bytes()].concat();
        payload.truncate(wire::PAYLOAD_BYTES);
        payload
    }
}
