//! The memory of a tree of processes, from `/proc`.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;

/// The proportional set sizes of `root` and its descendants. In their sum, a page that they share counts once.
pub fn tree_bytes(root: u32) -> Result<u64> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for pid in fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()) {
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut pending, mut bytes) = (vec![root], 0);
    while let Some(pid) = pending.pop() {
        bytes += proportional_bytes(pid).unwrap_or(0);
        pending.extend(children.remove(&pid).unwrap_or_default());
    }
    Ok(bytes)
}

/// `None` once the process has ended.
fn parent_of(pid: u32) -> Option<u32> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
}

fn proportional_bytes(pid: u32) -> Option<u64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    Some(rollup.split_once("\nPss:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
