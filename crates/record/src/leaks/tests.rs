use super::graph::Graph;
use super::marking::{Holder, Marking};
use super::roots::{Roots, subtract};
use super::stacks::{self, CLibrary};
use crate::stopped::{Activity, Block, Blocks, Fake, Thread};
use memops_profile::Reachability::{self, *};

const DATA: u64 = 0x1000;
const HEAP: u64 = 0x10_0000;

struct Scene {
    memory: Fake,
    blocks: Blocks,
    roots: Roots,
}

fn at(block: u64) -> u64 {
    HEAP + block * 0x100
}

impl Scene {
    /// A block of 64 bytes at [`at`] for each list of words.
    fn new(variables: &[u64], contents: &[&[u64]]) -> Self {
        let mut scene = Self { memory: Fake::default(), blocks: Blocks::default(), roots: Roots::default() };
        scene.roots.areas.push(DATA..DATA + 0x1000);
        scene.memory.write(DATA, variables);
        (0..).zip(contents).for_each(|(index, words)| scene.add(at(index), 64, words));
        scene
    }

    fn add(&mut self, start: u64, size: u64, words: &[u64]) {
        self.blocks.push(Block { start, size, class: 0, inherited: false });
        self.memory.write(start, words);
    }

    fn scan(&self) -> (Vec<Reachability>, Vec<Holder>) {
        let graph = Graph::of(&self.memory, &self.blocks).unwrap();
        let marking = Marking::of(&self.memory, &self.blocks, &graph, &self.roots);
        (marking.states().collect(), marking.path_to_class(0))
    }
}

#[test]
fn each_kind_spreads_to_what_it_points_to() {
    let scene = Scene::new(&[0, at(0), at(2) + 5], &[&[0, 0, at(1)], &[], &[at(3)], &[], &[], &[at(4) + 9, at(0)]]);
    let (states, path) = scene.scan();
    assert_eq!(states, [Reachable, Reachable, Possible, Possible, Indirect, Definite]);
    assert_eq!(path, [Holder::Word(DATA + 8), Holder::Word(at(0) + 16)]);
}

#[test]
fn a_cycle_has_one_definite_block_unless_a_lost_block_holds_it() {
    let scene = Scene::new(&[], &[&[at(1)], &[at(0)], &[at(3)], &[at(2)], &[at(3)], &[at(5)]]);
    assert_eq!(scene.scan().0, [Definite, Indirect, Indirect, Indirect, Definite, Definite]);
}

#[test]
fn words_between_blocks_and_in_the_allocators_lists_hold_nothing() {
    let mut scene = Scene::new(&[at(0), at(2) + 48], &[&[0, 0, 0, 0, 0, 0, 0, 0, at(1)], &[], &[]]);
    scene.roots.allocator_state = scene.roots.areas.clone();
    assert_eq!(scene.scan().0, [Reachable, Definite, Definite]);
}

#[test]
fn a_pool_does_not_hold_its_blocks_but_they_hold_it() {
    let mut scene = Scene::new(&[HEAP + 0x100], &[]);
    scene.add(HEAP, 0x1000, &[]);
    scene.add(HEAP + 0x100, 16, &[]);
    scene.add(HEAP + 0x200, 16, &[HEAP + 0x300]);
    scene.add(HEAP + 0x300, 16, &[]);
    assert_eq!(scene.scan().0, [Reachable, Reachable, Definite, Indirect]);
}

#[test]
fn a_pointer_is_found_anywhere_in_a_huge_sparse_block() {
    let (size, mut scene) = (1 << 39, Scene::new(&[HEAP], &[]));
    scene.add(HEAP, size, &[]);
    scene.add(HEAP + size, 8, &[]);
    scene.memory.write(HEAP + size / 2, &[HEAP + size]);
    assert_eq!(scene.scan().0, [Reachable, Reachable]);
}

#[test]
fn an_interior_pointer_owns_a_block_whose_layout_explains_it() {
    const VTABLE: u64 = 0x8010;
    let state = |offset, words: &[u64]| {
        let mut scene = Scene::new(&[at(0)], &[&[at(1) + offset], words]);
        scene.memory.write(VTABLE - 16, &[-40i64 as u64]);
        scene.scan().0[1]
    };
    let owning = [
        (8, &[7][..]),
        (16, &[2, 1]),
        (24, &[5, 39]),
        (40, &[0, 0, 0, 0, 0, VTABLE]),
        (32, &[0, 0, 0, 0, !9, 7, !9, 7]),
    ];
    assert_eq!(owning.map(|(offset, words)| state(offset, words)), [Reachable; 5]);
    let others = [(8, &[5][..]), (16, &[0, 1]), (24, &[5, 38]), (32, &[0, 0, 0, 0, VTABLE]), (32, &[0; 8])];
    assert_eq!(others.map(|(offset, words)| state(offset, words)), [Possible; 5]);
}

#[test]
fn holes_may_overlap_and_span_ranges() {
    assert_eq!(
        subtract(&[0..10, 20..30, 40..50], vec![8..25, 2..4, 9..11, 45..45, 48..60]),
        [0..2, 4..8, 25..30, 40..48]
    );
}

#[test]
fn only_the_frames_above_exit_are_live_and_a_finished_thread_has_none() {
    const STACK: u64 = 0x7000_0000;
    const DESCRIPTOR: u64 = STACK + 0xf700;
    let mut memory = Fake::default();
    memory.write(DESCRIPTOR, &[DESCRIPTOR, 0xd70, DESCRIPTOR, 0, STACK, 0x1_0000]);
    memory.write(STACK + 0x8100, &[0x520]);
    let exiting = Activity::Call { pc: 0x900, number: libc::SYS_exit_group, arguments: [1; 6], callee_saved: [2; 6] };
    let thread = |activity| Thread {
        activity,
        registers: vec![1, 2],
        stack_pointer: STACK + 0x8000,
        thread_pointer: DESCRIPTOR,
        signal_stack: 0,
        resizing: 0..0,
    };
    let dead = |activity| {
        let (mut roots, library) = (Roots::default(), CLibrary { code: 0x100..0x1000, exit: 0x500..0x520 });
        (stacks::add_thread(&mut roots, &memory, &[], &[library], &thread(activity)), roots.registers)
    };
    assert_eq!(dead(exiting), (Some(STACK..STACK + 0x8100 - 48), vec![2; 6]));
    assert_eq!(dead(Activity::Running), (Some(STACK..STACK + 0x8000 - 128), vec![1, 2]));
    assert_eq!(dead(Activity::Loose).0, None);

    let areas = [0..8, STACK..STACK + 0x2_0000];
    let finished = |threads: &[Thread]| stacks::add_finished(&mut Roots::default(), &memory, &areas, threads).pop();
    assert_eq!((finished(&[]), finished(&[thread(exiting)])), (Some(STACK..STACK + 0x1_0000), None));
}
