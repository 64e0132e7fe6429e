//! The sampled kernel: its vmlinux, its symbol list, and where address randomisation put it.

use crate::Error;
use crate::images::{Found, ImageId, Images, hex, perf_cache, same_build};
use crate::procfs::setting;
use crate::symbols::{Symbols, kernel_symbols};
use object::NativeEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;
use std::fs;
use std::path::{Path, PathBuf};

/// perf's name for the kernel, which it follows with the symbol whose address it gives.
pub const PERF_NAME: &str = "[kernel.kallsyms]";
const KALLSYMS: &str = "/proc/kallsyms";

pub struct Kernel {
    /// Stands for all kernel code that no vmlinux covers.
    pub unknown: ImageId,
    vmlinux: Option<ImageId>,
    build_id: Vec<u8>,
    /// A symbol, and its address in the sampled kernel.
    anchor: Option<(String, u64)>,
    /// The sampled kernel's addresses less those of `vmlinux`.
    slide: Option<u64>,
}

impl Kernel {
    pub fn new(vmlinux: Option<&Path>, images: &mut Images) -> Result<Self, Error> {
        let open = |path: &Path| {
            let path = fs::canonicalize(path).map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
            let found = Found::at(&path).filter(|found| found.binary.symbol("_stext").is_some());
            let found = found.ok_or_else(|| Error::NotVmlinux(path.clone()))?;
            Ok(images.add(&path, Some(found)))
        };
        let vmlinux = vmlinux.map(open).transpose()?;
        let unknown = images.add(Path::new("[kernel]"), None);
        Ok(Self { unknown, vmlinux, build_id: Vec::new(), anchor: None, slide: None })
    }

    pub fn running(vmlinux: Option<&Path>, images: &mut Images) -> Result<Self, Error> {
        let mut kernel = Self::new(vmlinux, images)?;
        let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        kernel.identify(&running_build_id().unwrap_or_default(), release.trim(), images)?;
        let list = fs::read_to_string(KALLSYMS).map_err(|cause| Error::Unreadable { path: KALLSYMS.into(), cause })?;
        match address_in(&list, "_stext") {
            Some(address) => kernel.anchor("_stext", address, images),
            None => {
                let name = "kernel.kptr_restrict";
                let value = setting(name).unwrap_or(1);
                return Err(Error::Setting { what: "the kernel hides its addresses", name, value, needed: 0 });
            }
        }
        Ok(kernel)
    }

    /// Refuses a vmlinux of another build, or looks for one if none was given.
    pub fn identify(&mut self, build_id: &[u8], release: &str, images: &mut Images) -> Result<(), Error> {
        if build_id.is_empty() || !self.build_id.is_empty() {
            return Ok(());
        }
        self.build_id = build_id.into();
        if let Some(module) = self.vmlinux.map(|vmlinux| images.module(vmlinux)) {
            return match same_build(build_id, &module.build_id) {
                true => Ok(()),
                false => {
                    Err(Error::WrongVmlinux { path: module.path, found: hex(&module.build_id), wanted: hex(build_id) })
                }
            };
        }
        let usual = [
            format!("/usr/lib/debug/boot/vmlinux-{release}"),
            format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
            format!("/lib/modules/{release}/build/vmlinux"),
            format!("/boot/vmlinux-{release}"),
        ];
        self.vmlinux = usual.into_iter().map(PathBuf::from).chain(perf_cache(build_id, "elf")).find_map(|path| {
            let found = Found::at(&path).filter(|found| same_build(build_id, &found.binary.build_id))?;
            Some(images.add(&path, Some(found)))
        });
        self.find_slide(images);
        Ok(())
    }

    /// An address of zero is one that the kernel hid.
    pub fn anchor(&mut self, symbol: &str, address: u64, images: &Images) {
        if address != 0 {
            self.anchor = Some((symbol.into(), address));
            self.find_slide(images);
        }
    }

    fn find_slide(&mut self, images: &Images) {
        let linked = |symbol| images.binary(self.vmlinux?)?.symbol(symbol);
        self.slide = self.anchor.as_ref().and_then(|(symbol, address)| Some(address.wrapping_sub(linked(symbol)?)));
    }

    /// The address in vmlinux of an address in the sampled kernel.
    pub fn in_vmlinux(&self, address: u64, images: &Images) -> Option<(ImageId, u64)> {
        let (vmlinux, linked) = (self.vmlinux?, address.wrapping_sub(self.slide?));
        images.binary(vmlinux)?.segment_start(linked).map(|_| (vmlinux, linked))
    }

    /// Names for the code outside vmlinux, from the running kernel or from perf's copy of its list.
    pub fn symbols(&self, live: bool) -> Option<Symbols> {
        let running = live || running_build_id().is_some_and(|id| same_build(&self.build_id, &id));
        let list =
            fs::read_to_string(if running { KALLSYMS.into() } else { perf_cache(&self.build_id, "kallsyms")? }).ok()?;
        let (symbol, address) = self.anchor.as_ref()?;
        Some(Symbols::of_kernel(&list, address.wrapping_sub(address_in(&list, symbol)?)))
    }

    /// What a user with samples in the kernel should know.
    pub fn warning(&self) -> Option<&'static str> {
        match (self.vmlinux, self.slide) {
            (None, _) => Some(
                "samples in the kernel have no types, since its vmlinux was not found\n  \
                 install the kernel's debug package, or pass --vmlinux FILE",
            ),
            (_, None) => Some(
                "samples in the kernel have no names, since the recording does not say where it was loaded\n  \
                 record again after `sudo sysctl kernel.kptr_restrict=0`",
            ),
            _ if self.build_id.is_empty() => Some(
                "the recording has no build id for the kernel, so the vmlinux is used unchecked\n  \
                 `perf record --buildid-mmap` keeps build ids in every form of file",
            ),
            _ => None,
        }
    }
}

fn address_in(list: &str, name: &str) -> Option<u64> {
    kernel_symbols(list).find(|symbol| symbol.name == name).map(|symbol| symbol.address).filter(|&address| address != 0)
}

fn running_build_id() -> Option<Vec<u8>> {
    let notes = fs::read("/sys/kernel/notes").ok()?;
    let notes = NoteIterator::<FileHeader64<NativeEndian>>::new(NativeEndian, 4, &notes).ok()?;
    let mut notes = notes.map_while(Result::ok);
    let note = notes.find(|note| note.name() == ELF_NOTE_GNU && note.n_type(NativeEndian) == NT_GNU_BUILD_ID)?;
    Some(note.desc().to_vec())
}
