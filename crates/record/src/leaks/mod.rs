//! The leak scan: which live blocks a stopped program can still reach.
//!
//! One pass over the heap turns its pointers into a graph, so that following them reads no memory. The scan is
//! conservative: any aligned word that holds a block's address is a pointer.

mod graph;
mod interior;
mod marking;
mod roots;
mod stacks;
#[cfg(test)]
mod tests;

use crate::harvest::Reader;
use crate::stopped::{self, Activity, Stopped};
use crate::watcher::Watcher;
use graph::Graph;
use marking::{Holder, Marking};
use memops_profile::Reachability;
use memops_wire as wire;
use rustc_hash::FxHashMap;
use std::io;

/// How many of the largest reachable groups get a path.
const PATHS: usize = 64;
const STACK_CELL: u64 = 1 << wire::FOLDED_SHIFT;

/// The blocks of one of the agent's classes that are in one state.
pub struct Group {
    pub class: u32,
    pub state: Reachability,
    pub blocks: u64,
    pub bytes: u64,
    /// The cell of each pointer on the way to one of them, root first.
    pub held_by: Vec<u64>,
}

pub fn scan(watcher: &Watcher, process: &Stopped) -> io::Result<Vec<Group>> {
    let (memory, blocks) = (&process.memory, &process.blocks);
    if blocks.iter().all(|block| block.inherited) {
        return process.check_alive().map(|()| Vec::new());
    }
    if process.threads.iter().any(|thread| thread.activity == Activity::Loose) {
        watcher.session.warn(
            "a thread could not be stopped for the leak scan, so a block that it holds may show as lost\n  \
             detach any debugger or strace from it"
                .into(),
        );
    }
    let graph = Graph::of(memory, blocks).ok_or_else(|| io::Error::other("its heap has over 4 billion pointers"))?;
    let marking = Marking::of(memory, blocks, &graph, &roots::of(process, &watcher.modules, &loader_classes(watcher)));

    let mut sums = FxHashMap::<_, (u64, u64)>::default();
    for (block, state) in blocks.iter().zip(marking.states()).filter(|(block, _)| !block.inherited) {
        let sum = sums.entry((block.class, state)).or_default();
        *sum = (sum.0 + 1, sum.1 + block.size);
    }
    let group = |((class, state), (blocks, bytes))| Group { class, state, blocks, bytes, held_by: Vec::new() };
    let mut groups: Vec<_> = sums.into_iter().map(group).collect();
    groups.sort_unstable_by_key(|group| (std::cmp::Reverse(group.bytes), group.class, group.state));
    let cell = |holder| match holder {
        Holder::Word(address) => stopped::cell_at(memory, address),
        Holder::Register => STACK_CELL,
    };
    for group in groups.iter_mut().filter(|group| group.state == Reachability::Reachable).take(PATHS) {
        group.held_by = marking.path_to_class(group.class).into_iter().map(cell).collect();
    }
    process.check_alive().map(|()| groups)
}

/// By class, whether the dynamic loader allocates it. The loader keeps its blocks in ways that no scan follows.
fn loader_classes(watcher: &Watcher) -> Vec<bool> {
    let reader = Reader::of(watcher);
    let is_loader: Vec<_> = watcher.modules.iter().map(|loaded| loaded.binary.elf.is_loader).collect();
    let from_loader = |class: wire::Class| {
        let is_heap = [wire::ClassKind::Heap, wire::ClassKind::MixedHeap].map(|kind| kind as u32).contains(&class.kind);
        let call = is_heap.then(|| reader.record(|tables| &tables.calls, class.owner))??;
        is_loader.get((call.module as usize).checked_sub(1)?).copied()
    };
    reader.records(|tables| &tables.classes).map(|class| from_loader(class) == Some(true)).collect()
}
