//! What perf adds to the kernel's records: the machine, the events' names and the build ids.

use super::Importer;
use crate::perf::{Context, Cursor, Header, Layout, Mapping};
use crate::{Error, kernel};
use object::Architecture;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const BUILD_ID: u64 = 2;
const OS_RELEASE: u64 = 4;
const ARCH: u64 = 6;
const COMMAND_LINE: u64 = 11;
const EVENT_DESC: u64 = 12;
/// `PERF_RECORD_MISC_BUILD_ID_SIZE`: the byte after the 20 of the id is its length.
const HAS_SIZE: u32 = 1 << 15;
const UPDATE_NAME: u64 = 2;

impl Importer<'_> {
    pub(super) fn feature(&mut self, feature: u64, mut contents: Cursor) -> Result<(), Error> {
        match feature {
            BUILD_ID => {
                while let Some((header, body)) = Header::split(&mut contents) {
                    self.build_id(header, body)?;
                }
            }
            OS_RELEASE => self.release = contents.string().unwrap_or_default(),
            ARCH => {
                if let Some(recorded) = &mut self.converter.images.recorded {
                    recorded.architecture = contents.string().map(|name| architecture(&name));
                }
            }
            COMMAND_LINE => self.command = (0..contents.u32().unwrap_or(0)).map_while(|_| contents.string()).collect(),
            EVENT_DESC => self.damaged_records += u64::from(self.event_names(contents).is_none()),
            _ => {}
        }
        Ok(())
    }

    fn event_names(&mut self, mut contents: Cursor) -> Option<()> {
        let (events, attr_size) = (contents.u32()?, contents.u32()?);
        for index in 0..events as usize {
            contents.bytes(attr_size.into())?;
            let (id_count, name) = (contents.u32()?, contents.string()?);
            contents.skip_words(id_count.into())?;
            if let Some(layout) = self.layouts.events.get_mut(index) {
                layout.name = name;
            }
        }
        Some(())
    }

    /// In the pipe form, an event and its ids come as a record.
    pub(super) fn event(&mut self, mut body: Cursor) -> Option<()> {
        let size = Cursor::new(body.rest.get(4..)?, body.endian).u32()?;
        let event = self.layouts.add(Layout::parse(Cursor::new(body.bytes(size.into())?, body.endian))?);
        std::iter::from_fn(|| body.u64()).for_each(|id| self.layouts.identify(id, event));
        Some(())
    }

    pub(super) fn event_update(&mut self, mut body: Cursor) {
        if let (Some(UPDATE_NAME), Some(id)) = (body.u64(), body.u64()) {
            self.layouts.rename(id, body.text());
        }
    }

    pub(super) fn build_id(&mut self, header: Header, mut body: Cursor) -> Result<(), Error> {
        let (Some(_pid), Some(id)) = (body.u32(), body.bytes(24)) else { return Ok(()) };
        let id = &id[..if header.flag(HAS_SIZE) { usize::from(id[20]).min(20) } else { 20 }];
        let name = body.terminated();
        let is_module = name.windows(3).any(|part| part == b".ko")
            || (name.starts_with(b"[") && name != kernel::PERF_NAME.as_bytes());
        match (Context::of(header.misc), &mut self.converter.images.recorded) {
            // With `perf record --vmlinux`, the kernel goes by that path.
            (Context::Kernel, _) if !is_module && !name.starts_with(b"bpf_") => self.identify_kernel(id)?,
            (Context::User, Some(recorded)) => _ = recorded.build_ids.insert(OsStr::from_bytes(name).into(), id.into()),
            _ => {}
        }
        Ok(())
    }

    /// The offset of the kernel's own mapping is the address of the symbol that ends its name.
    pub(super) fn kernel_mapping(&mut self, mapping: &Mapping) -> Result<(), Error> {
        let Some(symbol) = mapping.path.to_str().and_then(|name| name.strip_prefix(kernel::PERF_NAME)) else {
            return Ok(());
        };
        self.converter.kernel.anchor(symbol, mapping.file_offset, &self.converter.images);
        self.identify_kernel(&mapping.build_id)
    }

    fn identify_kernel(&mut self, build_id: &[u8]) -> Result<(), Error> {
        self.converter.kernel.identify(build_id, &self.release, &mut self.converter.images)
    }
}

/// From `uname -m`.
fn architecture(machine: &str) -> Architecture {
    match machine {
        "x86_64" => Architecture::X86_64,
        "i386" | "i486" | "i586" | "i686" => Architecture::I386,
        "aarch64" | "arm64" => Architecture::Aarch64,
        "ppc64" | "ppc64le" => Architecture::PowerPc64,
        "riscv64" => Architecture::Riscv64,
        "s390x" => Architecture::S390x,
        "loongarch64" => Architecture::LoongArch64,
        _ if machine.starts_with("arm") => Architecture::Arm,
        _ => Architecture::Unknown,
    }
}
