//! What `/proc` and `/sys` say about settings, CPUs, and a process that is already running.

use crate::Error;
use crate::perf::Mapping;
use std::ffi::OsStr;
use std::fs;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The value of a sysctl such as `kernel.kptr_restrict`.
pub fn setting(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok()?.trim().parse().ok()
}

/// A list such as `0-3,8`.
pub fn ranges(list: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').map(range).collect()
}

pub fn cpus(list: &Path) -> Option<Vec<u32>> {
    Some(ranges(&fs::read_to_string(list).ok()?)?.into_iter().flatten().collect())
}

pub fn threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The process of a thread.
pub fn process_of(tid: u32) -> Result<u32, Error> {
    let status = fs::read(format!("/proc/{tid}/status")).unwrap_or_default();
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
        .ok_or(Error::NoProcess(tid))
}

/// A file of the process's memory. The first thread's is empty once that thread has ended.
fn read_of_any_thread(pid: u32, name: &str) -> Vec<u8> {
    let read = |tid| fs::read(format!("/proc/{pid}/task/{tid}/{name}")).ok().filter(|bytes| !bytes.is_empty());
    threads(pid).into_iter().find_map(read).unwrap_or_default()
}

pub fn command(pid: u32) -> Vec<String> {
    String::from_utf8_lossy(&read_of_any_thread(pid, "cmdline")).split_terminator('\0').map(String::from).collect()
}

pub fn mappings(pid: u32) -> Vec<Mapping> {
    parse_maps(pid, &read_of_any_thread(pid, "maps")).collect()
}

pub fn parse_maps(pid: u32, maps: &[u8]) -> impl Iterator<Item = Mapping> {
    maps.split(|&byte| byte == b'\n').filter_map(move |line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, permissions, offset, _device, inode) = (text()?, text()?, text()?, text()?, text()?);
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = range.split_once('-')?;
        Some(Mapping {
            pid,
            start: hex(start)?,
            length: hex(end)?.checked_sub(hex(start)?)?,
            file_offset: hex(offset)?,
            executable: permissions.contains('x'),
            path: OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into(),
            inode: inode.parse().ok()?,
            build_id: Vec::new(),
        })
    })
}
