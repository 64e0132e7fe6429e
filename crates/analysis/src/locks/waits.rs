//! Single waits: the longest, who ended them, and those that never ended.

use crate::Stack;
use memops_profile::Profile;
use memops_profile::locks::{Locks, raise};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_WAITS: usize = 10_000;

/// The names of the locks in the view, each with whether it is idle.
type Shown<'a> = FxHashMap<&'a str, bool>;

#[derive(Serialize)]
pub struct Wait<'a> {
    pub lock: &'a str,
    pub idle: bool,
    pub pid: u32,
    pub tid: u32,
    pub op: &'a str,
    pub start_ns: u64,
    pub wait_ns: u64,
    pub slept: bool,
    /// A negative `errno` for an error. `None` for a call that never returned.
    pub result: Option<i32>,
    pub woken_by: Option<u32>,
    /// The last part of the wait, from the waker's call on.
    pub runqueue_ns: Option<u64>,
    #[serde(skip)]
    pub stack: Stack<'a>,
}

#[derive(Serialize)]
pub struct Wakeup {
    pub waker: u32,
    pub woken: u32,
    pub times: u64,
    pub wait_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct OpenWait<'a> {
    pub lock: &'a str,
    pub idle: bool,
    pub pid: u32,
    pub tid: u32,
    pub wait_ns: u64,
    pub stack: Stack<'a>,
    pub owners: Vec<Owner<'a>>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Owner<'a> {
    pub tid: u32,
    /// Where it took the lock. Empty where that was not seen.
    pub stack: Stack<'a>,
}

fn processes(profile: &Profile) -> impl Iterator<Item = (u32, &Locks)> {
    profile.processes.iter().filter_map(|process| Some((process.identity.pid, process.locks.as_ref()?)))
}

fn named<'a>(locks: &'a Locks, index: u32, shown: &Shown) -> Option<(&'a str, bool)> {
    let name = locks.locks.get(index as usize)?.name.as_str();
    Some((name, *shown.get(name)?))
}

pub fn longest<'a>(profile: &'a Profile, shown: &Shown) -> Vec<Wait<'a>> {
    let mut waits = Vec::new();
    for (pid, locks) in processes(profile) {
        waits.extend(locks.waits.iter().filter_map(|wait| {
            let (lock, idle) = named(locks, wait.lock, shown)?;
            Some(Wait {
                lock,
                idle,
                pid,
                tid: wait.tid,
                op: &wait.op,
                start_ns: wait.start_ns,
                wait_ns: wait.wait_ns,
                slept: wait.slept,
                result: wait.result,
                woken_by: wait.woken_by,
                runqueue_ns: wait.runqueue_ns,
                stack: Stack::new(profile, wait.stack),
            })
        }));
    }
    waits.sort_by_key(|wait| Reverse(wait.wait_ns));
    waits.truncate(MOST_WAITS);
    waits.sort_by_key(|wait| wait.start_ns);
    waits
}

pub fn wakeups(waits: &[Wait]) -> Vec<Wakeup> {
    let mut pairs = BTreeMap::new();
    for (waker, wait) in waits.iter().filter_map(|wait| Some((wait.woken_by?, wait))) {
        let pair = pairs.entry((waker, wait.tid)).or_insert(Wakeup { waker, woken: wait.tid, times: 0, wait_ns: 0 });
        pair.times += 1;
        raise(&mut pair.wait_ns, wait.wait_ns);
    }
    let mut pairs: Vec<_> = pairs.into_values().collect();
    pairs.sort_by_key(|pair| Reverse(pair.times));
    pairs
}

pub fn open<'a>(profile: &'a Profile, shown: &Shown) -> Vec<OpenWait<'a>> {
    let mut waits = Vec::new();
    for (pid, locks) in processes(profile) {
        waits.extend(locks.open_waits.iter().filter_map(|wait| {
            let (lock, idle) = named(locks, wait.lock, shown)?;
            let owners = wait.owners.iter().map(|&(tid, stack)| Owner { tid, stack: Stack::new(profile, stack) });
            let stack = Stack::new(profile, wait.stack);
            Some(OpenWait { lock, idle, pid, tid: wait.tid, wait_ns: wait.wait_ns, stack, owners: owners.collect() })
        }));
    }
    waits.sort_by_key(|wait| (wait.idle, Reverse(wait.wait_ns)));
    waits
}

/// Cycles of waiter and owner, with no thread in two of them.
pub fn cycles<'a>(waits: &[OpenWait<'a>]) -> Vec<Vec<OpenWait<'a>>> {
    let mut unvisited: FxHashMap<u32, &OpenWait> = waits.iter().map(|wait| (wait.tid, wait)).collect();
    let mut cycles = Vec::new();
    for first in waits {
        let mut path: Vec<&OpenWait> = unvisited.remove(&first.tid).into_iter().collect();
        while let Some(last) = path.last() {
            let on_path = |owner: &Owner| path.iter().position(|wait| wait.tid == owner.tid);
            if let Some(start) = last.owners.iter().find_map(on_path) {
                cycles.push(path.drain(start..).cloned().collect());
            } else if let Some(next) = last.owners.iter().find_map(|owner| unvisited.remove(&owner.tid)) {
                path.push(next);
            } else {
                path.pop();
            }
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_leaves_out_those_who_only_wait_behind_it() {
        let profile = Profile::default();
        let stack = Stack::new(&profile, None);
        let wait = |(tid, owners): (u32, &[u32])| {
            let owners = owners.iter().map(|&tid| Owner { tid, stack }).collect();
            OpenWait { lock: "lock", idle: false, pid: 1, tid, wait_ns: 1, stack, owners }
        };
        let waits = [(1, &[2][..]), (2, &[7, 3]), (3, &[2]), (4, &[4]), (5, &[3]), (7, &[9])].map(wait);
        let tids = |cycle: &Vec<OpenWait>| cycle.iter().map(|wait| wait.tid).collect::<Vec<_>>();
        assert_eq!(cycles(&waits).iter().map(tids).collect::<Vec<_>>(), [vec![2, 3], vec![4]]);
    }
}
