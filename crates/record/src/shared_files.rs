//! Where the locks lie that processes share.

use crate::procfs::{self, Mapping};
use std::os::unix::fs::DirEntryExt;
use std::path::PathBuf;

/// Past this many, a lock in a shared file goes by its address.
const MOST_SHARED_FILES: usize = 1000;

/// The shared files in which one process has used a lock.
#[derive(Default)]
pub struct SharedFiles(Vec<Mapping>);

impl SharedFiles {
    pub fn note(&mut self, tid: u32, address: u64) {
        if self.0.len() < MOST_SHARED_FILES && self.at(address).is_none() {
            let mut mappings = procfs::mappings(tid).into_iter().flatten();
            let found = mappings.find(|mapping| (mapping.start..mapping.end).contains(&address));
            self.0.extend(found.and_then(|mapping| Some(Mapping { path: present_name(&mapping)?, ..mapping })));
        }
    }

    fn at(&self, address: u64) -> Option<&Mapping> {
        self.0.iter().find(|mapping| (mapping.start..mapping.end).contains(&address))
    }

    /// A name that is the same in every process that maps the file.
    pub fn location(&self, address: u64) -> Option<String> {
        let mapping = self.at(address)?;
        Some(format!("{}+{:#x}", mapping.path.display(), mapping.offset + (address - mapping.start)))
    }
}

/// `sem_open` maps a new semaphore under a temporary name, and then links it to the name that others open.
fn present_name(mapping: &Mapping) -> Option<PathBuf> {
    let path = PathBuf::from(mapping.path.to_string_lossy().trim_end_matches(" (deleted)"));
    // Anonymous memory is shared only by forks, which have it at one address.
    if path.as_os_str() == "/dev/zero" {
        return None;
    }
    let mut neighbours = path.parent()?.read_dir().into_iter().flatten().flatten();
    let renamed = (!path.exists()).then(|| neighbours.find(|entry| entry.ino() == mapping.inode)).flatten();
    Some(renamed.map_or(path, |entry| entry.path()))
}
