//! From the agent's ids to an observation's. Only what is asked for is carried over, since a forked child inherits
//! tables that it barely uses.

use super::Reader;
use crate::modules::Loaded;
use memops_observed::{Call, CallId, Class, ClassId, FileAddr, ModuleId, Observation, Operand, Site, SiteId, Spot};
use memops_profile::BlockStats;
use memops_wire::{self as wire, ClassKind, OFFSET_BITS};
use rustc_hash::FxHashMap;

pub struct Ids<'a> {
    reader: &'a Reader<'a>,
    loaded: &'a [Loaded],
    pub observation: Observation,
    modules: Vec<ModuleId>,
    sites: FxHashMap<u32, (SiteId, wire::Site)>,
    calls: FxHashMap<u32, CallId>,
    classes: FxHashMap<u32, ClassId>,
}

impl<'a> Ids<'a> {
    pub fn new(reader: &'a Reader<'a>, loaded: &'a [Loaded]) -> Self {
        let mut observation = Observation::default();
        let mut id = |loaded: &Loaded| {
            let (known, module) = (&mut observation.modules, &loaded.binary.module);
            let index = known
                .iter()
                .position(|other| other == module)
                .unwrap_or_else(|| (known.len(), known.push(module.clone())).0);
            ModuleId(index as u32)
        };
        let modules = loaded.iter().map(&mut id).collect();
        Self {
            reader,
            loaded,
            observation,
            modules,
            sites: Default::default(),
            calls: Default::default(),
            classes: Default::default(),
        }
    }

    pub fn address(&self, module: u32, address: u64) -> FileAddr {
        let index = (module as usize).wrapping_sub(1);
        FileAddr {
            module: self.modules.get(index).copied(),
            address: address.wrapping_sub(self.loaded.get(index).map_or(0, |loaded| loaded.bias)),
        }
    }

    pub fn site(&mut self, site: u32) -> Option<(SiteId, wire::Site)> {
        if let Some(known) = self.sites.get(&site) {
            return Some(*known);
        }
        let record = self.reader.record(|tables| &tables.sites, site).filter(|_| site != 0)?;
        let operand = match wire::Operand::from_number(record.operand)? {
            wire::Operand::Memory => Operand::Memory,
            wire::Operand::StringSource => Operand::StringSource,
            wire::Operand::StringDestination => Operand::StringDestination,
            wire::Operand::SystemCall => Operand::SystemCall,
            wire::Operand::Argument0 => Operand::CallArgument(0),
            wire::Operand::Argument1 => Operand::CallArgument(1),
            wire::Operand::Argument2 => Operand::CallArgument(2),
        };
        let known = (SiteId(self.observation.sites.len() as u32), record);
        self.observation.sites.push(Site { code: self.address(record.module, record.pc), operand });
        self.sites.insert(site, known);
        Some(known)
    }

    pub fn stack(&mut self, mut node: u32) -> Option<CallId> {
        let mut missing = Vec::new();
        while !self.calls.contains_key(&node)
            && let Some(call) = self.reader.record(|tables| &tables.calls, node).filter(|call| call.caller < node)
        {
            missing.push((node, call));
            node = call.caller;
        }
        let mut caller = self.calls.get(&node).copied();
        for (node, call) in missing.into_iter().rev() {
            let id = CallId(self.observation.calls.len() as u32);
            self.observation.calls.push(Call {
                address: self.address(call.module, call.pc),
                interrupted: call.interrupted != 0,
                caller,
            });
            self.calls.insert(node, id);
            caller = Some(id);
        }
        caller
    }

    /// `None` for accesses that are not to be counted.
    pub fn class(&mut self, class: u32) -> Option<ClassId> {
        // Each block of classes whose offsets are addresses is one class.
        let class =
            if class < wire::OVERFLOW_CLASS { class / wire::MAPPED_CLASSES * wire::MAPPED_CLASSES } else { class };
        if let Some(known) = self.classes.get(&class) {
            return Some(*known);
        }
        let record = self.reader.record(|tables| &tables.classes, class)?;
        let new = match ClassKind::from_number(record.kind)? {
            ClassKind::Ignored => return None,
            ClassKind::Histogram => return (record.owner < class).then(|| self.class(record.owner))?,
            ClassKind::Mapped => Class::Mapped,
            ClassKind::Stack => Class::Stack,
            ClassKind::Overflow => Class::Overflow,
            ClassKind::Static => Class::Static { start: self.address(record.owner, record.value) },
            kind @ (ClassKind::Heap | ClassKind::MixedHeap) => {
                // These sizes stand for blocks that a forked child has only inherited.
                let min_size = if kind == ClassKind::Heap { record.value } else { record.value / 2 + 1 };
                let stats = BlockStats { min_size, max_size: record.value, ..BlockStats::default() };
                Class::Heap { stack: self.stack(record.owner), stats, usage: None }
            }
        };
        let id = ClassId(self.observation.classes.len() as u32);
        self.observation.classes.push(new);
        self.classes.insert(class, id);
        Some(id)
    }

    pub fn spot(&mut self, cell: u64) -> Option<Spot> {
        let class = (cell >> OFFSET_BITS) as u32;
        let offset = if class < wire::MAPPED_CLASSES { cell } else { cell % (1 << OFFSET_BITS) };
        Some(Spot { class: self.class(class)?, offset })
    }
}
