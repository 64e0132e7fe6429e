//! Classes of objects. Heap blocks of one stack and size share one, up to a few sizes for each stack.

use crate::sync::Mutex;
use crate::{Map, arch, new_map, segment};
use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{self as wire, Class, ClassKind, Loss};

const SIZES_PER_STACK: u32 = 8;
const CACHED_CLASSES: usize = 4096;

pub static CLASSES: Mutex<Classes> = Mutex::new(Classes { ids: new_map(), sizes: new_map() });

pub struct Classes {
    /// By kind, owner and value.
    ids: Map<(ClassKind, u32, u64), u32>,
    /// By stack, how many classes of one size it has.
    sizes: Map<u32, u32>,
}

pub fn start() {
    for kind in [ClassKind::Mapped, ClassKind::Stack, ClassKind::Ignored] {
        for _ in 0..wire::MAPPED_CLASSES {
            append(kind, 0, 0);
        }
    }
    append(ClassKind::Overflow, 0, 0);
    append(ClassKind::MixedHeap, 0, u64::MAX);
}

pub fn append(kind: ClassKind, owner: u32, value: u64) -> Option<u32> {
    let table = &segment::tables().classes;
    // Other threads may pass this check together, so it leaves them room.
    let fits = table.len.load(Relaxed) < u64::from(wire::MAX_CLASSES) - 4096;
    fits.then(|| segment::append(table, Class { value, owner, kind: kind as u32 })).flatten().map(|(id, _)| id)
}

impl Classes {
    fn intern(&mut self, kind: ClassKind, owner: u32, value: u64) -> u32 {
        if let Some(&id) = self.ids.get(&(kind, owner, value)) {
            return id;
        }
        let Some(id) = append(kind, owner, value) else {
            segment::report(Loss::Classes);
            return wire::STACKLESS_CLASS;
        };
        self.ids.insert((kind, owner, value), id);
        id
    }

    fn of_block(&mut self, stack: u32, size: u64) -> u32 {
        if let Some(&id) = self.ids.get(&(ClassKind::Heap, stack, size)) {
            return id;
        }
        let sizes = self.sizes.entry(stack).or_default();
        if *sizes < SIZES_PER_STACK {
            *sizes += 1;
            return self.intern(ClassKind::Heap, stack, size);
        }
        self.intern(ClassKind::MixedHeap, stack, size.next_power_of_two())
    }
}

/// The class for exactly this size, however many sizes the stack has.
pub fn exact(stack: u32, size: u64) -> u32 {
    CLASSES.lock().intern(ClassKind::Heap, stack, size)
}

pub fn with_histogram(class: u32) -> u32 {
    CLASSES.lock().intern(ClassKind::Histogram, class, 0)
}

/// The class that counts the blocks of a cell's class.
pub fn counted_as(class: u32) -> u32 {
    let record = segment::get(&segment::tables().classes, class);
    if record.kind == ClassKind::Histogram as u32 { record.owner } else { class }
}

/// A thread's memory of its classes, as size, stack and class.
pub struct Recent(Vec<(u64, u32, u32)>);

impl Recent {
    pub fn new() -> Self {
        Self(vec![(u64::MAX, 0, 0); CACHED_CLASSES])
    }

    #[inline]
    pub fn class(&mut self, stack: u32, size: u64) -> u32 {
        let cached =
            &mut self.0[(u64::from(arch::hash(size >> 8 ^ u64::from(stack) << 40)) + size) as usize % CACHED_CLASSES];
        if (cached.0, cached.1) != (size, stack) {
            *cached = (size, stack, CLASSES.lock().of_block(stack, size));
        }
        cached.2
    }
}
