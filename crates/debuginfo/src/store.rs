//! Work on large debug files that is kept for later runs: inflated sections, catalogs, frames and what the code said.
//!
//! An entry is a file named for a hash of all that its contents follow from. It appears by a rename, ends with a
//! checksum, and is made again if it is missing or damaged, so no result depends on the folder. Past a total size, the
//! entries that have gone unused longest are removed.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MOST_BYTES: u64 = 1 << 30;
/// An entry that would push out much of the rest is not kept.
const MOST_ENTRY_BYTES: usize = 256 << 20;
/// Less debug info than this is as quickly read again.
const LEAST_INPUT_BYTES: usize = 256 << 10;

/// Tells a file from all others, and from itself once it has changed.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Stamp {
    device_and_inode: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn new(file: &fs::Metadata) -> Self {
        Self {
            device_and_inode: (file.dev(), file.ino()),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub(crate) struct Slot(PathBuf);

impl Slot {
    /// The place in `folder` for what is made from `input_bytes` of debug info, if that is worth keeping.
    pub fn new(folder: Option<&Path>, input_bytes: usize, key: impl Hash) -> Option<Self> {
        let folder = folder.filter(|_| input_bytes >= LEAST_INPUT_BYTES)?;
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        Some(Self(folder.join(format!("{:016x}", hasher.finish()))))
    }

    pub fn get(&self) -> Option<&'static [u8]> {
        let file = File::open(&self.0).ok()?;
        let map = memops_sys::file::map(&file).ok()?;
        let (contents, checksum) = map.split_last_chunk()?;
        if *checksum != self.checksum(contents) {
            return None;
        }
        let _ = file.set_modified(SystemTime::now());
        let length = contents.len();
        Some(&memops_sys::lasting::keep(map)[..length])
    }

    /// A folder that cannot be written to only costs time.
    pub fn put(&self, contents: &[u8]) {
        if contents.len() <= MOST_ENTRY_BYTES {
            let _ = self.write(contents);
        }
    }

    fn write(&self, contents: &[u8]) -> io::Result<()> {
        let folder = self.0.parent().ok_or(io::ErrorKind::NotFound)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // Many a run adds a little to an entry, and looking at all the others would take longer than that.
        let room = room_for(contents.len() as u64 + size_of::<u32>() as u64);
        if !self.0.metadata().is_ok_and(|old| room_for(old.len()) >= room) {
            trim(folder, MOST_BYTES - room)?;
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.write_all(&self.checksum(contents))?;
        file.persist(&self.0)?;
        Ok(())
    }

    /// It covers the name too, so that an entry is only valid in its own place.
    fn checksum(&self, contents: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.0.file_name().unwrap_or_default().as_encoded_bytes());
        hasher.update(contents);
        hasher.finalize().to_le_bytes()
    }
}

/// What a file counts for, which leaves it some room to grow.
fn room_for(bytes: u64) -> u64 {
    bytes.next_multiple_of(64 << 10)
}

/// Keeps the files that were used last, as many as fit. A process that has mapped one of the others keeps its pages.
fn trim(folder: &Path, most_bytes: u64) -> io::Result<()> {
    let described = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, room_for(file.len()), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(described).collect();
    files.sort_unstable();
    let mut total = 0;
    for (_, size, path) in files.into_iter().rev() {
        total += size;
        if total > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn the_entries_unused_longest_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let slots = [0, 1, 2].map(|key| Slot::new(Some(folder.path()), LEAST_INPUT_BYTES, key).unwrap());
        for (slot, seconds) in slots.iter().zip(1..) {
            slot.put(&vec![7; 1 << 20]);
            File::open(&slot.0).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        assert_eq!(slots[0].get().unwrap().len(), 1 << 20);
        trim(folder.path(), 5 << 19).unwrap();
        assert_eq!(slots.map(|slot| slot.get().is_some()), [true, false, true]);
    }
}
