//! Gathers the object evidence of a process: a layout for each class of heap blocks, and how many objects there are.

use crate::object::{Object, Survey};
use crate::process::ProcessNames;
use crate::root::Root;
use crate::statics::{Accessed, Data, Global};
use crate::types::Ty;
use memops_observed::{CallId, Class};
use memops_profile::TypeId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// How many wrappers a block is followed through, from the allocator outwards.
const MOST_WRAPPERS: usize = 8;

impl ProcessNames<'_> {
    pub fn survey_heap(&self) -> Vec<Object> {
        let classes = self.observation.classes.par_iter().enumerate().with_max_len(8);
        let mut objects: Vec<_> = classes.map(|(at, class)| self.survey(class, at)).collect();
        self.spread_arrays(&mut objects);
        objects
    }

    fn survey(&self, class: &Class, index: usize) -> Object {
        let Class::Heap { stack, stats, .. } = class else { return Object::default() };
        let mut survey = Survey::new(stats);
        let calls = std::iter::successors(*stack, |call| self.observation.calls[call.index()].caller);
        let mut header = 0;
        for call in calls.take(MOST_WRAPPERS) {
            let address = self.observation.calls[call.index()].address;
            let Some(module) = address.module else { break };
            let result = self.modules[module.index()].call_result(address.address);
            if let Some((ty, base)) = result.ty {
                survey.add_allocation(ty, header + base, result.in_array);
            }
            let Some(skipped) = result.returned else { break };
            header += skipped;
        }
        for tally in self.by_class.get(index) {
            if let Some(claim) = self.testimony(tally.site).claim() {
                survey.add(claim, &tally);
            }
        }
        survey.finish()
    }

    /// A growing array has a class for each size. One that no typed instruction touched is like the others.
    fn spread_arrays(&self, objects: &mut [Object]) {
        let heap_classes = || {
            self.observation.classes.iter().enumerate().filter_map(|(index, class)| match class {
                Class::Heap { stack: Some(stack), stats, .. } => Some((index, *stack, stats)),
                _ => None,
            })
        };
        let mut arrays: FxHashMap<CallId, Option<Root>> = FxHashMap::default();
        for (index, stack, stats) in heap_classes().filter(|&(index, ..)| !objects[index].is_blank()) {
            let array = objects[index].filling_array(stats);
            let known = arrays.entry(stack).or_insert(array);
            *known = known.filter(|known| {
                array.is_some_and(|array| (array.ty, array.bases.first) == (known.ty, known.bases.first))
            });
        }
        for (index, stack, stats) in heap_classes() {
            if let Some(Some(array)) = arrays.get(&stack).filter(|_| objects[index].is_blank()) {
                objects[index] = Object::resized(array, stats).unwrap_or_default();
            }
        }
    }

    /// The records that were allocated, and those in the variables that were accessed.
    pub fn object_counts(&self) -> Vec<(TypeId, u64)> {
        let mut counts: FxHashMap<Ty, u64> = FxHashMap::default();
        for (class, object) in self.observation.classes.iter().zip(&self.objects) {
            if let (Class::Heap { stats, .. }, Some(root)) = (class, object.main_root()) {
                *counts.entry(root.ty).or_default() += match object.filling_array(stats) {
                    Some(_) => stats.bytes.saturating_sub(stats.blocks * root.bases.first) / root.ty.size,
                    None => stats.blocks.saturating_mul(root.instances()),
                };
            }
        }
        for root in self.accessed_variables() {
            *counts.entry(root.ty).or_default() += root.instances();
        }
        let records = counts.into_iter().filter(|&(ty, count)| ty.is_record() && count != 0);
        let mut counts: Vec<_> = records.map(|(ty, count)| (self.type_id(ty), count)).collect();
        counts.sort_unstable();
        counts
    }

    /// By class.
    pub fn survey_statics(&self) -> Vec<Accessed> {
        let accessed_in = |(at, class): (usize, &Class)| {
            let mut found = Accessed::default();
            let Class::Static { start } = class else { return found };
            let mut offsets: Vec<_> = self.by_class.get(at).map(|tally| tally.offsets.first).collect();
            offsets.sort_unstable();
            offsets.dedup();
            for address in offsets.into_iter().map(|offset| start.address.wrapping_add(offset)) {
                if found.0.last().is_none_or(|last| !last.bytes().contains(&address)) {
                    found.0.extend(Some(self.read_data(start.module, address)).filter(|data| !data.bytes().is_empty()));
                }
            }
            found
        };
        self.observation.classes.par_iter().enumerate().with_max_len(8).map(accessed_in).collect()
    }

    fn accessed_variables(&self) -> Vec<Root> {
        let mut roots = FxHashMap::default();
        for (class, accessed) in self.observation.classes.iter().zip(&self.statics) {
            for data in &accessed.0 {
                if let (Class::Static { start }, Data::Variable(Global { bytes, root: Some(root), .. })) = (class, data)
                {
                    roots.insert((start.module, bytes.start), *root);
                }
            }
        }
        roots.into_values().collect()
    }
}
