//! The allocator's own events and memory.

use crate::process::ProcessNames;
use memops_observed::Class;
use memops_profile::malloc::{EventTotal, Firing, Held, Malloc, Pin};
use std::collections::BTreeMap;

impl ProcessNames<'_> {
    pub fn malloc(&self) -> Option<Malloc> {
        let observed = self.observation.malloc.as_ref()?;
        let (mut totals, mut firings) = (BTreeMap::<_, EventTotal>::new(), Vec::new());
        for firing in &observed.firings {
            let (name, stack) = (&firing.name, self.allocation_stack(firing.stack));
            let (events, grown_bytes, returned_bytes) = (firing.events, firing.grown_bytes, firing.returned_bytes);
            let total =
                EventTotal { name: name.clone(), stack, events, grown_bytes, returned_bytes, wait_ns: firing.wait_ns };
            totals.entry((name, stack)).and_modify(|sum| sum.absorb(&total)).or_insert(total);
            let (time_ns, tid, arguments) = (firing.time_ns, firing.tid, firing.arguments.clone());
            firings.push(Firing { name: name.clone(), time_ns, tid, arguments, stack });
        }
        firings.sort_by_key(|firing| firing.time_ns);
        let mut pins = BTreeMap::<_, Held>::new();
        for &(class, held) in &observed.held {
            if let Class::Heap { stack, .. } = self.class(class) {
                let ty = self.class_type(class).map(|ty| self.type_id(ty));
                *pins.entry((self.allocation_stack(*stack), ty)).or_default() += held;
            }
        }
        Some(Malloc {
            allocator: observed.allocator,
            probes: observed.probes,
            totals: totals.into_values().collect(),
            firings,
            arenas: observed.arenas.clone(),
            ledger: observed.ledger,
            pinned_by: pins.into_iter().map(|((stack, ty), held)| Pin { stack, ty, held }).collect(),
        })
    }
}
