//! Sites that are counted together.
//!
//! Neighbouring instructions often reach members of one object through one register. With one thread, such hot sites
//! become the *parts* of a group: one more site, whose access covers them all, and whose counts the recorder shares
//! out. Translated code counts a group only where its parts lie in one object and in one unit of the filter. The agent
//! counts the rest part by part, and a group that often comes to that is dissolved.

use super::{Access, ONCE, general, heat};
use crate::heap::blocks;
use crate::sync::Mutex;
use crate::thread::Thread;
use crate::{Map, new_map, segment, shadow, sharing};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering::Relaxed};
use memops_wire::shadow::GRANULE;
use memops_wire::{GROUP, Part, Site};

/// How far apart the first bytes of two parts may be.
const FARTHEST: i64 = 512;
/// A group warms up again after this many accesses that translated code could not count.
const STRAYS: u16 = 1024;

/// By the sites and distances of their parts. Only the holder of the code cache's lock takes this.
static GROUPS: Mutex<Map<Vec<(u32, u32)>, u32>> = Mutex::new(new_map());

/// Zeros are valid.
pub struct State {
    /// The start and the end of its run in the table of parts.
    parts: [AtomicU32; 2],
    strays: AtomicU16,
    dissolved: AtomicBool,
}

/// An access, and the distance in bytes from the address of the one that would start its group.
#[derive(Clone, Copy)]
pub struct Neighbour {
    pub access: Access,
    pub distance: i64,
}

/// Sharing is found by samples of single sites, and a nested block may lie between two parts.
pub fn are_possible() -> bool {
    !sharing::is_on() && !blocks::any_nested()
}

/// The part with the lowest address, which is the group's.
pub fn lowest(parts: &[Neighbour]) -> Neighbour {
    *parts.iter().min_by_key(|part| part.distance).expect("a group has parts")
}

/// The distance from the group's address to its highest part.
pub fn farthest(group: Access) -> u64 {
    parts(group).map(|(_, distance)| distance).max().unwrap_or(0)
}

fn width(parts: &[Neighbour]) -> u64 {
    let start = lowest(parts).distance;
    let end = |part: &Neighbour| {
        let distance = (part.distance - start) as u64;
        (distance + u64::from(part.access.width)).max(distance.next_multiple_of(GRANULE) + 1)
    };
    parts.iter().map(end).max().unwrap_or(0)
}

/// Adds a later access to the parts, if what the sites did while they warmed up says that it belongs with them.
pub fn join(parts: &mut Vec<Neighbour>, next: Neighbour) -> bool {
    if next.distance.abs() > FARTHEST || !heat::are_alike(parts[0].access.site, next.access.site) {
        return false;
    }
    parts.push(next);
    let fits = heat::allows_width(lowest(parts).access.site, width(parts));
    if !fits {
        parts.pop();
    }
    fits
}

/// The group of these parts, in the program's order, unless it has been dissolved or a table is full.
pub fn intern(parts: &[Neighbour]) -> Option<Access> {
    let (lowest, width, tables) = (lowest(parts), width(parts) as u16, segment::tables());
    let key: Vec<_> = parts.iter().map(|part| (part.access.site, (part.distance - lowest.distance) as u32)).collect();
    let mut groups = GROUPS.lock();
    if !groups.contains_key(&key) {
        let like = *segment::get(&tables.sites, lowest.access.site);
        let (group, _) = segment::append(&tables.sites, Site { width, direction: GROUP, ..like })?;
        let fill = |records: &mut [Part]| {
            records
                .iter_mut()
                .zip(&key)
                .for_each(|(record, &(site, distance))| *record = Part { group, site, distance });
        };
        let (first_part, _) = segment::append_many(&tables.parts, key.len() as u64, fill)?;
        let [start, end] = &heat::of_group(group).parts;
        start.store(first_part, Relaxed);
        end.store(first_part + key.len() as u32, Relaxed);
        heat::inherit(group, lowest.access.site);
        groups.insert(key.clone(), group);
    }
    let site = groups[&key];
    let holds = !heat::of_group(site).dissolved.load(Relaxed) && heat::allows_width(site, width.into());
    holds.then_some(Access { site, width, direction: GROUP })
}

/// Each part's access and its distance from the group's address. Any other site is its own only part.
pub fn parts(access: Access) -> impl Iterator<Item = (Access, u64)> {
    let part = |index| {
        let Part { site, distance, .. } = *segment::get(&segment::tables().parts, index);
        (Access::of_site(site), distance.into())
    };
    let run = || heat::of_group(access.site).parts.each_ref().map(|index| index.load(Relaxed));
    let [start, end] = if access.is_group() { run() } else { [0, 0] };
    (start..end).map(part).chain((!access.is_group()).then_some((access, 0)))
}

/// Counts an access that the cache model has not seen.
pub fn count(thread: &mut Thread, group: Access, address: u64) {
    if !group.is_group() {
        return general::range(thread, group, address, group.width.into());
    }
    for (part, distance) in parts(group) {
        general::range(thread, part, address.wrapping_add(distance), part.width.into());
    }
}

/// Counts an access that the cache model has seen, from the code at `back`. Returns whether it was in one object.
pub fn add(thread: &mut Thread, access: Access, address: u64, back: u64) -> bool {
    if !shadow::covers(address) {
        return false;
    }
    let value = |at| general::leaf_of(at).value(at);
    let is_whole = !access.is_group()
        || parts(access).all(|(_, distance)| value(address.wrapping_add(distance)) == value(address));
    if is_whole {
        general::add(thread, access, address, access.width.into(), value(address), ONCE);
    } else {
        dissolve(thread, access, address, back);
    }
    is_whole
}

/// The same, part by part, and for the last time.
pub fn dissolve(thread: &mut Thread, group: Access, address: u64, back: u64) {
    for (part, distance) in parts(group) {
        add(thread, part, address.wrapping_add(distance), back);
    }
    end(group.site, back);
}

fn end(group: u32, back: u64) {
    heat::of_group(group).dissolved.store(true, Relaxed);
    heat::translate_again(back);
}

/// Notes an access that the code at `back` had no way to count.
pub fn note_stray(group: u32, back: u64) {
    let strays = &heat::of_group(group).strays;
    strays.store((strays.load(Relaxed) + 1) % STRAYS, Relaxed);
    match strays.load(Relaxed) {
        0 if super::paused() => end(group, back),
        0 => heat::warm_again(group, back),
        _ => {}
    }
}
