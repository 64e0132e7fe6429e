//! The names of one process: the context through which every kind of observation is named.
//!
//! | From | To | Method |
//! |---|---|---|
//! | a site, a class and offsets | the outermost type and its members | [`ProcessNames::name`] |
//! | a `Spot` | a place, such as `ledger::mutex` | [`ProcessNames::place`] |
//! | a class | the type of its blocks | [`ProcessNames::class_type`] |
//! | a `CallId` | a stack | [`ProcessNames::stack`], [`ProcessNames::allocation_stack`] |
//! | a site | its source line | [`ProcessNames::code`] |

use crate::accesses::Accesses;
use crate::claim::{SILENCE, Testimony};
use crate::groups::Groups;
use crate::join::{Named, Touch, Verdict};
use crate::mappings::Mappings;
use crate::modules::ModuleNames;
use crate::object::Object;
use crate::statics::{Accessed, Data, Global};
use crate::types::Ty;
use crate::{Namer, alike, lock};
use memops_observed::{Class, ClassId, FileAddr, ModuleId, Observation, Offsets, SiteId, Spot};
use memops_profile::{Incident, Mode, Process, StackId, TypeId, UnknownReason};
use rayon::prelude::*;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

pub(crate) struct ProcessNames<'a> {
    pub namer: &'a Namer,
    pub observation: &'a Observation,
    pub modules: Vec<Arc<ModuleNames>>,
    pub by_site: Groups<'a>,
    pub by_class: Groups<'a>,
    /// By site. Asked for when first needed.
    testimonies: Vec<OnceLock<&'static Testimony>>,
    /// By class. Empty for those that are not on the heap.
    pub objects: Vec<Object>,
    pub layouts: alike::Layouts,
    /// By class. Empty for those that are not static data.
    pub statics: Vec<Accessed>,
    /// Surveyed when first needed.
    pub mappings: OnceLock<Mappings>,
    /// By call.
    pub stacks: OnceLock<Vec<Option<StackId>>>,
}

impl<'a> ProcessNames<'a> {
    pub fn new(namer: &'a Namer, observation: &'a Observation) -> Self {
        let Observation { sites, classes, .. } = observation;
        let (by_site, by_class) = rayon::join(
            || Groups::new(observation, sites.len(), |tally| tally.site.index()),
            || Groups::new(observation, classes.len(), |tally| tally.class.index()),
        );
        let mut names = Self {
            by_site,
            by_class,
            namer,
            observation,
            modules: (observation.modules.iter().zip((0..).map(ModuleId)))
                .map(|(module, id)| match observation.sampled.missing.contains(&id) {
                    true => namer.modules.missing(module),
                    false => namer.modules.open(module).0,
                })
                .collect(),
            testimonies: vec![OnceLock::new(); observation.sites.len()],
            objects: Vec::new(),
            layouts: Default::default(),
            statics: Vec::new(),
            mappings: OnceLock::new(),
            stacks: OnceLock::new(),
        };
        names.modules.iter().filter_map(|module| module.debug()).for_each(|debug| debug.hasten());
        names.question_sites();
        let others = || {
            // Surveyed now, so that no thread of the pool waits for it.
            (namer.mode == Mode::Exact).then(|| names.mappings());
            names.survey_statics()
        };
        (names.statics, names.objects) = rayon::join(others, || names.survey_heap());
        names.layouts = alike::Layouts::new(observation, &names.objects, &names.statics);
        names
    }

    pub fn into_process(self) -> Process {
        let (mut advice, mut accesses) = (None, Accesses::default());
        let rest = rayon::in_place_scope(|scope| {
            scope.spawn(|_| advice = self.advice());
            // Resolved now, since the pool would come to them only after all else.
            self.stacks();
            scope.spawn(|_| accesses = self.accesses());
            self.without_accesses()
        });
        let Accesses { named: accesses, on_stacks: stack_accesses, agreement } = accesses;
        Process { advice, accesses, stack_accesses, agreement, ..rest }
    }

    fn without_accesses(&self) -> Process {
        let incidents = self.observation.incidents.iter().map(|incident| Incident {
            text: incident.text.clone(),
            stack: self.allocation_stack(incident.stack),
            count: incident.count,
        });
        Process {
            identity: self.observation.identity.clone(),
            objects: self.object_counts(),
            heap: self.heap(),
            leaks: self.leaks(),
            locks: self.locks(),
            malloc: self.malloc(),
            sharing: self.sharing(),
            samples: self.observation.sampled.samples,
            cpu: self.cpu(),
            incidents: incidents.collect(),
            ..Process::default()
        }
    }

    /// Analyses the code that matters in parallel, in address order, so that a function mostly stays on one thread.
    fn question_sites(&self) {
        let is_needed = |class: &Class| match class {
            Class::Heap { .. } => true,
            Class::Stack => false,
            _ => self.namer.mode != Mode::Light,
        };
        let code = |site: &SiteId| self.observation.sites[site.index()].code;
        let mut sites: Vec<_> = (0..self.observation.sites.len() as u32).map(SiteId).collect();
        sites.par_sort_unstable_by_key(|site| (code(site).module, code(site).address));
        sites.par_iter().with_min_len(64).with_max_len(256).for_each(|&site| {
            let mut tallies = self.by_site.indexes(site.index()).iter().map(|&index| self.observation.tally(index));
            if tallies.any(|tally| is_needed(self.class(tally.class))) {
                self.testimony(site);
            }
        });
    }

    pub fn class(&self, class: ClassId) -> &'a Class {
        &self.observation.classes[class.index()]
    }

    pub fn testimony(&self, id: SiteId) -> &Testimony {
        self.testimonies[id.index()].get_or_init(|| {
            let site = self.observation.sites[id.index()];
            let module = site.code.module.map(|module| &self.modules[module.index()]);
            module.map_or(&SILENCE, |module| module.testimony(site.code.address, site.operand))
        })
    }

    /// What a site's accesses of `width` bytes at these offsets of a class touched.
    pub fn name(&self, site: SiteId, class: ClassId, offsets: Offsets, width: u64) -> (Named, Verdict) {
        let touch = Touch { testimony: self.testimony(site), offsets, width: width.max(1) };
        match (self.class(class), self.observation.sites[site.index()].code.module) {
            (Class::Mapped, module @ Some(_)) => self.mappings().name(touch, module),
            _ => self.name_touch(touch, class),
        }
    }

    pub fn name_touch(&self, touch: Touch, class: ClassId) -> (Named, Verdict) {
        match self.class(class) {
            Class::Heap { .. } => touch.in_block(&self.objects[class.index()]),
            Class::Static { start } => self.name_static(touch, class, *start),
            // A sample has this class when its instruction overwrote the pointer.
            Class::Overflow if self.namer.mode == Mode::Sample => (touch.by_code(), Verdict::Untested),
            Class::Overflow => (touch.by_code().or_unknown(UnknownReason::Overflow), Verdict::Untested),
            Class::Mapped => self.mappings().name(touch, None),
            Class::Stack => (touch.by_code(), Verdict::Untested),
        }
    }

    fn name_static(&self, touch: Touch, class: ClassId, start: FileAddr) -> (Named, Verdict) {
        let address = |offset: u64| start.address.wrapping_add(offset);
        let offsets =
            Offsets { first: address(touch.offsets.first), last: address(touch.offsets.last), ..touch.offsets };
        let by_code = match &*self.data_at(Spot { class, offset: touch.offsets.first }) {
            Data::Variable(Global { bytes, .. }) if !bytes.contains(&offsets.last) => touch.by_code(),
            Data::Variable(Global { root: Some(root), name, .. }) => {
                return Touch { offsets, ..touch }.in_variable(root, name);
            }
            Data::Variable(_) => touch.by_code().or_unknown(UnknownReason::NoDebugInfo),
            Data::Compiler(bytes, name) => match start.module.filter(|_| !bytes.contains(&offsets.last)) {
                Some(module) => self.modules[module.index()].table_words(offsets.first, offsets.last),
                None => name.clone(),
            }
            .unwrap_or_else(|| touch.by_code().or_unknown(UnknownReason::CompilerData)),
            Data::Unknown => touch.by_code(),
        };
        (by_code, Verdict::Untested)
    }

    /// Unknown unless the spot is in static data.
    pub fn data_at(&self, spot: Spot) -> Cow<'_, Data> {
        let Class::Static { start } = self.class(spot.class) else { return Cow::Owned(Data::Unknown) };
        let address = start.address.wrapping_add(spot.offset);
        let known = self.statics[spot.class.index()].at(address);
        known.map_or_else(|| Cow::Owned(self.read_data(start.module, address)), Cow::Borrowed)
    }

    pub fn read_data(&self, module: Option<ModuleId>, address: u64) -> Data {
        module.map_or(Data::Unknown, |module| self.modules[module.index()].data_at(address))
    }

    /// The type of a class's blocks, or of their elements.
    pub fn class_type(&self, class: ClassId) -> Option<Ty> {
        self.objects[class.index()].main_root().map(|root| root.ty)
    }

    /// Puts a type in the profile.
    pub fn type_id(&self, ty: Ty) -> TypeId {
        lock(&self.namer.tables).ty(ty)
    }
}

impl Named {
    /// Gives a better reason for a lack of evidence.
    fn or_unknown(self, reason: UnknownReason) -> Self {
        match self {
            Named::Unknown(UnknownReason::NoEvidence | UnknownReason::NoDebugInfo) => Named::Unknown(reason),
            named => named,
        }
    }
}
