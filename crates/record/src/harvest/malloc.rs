//! The allocator's own events and memory.

use super::{Ids, Reader};
use crate::malloc;
use crate::watcher::Watcher;
use memops_observed::malloc::{Firing, Malloc};
use memops_profile::malloc::{Allocator, Arena};
use memops_wire::malloc::{EVENT_NAMES, Event};
use std::collections::BTreeMap;

/// How many of an arena's threads are kept by id.
const NAMED_THREADS: usize = 64;

pub fn collect(reader: &Reader, ids: &mut Ids, watcher: &Watcher) -> Option<Malloc> {
    let (probes, allocator, clock) = (malloc::probes(watcher), malloc::allocator(watcher), watcher.session.clock());
    let (mut firings, mut arenas) = (Vec::new(), BTreeMap::<Option<u64>, Arena>::new());
    if allocator == Allocator::Glibc {
        arenas.insert(None, Arena { threads: 1, tids: vec![watcher.identity.pid], ..Arena::default() });
    }
    for record in reader.records(|tables| &tables.firings) {
        let name = EVENT_NAMES.get(usize::from(record.event)).copied().or_else(|| probes?.name(record.event));
        let Some(name) = name else { continue };
        if let Some(Event::ArenaNew | Event::ArenaReuse | Event::ArenaReuseFreeList) = Event::from_number(record.event)
        {
            let arena = arenas.entry(Some(record.arena).filter(|&heap| heap != 0)).or_default();
            if !arena.tids.contains(&record.tid) || record.events > 1 {
                arena.threads = arena.threads.saturating_add(record.events);
                arena.tids.extend((arena.tids.len() < NAMED_THREADS).then_some(record.tid));
            }
        }
        let arguments = record.arguments.iter().take(record.arity.into()).enumerate();
        firings.push(Firing {
            name: name.to_owned(),
            time_ns: clock.time_ns(record.tick),
            tid: record.tid,
            arguments: arguments
                .map(|(index, word)| (record.known >> index & 1 != 0).then_some(*word as i64))
                .collect(),
            stack: ids.stack(record.stack),
            events: record.events,
            grown_bytes: record.grown_bytes,
            returned_bytes: record.returned_bytes,
            wait_ns: clock.span_ns(record.wait_ticks),
        });
    }
    let accounts = watcher.accounts.as_ref();
    for (address, memory) in accounts.iter().flat_map(|accounts| &accounts.arenas) {
        arenas.entry(*address).or_default().memory = Some(*memory);
    }
    let held = accounts.iter().flat_map(|accounts| &accounts.held);
    Some(Malloc {
        allocator,
        probes: probes.is_some() && allocator <= Allocator::Glibc,
        firings,
        arenas: arenas.into_iter().map(|(address, arena)| Arena { address, ..arena }).collect(),
        ledger: accounts.map(|accounts| accounts.ledger),
        held: held.filter_map(|(class, held)| Some((ids.class(*class)?, *held))).collect(),
    })
}
