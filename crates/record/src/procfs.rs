//! What `/proc` says of a process. Any of its threads' ids will do for its own.

use memops_wire as wire;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const LONGEST_PATH: usize = 4096;

pub struct Mapping {
    pub start: u64,
    pub end: u64,
    /// `PROT_*` bits.
    pub protection: u32,
    pub offset: u64,
    /// Zero without a file.
    pub inode: u64,
    pub path: PathBuf,
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let hexadecimal = |text| u64::from_str_radix(text, 16).ok();
        let ((start, end), permissions, offset) = (next()?.split_once('-')?, next()?, next()?);
        let (_device, inode) = (next()?, next()?.parse().ok()?);
        let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
        Some(Self {
            start: hexadecimal(start)?,
            end: hexadecimal(end)?,
            protection: bits
                .iter()
                .filter(|(letter, _)| permissions.contains(*letter))
                .map(|(_, bit)| *bit as u32)
                .sum(),
            offset: hexadecimal(offset)?,
            inode,
            path: OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into(),
        })
    }

    /// The vsyscall page has no code that could be read, so the agent only learns that it is there.
    pub fn to_wire(&self) -> wire::Mapping {
        let Self { start, end, protection, .. } = *self;
        wire::Mapping {
            start,
            end,
            protection: if start >> 63 == 0 { protection } else { 0 },
            file: (self.inode != 0).into(),
        }
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n')
}

pub fn mappings(pid: u32) -> io::Result<Vec<Mapping>> {
    Ok(lines(&fs::read(format!("/proc/{pid}/maps"))?).filter_map(Mapping::parse).collect())
}

/// The program's mappings, without the agent's, each with its resident bytes.
pub fn resident_mappings(pid: u32) -> Option<Vec<(Mapping, u64)>> {
    let text = fs::read(format!("/proc/{pid}/smaps")).ok().filter(|text| !text.is_empty())?;
    let mut mappings: Vec<(Mapping, u64)> = Vec::new();
    for line in lines(&text) {
        if let Some(size) = line.strip_prefix(b"Rss:") {
            let kibibytes: u64 = str::from_utf8(size.strip_suffix(b" kB")?.trim_ascii()).ok()?.parse().ok()?;
            mappings.last_mut()?.1 = kibibytes << 10;
        } else if line.first().is_some_and(|byte| !byte.is_ascii_uppercase()) {
            mappings.push((Mapping::parse(line)?, 0));
        }
    }
    mappings.retain(|(mapping, _)| !wire::AREA.contains(&mapping.start));
    Some(mappings)
}

pub fn memory(pid: u32) -> io::Result<File> {
    File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))
}

/// The file that a process means by a directory descriptor and the address of a path.
pub fn path_at(pid: u32, directory: i32, address: u64) -> Option<PathBuf> {
    let mut bytes = vec![0; LONGEST_PATH];
    memory(pid).ok()?.read_at(&mut bytes, address).ok()?;
    let path = bytes.split(|&byte| byte == 0).next()?;
    let start = match directory {
        _ if path.starts_with(b"/") => format!("/proc/{pid}/root"),
        libc::AT_FDCWD => format!("/proc/{pid}/cwd/"),
        _ if path.is_empty() => format!("/proc/{pid}/fd/{directory}"),
        _ => format!("/proc/{pid}/fd/{directory}/"),
    };
    Some(OsStr::from_bytes(&[start.as_bytes(), path].concat()).into())
}

pub fn command_line(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

pub fn name(pid: u32) -> String {
    command_line(pid).into_iter().next().unwrap_or_else(|| format!("process {pid}"))
}

pub fn entry_point(pid: u32) -> Option<u64> {
    let vector = fs::read(format!("/proc/{pid}/auxv")).ok()?;
    let mut pairs = vector.as_chunks::<8>().0.as_chunks::<2>().0.iter().map(|pair| pair.map(u64::from_ne_bytes));
    pairs.find(|[key, _]| *key == libc::AT_ENTRY).map(|[_, value]| value)
}

/// The id here of a process's thread, or of a child of it, which has this id in their own namespace.
pub fn outer_id(pid: u32, inner: u32) -> Option<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let mut candidates = tasks.flat_map(|task| {
        let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
        format!("{} {children}", task.file_name().display())
            .split_whitespace()
            .flat_map(str::parse)
            .collect::<Vec<u32>>()
    });
    candidates.find(|&id| status_numbers(id, b"NSpid:").last() == Some(&inner))
}

fn status_numbers(pid: u32, key: &[u8]) -> Vec<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let numbers = lines(&status).find_map(|line| line.strip_prefix(key)).unwrap_or_default();
    String::from_utf8_lossy(numbers).split_whitespace().flat_map(str::parse).collect()
}

/// The effective user.
pub fn user(pid: u32) -> Option<u32> {
    status_numbers(pid, b"Uid:").get(1).copied()
}

pub fn overcommit_is_strict() -> bool {
    fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_accents() {
        let line = "7f10-7f20 r-xp 00026000 fe:01 42        /opt/my été/lib a.so".as_bytes();
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!((mapping.start, mapping.end, mapping.protection, mapping.offset), (0x7f10, 0x7f20, 5, 0x26000));
        assert_eq!(mapping.path, PathBuf::from("/opt/my été/lib a.so"));
    }

    #[test]
    fn an_anonymous_mapping_has_no_file() {
        let mapping = Mapping::parse(b"1000-2000 rw-p 00000000 00:00 0 ").unwrap();
        assert_eq!((mapping.inode, mapping.path.as_os_str().len()), (0, 0));
    }
}
