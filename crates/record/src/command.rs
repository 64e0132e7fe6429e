//! Finding a command's file, and telling whether the agent can go into it.

use crate::Error;
use memops_sys::process;
use object::elf;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The file that a shell would run for this name.
pub fn find(name: &OsStr) -> Result<PathBuf, Error> {
    let candidates: Vec<PathBuf> = if name.as_bytes().contains(&b'/') {
        vec![name.into()]
    } else {
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        let in_folder = |folder: PathBuf| Path::new(".").join(folder).join(name);
        std::env::split_paths(&path).map(in_folder).filter(|file| file.is_file()).collect()
    };
    match candidates.iter().find(|file| file.is_file() && process::may_execute(file)) {
        Some(file) => Ok(file.clone()),
        None => Err(candidates
            .into_iter()
            .find(|file| file.exists())
            .map_or(Error::NotFound(name.into()), Error::NotExecutable)),
    }
}

/// What kind of program a file is, if the translator cannot run it.
pub fn foreign_kind(file: &Path) -> Option<&'static str> {
    let mut header = [0; 20];
    File::open(file).and_then(|mut file| file.read_exact(&mut header)).ok()?;
    match (header.starts_with(&elf::ELFMAG), header[4], u16::from_le_bytes([header[18], header[19]])) {
        (false, ..) | (_, elf::ELFCLASS64, elf::EM_X86_64) => None,
        (_, elf::ELFCLASS32, elf::EM_386 | elf::EM_X86_64) => Some("a 32-bit program"),
        _ => Some("built for another processor"),
    }
}

/// Whether a file gains privileges when it runs, which it would lose under an ordinary user's tracer.
pub fn gains_privileges(file: &Path) -> bool {
    let (user, group) = process::identity();
    let changes_identity = |metadata: std::fs::Metadata| {
        (metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user)
            || (metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group)
    };
    file.metadata().is_ok_and(changes_identity) || (user != 0 && process::has_file_capabilities(file))
}
