//! What the program has mapped, kept up to date from its system calls.

use crate::modules::Module;
use crate::sync::Mutex;
use crate::{Map, hooks, new_map, os};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub static ALL: Mutex<Mappings> =
    Mutex::new(Mappings { areas: BTreeMap::new(), hooks: BTreeMap::new(), unwind_rules: new_map(), program_break: 0 });

/// Rises when a module goes away, which outdates whatever a thread remembers about code addresses.
pub static CODE_EPOCH: AtomicU32 = AtomicU32::new(0);

pub struct Mappings {
    areas: BTreeMap<u64, Area>,
    pub hooks: BTreeMap<u64, hooks::Hook>,
    pub unwind_rules: Map<u64, crate::stacks::Code>,
    pub program_break: u64,
}

#[derive(Clone, Copy)]
pub struct Area {
    pub end: u64,
    pub protection: u32,
    pub shared: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Anonymous,
    /// A file that the recorder has not been asked about.
    File,
    Module(&'static Module),
}

impl Area {
    pub fn new(end: u64, protection: u32, file: bool, shared: bool) -> Self {
        Self { end, protection, shared, origin: if file { Origin::File } else { Origin::Anonymous } }
    }

    pub fn executable(&self) -> bool {
        self.protection & os::PROT_EXEC != 0
    }

    /// Its code can change with no system call to tell of it.
    pub fn volatile(&self) -> bool {
        self.shared || self.protection & os::PROT_WRITE != 0
    }

    pub fn module(&self) -> Option<&'static Module> {
        match self.origin {
            Origin::Module(module) => Some(module),
            _ => None,
        }
    }

    fn joins(&self, next: &Area) -> bool {
        matches!((self.origin, next.origin), (Origin::Anonymous, Origin::Anonymous))
            && (self.protection, self.shared) == (next.protection, next.shared)
    }
}

impl Mappings {
    /// The area that holds an address, and its start.
    pub fn at(&self, address: u64) -> Option<(u64, Area)> {
        self.areas
            .range(..=address)
            .next_back()
            .filter(|(_, area)| address < area.end)
            .map(|(start, area)| (*start, *area))
    }

    /// The mapped parts of a range, from the top down.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let parts = self
            .areas
            .range(..range.end)
            .rev()
            .map(move |(start, area)| range.start.max(*start)..range.end.min(area.end));
        parts.take_while(|part| !part.is_empty())
    }

    pub fn covers(&self, range: Range<u64>) -> bool {
        range.is_empty()
            || self.within(range.clone()).map(|part| part.end - part.start).sum::<u64>() == range.end - range.start
    }

    pub fn any_executable(&self, range: Range<u64>) -> bool {
        self.areas
            .range(..range.end)
            .rev()
            .take_while(|(_, area)| area.end > range.start)
            .any(|(_, area)| area.executable())
    }

    pub fn insert(&mut self, start: u64, area: Area) {
        self.remove(start..area.end);
        self.areas.insert(start, area);
        if area.executable() && matches!(area.origin, Origin::File) {
            crate::count::log::note_mapped_code(area.end - start);
        }
        self.join_at(area.end);
        self.join_at(start);
    }

    pub fn remove(&mut self, range: Range<u64>) {
        self.split_at(range.start);
        self.split_at(range.end);
        let mut module_went = false;
        for (_, area) in self.areas.extract_if(range.clone(), |_, _| true) {
            module_went |= area.module().is_some() && area.executable();
        }
        if module_went {
            self.hooks.extract_if(range, |_, _| true).for_each(drop);
            self.unwind_rules.clear();
            CODE_EPOCH.fetch_add(1, Relaxed);
        }
    }

    /// Changes every area in a range.
    pub fn update(&mut self, range: Range<u64>, change: impl Fn(&mut Area)) {
        self.split_at(range.start);
        self.split_at(range.end);
        let mut edges = Vec::from([range.end]);
        for (start, area) in self.areas.range_mut(range) {
            change(area);
            edges.push(*start);
        }
        edges.into_iter().for_each(|edge| self.join_at(edge));
    }

    fn split_at(&mut self, address: u64) {
        if let Some((_, area)) = self.areas.range_mut(..address).next_back().filter(|(_, area)| area.end > address) {
            let upper = *area;
            area.end = address;
            self.areas.insert(address, upper);
        }
    }

    fn join_at(&mut self, address: u64) {
        let Some(upper) = self.areas.get(&address).copied() else { return };
        if let Some((_, lower)) = self.areas.range_mut(..address).next_back()
            && lower.end == address
            && lower.joins(&upper)
        {
            lower.end = upper.end;
            self.areas.remove(&address);
        }
    }
}
