//! Where the scan starts: the memory and the registers in which the program may keep a pointer.

use super::stacks;
use crate::modules::Loaded;
use crate::procfs::Mapping;
use crate::stopped::Stopped;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

#[derive(Default)]
pub struct Roots {
    /// Variables come first, since a path that starts with a name says most.
    pub areas: Vec<Range<u64>>,
    /// Parts of `areas` in which glibc's allocator keeps its lists.
    pub allocator_state: Vec<Range<u64>>,
    pub registers: Vec<u64>,
    /// Addresses whose blocks are in use, wherever in them they point.
    pub anchors: Vec<u64>,
}

pub fn of(process: &Stopped, modules: &[Loaded], loader_classes: &[bool]) -> Roots {
    let mut roots = Roots::default();
    let mapped = |wanted: fn(&Mapping) -> bool| -> Vec<_> {
        process.mappings.iter().filter(|mapping| wanted(mapping)).map(|mapping| mapping.start..mapping.end).collect()
    };
    let segments = modules.iter().flat_map(|module| {
        module.binary.elf.loads.iter().filter(|load| load.writable).map(|load| module.moved(&load.addresses))
    });
    let segments: Vec<_> = segments.collect();
    // Part of a module's data becomes read-only once the program has started.
    let readable = mapped(|mapping| allows(mapping, libc::PROT_READ) && !is_device(mapping));
    let variables = subtract(&readable, subtract(&readable, segments.clone()));
    let others = subtract(&mapped(may_hold_pointers), [segments, process.heap_space.clone()].concat());

    let exits: Vec<_> = modules.iter().filter_map(stacks::CLibrary::of).collect();
    let mut dead = Vec::new();
    for thread in &process.threads {
        dead.extend(stacks::add_thread(&mut roots, &process.memory, &process.mappings, &exits, thread));
    }
    // Above its first frame are the arguments and the environment, where `putenv` may store a pointer.
    dead.extend(stacks::main_stack(&process.mappings).zip(process.finished_main).map(|(stack, top)| stack.start..top));
    if process.had_threads {
        let live = subtract(&others, dead.clone());
        dead.extend(stacks::add_finished(&mut roots, &process.memory, &live, &process.threads));
    }
    roots.areas = [subtract(&variables, dead.clone()), subtract(&others, dead)].concat();
    roots.areas.extend(process.threads.iter().map(|thread| thread.resizing.clone()));
    roots.allocator_state =
        modules.iter().filter_map(|module| Some(module.moved(module.binary.elf.arena.as_ref()?))).collect();
    let from_loader = process.blocks.iter().filter(|block| loader_classes.get(block.class as usize) == Some(&true));
    roots.anchors.extend(from_loader.map(|block| block.start));
    roots
}

fn allows(mapping: &Mapping, right: i32) -> bool {
    mapping.protection & right as u32 != 0
}

/// Reading a device's memory may have effects.
fn is_device(mapping: &Mapping) -> bool {
    let starts_with = |name: &str| mapping.path.as_os_str().as_bytes().starts_with(name.as_bytes());
    let is_memory = ["/dev/zero", "/dev/shm/", "/dev/hugepages/"].into_iter().any(starts_with);
    (starts_with("/dev/") && !is_memory) || starts_with("anon_inode:")
}

/// Anonymous memory may have been written before it became read-only.
fn may_hold_pointers(mapping: &Mapping) -> bool {
    let is_sealed = allows(mapping, libc::PROT_READ) && mapping.path.as_os_str().is_empty();
    !is_device(mapping) && (allows(mapping, libc::PROT_WRITE) || is_sealed)
}

/// What the holes leave of ranges that are in order and apart.
pub fn subtract(ranges: &[Range<u64>], mut holes: Vec<Range<u64>>) -> Vec<Range<u64>> {
    holes.retain(|hole| !hole.is_empty());
    holes.sort_unstable_by_key(|hole| hole.start);
    let (mut holes, mut covered, mut rest) = (holes.into_iter().peekable(), 0, Vec::new());
    for range in ranges {
        let mut start = range.start.max(covered);
        while let Some(hole) = holes.next_if(|hole| hole.start < range.end) {
            rest.extend((start < hole.start).then_some(start..hole.start));
            covered = covered.max(hole.end);
            start = start.max(covered);
        }
        rest.extend((start < range.end).then_some(start..range.end));
    }
    rest
}
