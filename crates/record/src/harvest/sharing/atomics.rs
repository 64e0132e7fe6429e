//! Which instructions are atomic. A program uses one only on data that it means threads to use at the same time.

use crate::modules::Loaded;
use crate::x86::is_locked;
use memops_wire::Site;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

pub struct Atomics<'a> {
    modules: &'a [Loaded],
    known: FxHashMap<(u32, u64), bool>,
}

impl<'a> Atomics<'a> {
    pub fn new(modules: &'a [Loaded]) -> Self {
        Self { modules, known: FxHashMap::default() }
    }

    /// False for code that is in no file.
    pub fn is_atomic(&mut self, site: &Site) -> bool {
        let decide = || first_bytes(self.modules, site).is_some_and(|code| is_locked(&code));
        *self.known.entry((site.module, site.pc)).or_insert_with(decide)
    }
}

fn first_bytes(modules: &[Loaded], site: &Site) -> Option<[u8; 4]> {
    let Loaded { binary, bias, .. } = modules.get((site.module as usize).checked_sub(1)?)?;
    let address = site.pc.wrapping_sub(*bias);
    let load = binary.elf.loads.iter().find(|load| load.addresses.contains(&address))?;
    let file = File::open(binary.module.contents.as_ref().unwrap_or(&binary.module.path)).ok()?;
    let mut code = [0; 4];
    file.read_exact_at(&mut code, load.file.start.checked_add(address - load.addresses.start)?).ok()?;
    Some(code)
}
