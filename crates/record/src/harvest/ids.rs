//! From the agent's ids to an observation's. Only what is asked for is carried over, since a forked child inherits
//! tables that it barely uses.

use super::Reader;
use crate::modules::Loaded;
use memops_observed::{Call, CallId, Class, ClassId, FileAddr, ModuleId, Observation, Operand, Site, SiteId, Spot};
use memops_profile::BlockStats;
use memops_wire::{self as wire, ClassKind, OFFSET_BITS};

pub struct Ids<'a> {
    reader: &'a Reader<'a>,
    loaded: &'a [Loaded],
    pub observation: Observation,
    modules: Vec<ModuleId>,
    sites: Renumbering,
    /// The agent's record of each of the observation's sites.
    site_records: Vec<wire::Site>,
    calls: Renumbering,
    classes: Renumbering,
}

/// By the agent's id, the observation's plus one. Zero for an id that has not been asked for.
#[derive(Default)]
struct Renumbering(Vec<u32>);

impl Renumbering {
    fn get(&self, old: u32) -> Option<u32> {
        self.0.get(old as usize)?.checked_sub(1)
    }

    /// Adds the record that `old` stands for to its table, and returns its index there.
    fn add<T>(&mut self, old: u32, table: &mut Vec<T>, record: T) -> u32 {
        self.0.resize(self.0.len().max(old as usize + 1), 0);
        table.push(record);
        self.0[old as usize] = table.len() as u32;
        table.len() as u32 - 1
    }
}

impl<'a> Ids<'a> {
    pub fn new(reader: &'a Reader<'a>, loaded: &'a [Loaded]) -> Self {
        let mut observation = Observation::default();
        let mut id = |loaded: &Loaded| {
            let (known, module) = (&mut observation.modules, &loaded.binary.module);
            let index = known.iter().position(|other| other == module).unwrap_or(known.len());
            known.extend((index == known.len()).then(|| module.clone()));
            ModuleId(index as u32)
        };
        let modules = loaded.iter().map(&mut id).collect();
        let (sites, site_records, calls, classes) = Default::default();
        Self { reader, loaded, observation, modules, sites, site_records, calls, classes }
    }

    fn address(&self, module: u32, address: u64) -> FileAddr {
        let index = (module as usize).wrapping_sub(1);
        FileAddr {
            module: self.modules.get(index).copied(),
            address: address.wrapping_sub(self.loaded.get(index).map_or(0, |loaded| loaded.bias)),
        }
    }

    #[inline]
    pub fn site(&mut self, site: u32) -> Option<(SiteId, wire::Site)> {
        let id = self.sites.get(site).or_else(|| self.add_site(site))?;
        Some((SiteId(id), self.site_records[id as usize]))
    }

    fn add_site(&mut self, site: u32) -> Option<u32> {
        let record = self.reader.record(|tables| &tables.sites, site).filter(|_| site != 0)?;
        let operand = operand_of(&record)?;
        let code = self.address(record.module, record.pc);
        self.site_records.push(record);
        Some(self.sites.add(site, &mut self.observation.sites, Site { code, operand }))
    }

    pub fn stack(&mut self, mut node: u32) -> Option<CallId> {
        let mut missing = Vec::new();
        while self.calls.get(node).is_none()
            && let Some(call) = self.reader.record(|tables| &tables.calls, node).filter(|call| call.caller < node)
        {
            missing.push((node, call));
            node = call.caller;
        }
        let mut caller = self.calls.get(node).map(CallId);
        for (node, call) in missing.into_iter().rev() {
            let call = Call { address: self.address(call.module, call.pc), interrupted: call.interrupted != 0, caller };
            caller = Some(CallId(self.calls.add(node, &mut self.observation.calls, call)));
        }
        caller
    }

    /// `None` for accesses that are not to be counted.
    #[inline]
    pub fn class(&mut self, class: u32) -> Option<ClassId> {
        // Each block of classes whose offsets are addresses is one class.
        let class =
            if class < wire::OVERFLOW_CLASS { class / wire::MAPPED_CLASSES * wire::MAPPED_CLASSES } else { class };
        self.classes.get(class).map(ClassId).or_else(|| self.add_class(class))
    }

    fn add_class(&mut self, class: u32) -> Option<ClassId> {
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
        Some(ClassId(self.classes.add(class, &mut self.observation.classes, new)))
    }

    #[inline]
    pub fn spot(&mut self, cell: u64) -> Option<Spot> {
        Some(Spot { class: self.class(wire::class_of(cell))?, offset: offset_in_class(cell) })
    }
}

pub fn operand_of(site: &wire::Site) -> Option<Operand> {
    Some(match wire::Operand::from_number(site.operand)? {
        wire::Operand::Memory => Operand::Memory,
        wire::Operand::StringSource => Operand::StringSource,
        wire::Operand::StringDestination => Operand::StringDestination,
        wire::Operand::SystemCall => Operand::SystemCall,
        wire::Operand::Argument0 => Operand::CallArgument(0),
        wire::Operand::Argument1 => Operand::CallArgument(1),
        wire::Operand::Argument2 => Operand::CallArgument(2),
    })
}

/// In mapped memory, that is the address.
pub fn offset_in_class(cell: u64) -> u64 {
    if cell >> OFFSET_BITS < wire::MAPPED_CLASSES.into() { cell } else { cell % (1 << OFFSET_BITS) }
}
