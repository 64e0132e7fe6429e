//! From a process's segment to an [`Observation`].

mod advice;
mod fresh;
mod groups;
mod heap;
mod ids;
mod leaks;
mod locks;
mod malloc;
mod reserve;
mod sharing;
mod tallies;

use crate::inject;
use crate::modules::Loaded;
use crate::relay::Counted;
use crate::session::Session;
use crate::watcher::Watcher;
pub use fresh::Fresh;
use ids::Ids;
use memops_observed::{CallTotal, HeapEvents, Incident, Observation};
use memops_sys::shared::Segment;
use memops_wire::{Header, Loss, Table, Tables, TotalKind};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use zerocopy::{FromBytes, Immutable};

/// A segment's tables, by a layout that the program cannot have overwritten.
pub struct Reader<'a> {
    pub segment: &'a Segment,
    pub layout: Tables,
}

impl<'a> Reader<'a> {
    pub fn of(watcher: &'a Watcher) -> Self {
        Self::new(&watcher.segment, watcher.segment_bytes)
    }

    pub fn new(segment: &'a Segment, bytes: u64) -> Self {
        Self { segment, layout: Tables::laid_out(bytes) }
    }

    pub fn header(&self) -> &Header {
        self.segment.head()
    }

    pub fn len<T>(&self, table: fn(&Tables) -> &Table<T>) -> u64 {
        table(&self.header().tables).len.load(Acquire).min(table(&self.layout).capacity)
    }

    pub fn records<T: FromBytes + Immutable>(&self, table: fn(&Tables) -> &Table<T>) -> impl Iterator<Item = T> {
        self.records_from(table, 0)
    }

    pub fn records_from<T: FromBytes + Immutable>(
        &self,
        table: fn(&Tables) -> &Table<T>,
        first: u32,
    ) -> impl Iterator<Item = T> {
        let offset = table(&self.layout).offset + u64::from(first) * size_of::<T>() as u64;
        self.segment.records(offset, self.len(table).saturating_sub(first.into()))
    }

    pub fn record<T: FromBytes + Immutable>(&self, table: fn(&Tables) -> &Table<T>, index: u32) -> Option<T> {
        self.records_from(table, index).next()
    }
}

/// The part of an observation that takes longest, and needs nothing of the process but its segment.
pub struct Accesses<'a> {
    ids: Ids<'a>,
    windows: Option<advice::Windows>,
    /// Bits of [`Loss`].
    losses: u32,
}

impl<'a> Accesses<'a> {
    pub fn read(reader: &'a Reader, session: &Session, modules: &'a [Loaded], relayed: Counted) -> Self {
        let losses = reader.header().losses.load(Relaxed) | relayed.losses;
        let (mut ids, mut windows) = (Ids::new(reader, modules), None);
        rayon::in_place_scope(|scope| {
            if session.options.count_accesses && session.options.cache.is_some() {
                scope.spawn(|_| windows = Some(advice::Windows::read(reader)));
            }
            let mut usage = session.options.count_accesses.then(heap::Usage::default);
            tallies::collect(reader, relayed, &mut ids, usage.as_mut());
            heap::add_blocks(reader, &mut ids, session.clock(), usage);
        });
        Self { ids, windows, losses }
    }
}

pub fn observe(watcher: &Watcher, Accesses { mut ids, windows, losses }: Accesses) -> Observation {
    let (reader, session, clock) = (Reader::of(watcher), &watcher.session, watcher.session.clock());
    let mut events = HeapEvents {
        peak_ns: clock.time_ns(reader.header().heap.peak_tick.load(Relaxed)),
        timeline: watcher.sampler.timeline.clone(),
        ..HeapEvents::default()
    };
    let incidents = add_totals(&reader, &mut ids, &mut events);
    let has_heap = watcher.modules.iter().any(|module| module.binary.elf.has_allocator())
        || reader.len(|tables| &tables.heap_stats) > 0;
    if !has_heap {
        let name = watcher.name();
        session.warn(format!(
            "no allocator was found in {name}, so its heap is not recorded\n  \
             keep its symbols, or name its functions with `--allocator ALLOCATE,FREE`"
        ));
    }
    for loss in (0..32u32).filter(|bit| losses >> bit & 1 != 0).filter_map(Loss::from_number) {
        session.missed(describe(watcher, loss));
    }
    Observation {
        identity: watcher.identity.clone(),
        heap: has_heap.then_some(events),
        leaks: leaks::collect(&mut ids, watcher).filter(|_| has_heap),
        locks: locks::collect(&reader, &mut ids, watcher),
        malloc: malloc::collect(&reader, &mut ids, watcher),
        sharing: sharing::collect(&reader, &mut ids, watcher),
        advice: windows.map(|windows| windows.renumbered(&mut ids)),
        incidents,
        ..ids.observation
    }
}

/// Adds the copies and ad hoc events, and returns the program's own mistakes.
fn add_totals(reader: &Reader, ids: &mut Ids, events: &mut HeapEvents) -> Vec<Incident> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for total in reader.records(|tables| &tables.totals) {
        let sums = totals.entry((total.kind, total.stack)).or_default();
        *sums = (sums.0.saturating_add(total.events), sums.1.saturating_add(total.sum));
    }
    let mut incidents = Vec::new();
    for ((kind, stack), (count, total)) in totals {
        let stack = ids.stack(stack);
        let mut incident = |text: &str| incidents.push(Incident { text: text.into(), stack, count });
        match TotalKind::from_number(kind) {
            Some(TotalKind::Copy) => events.copies.push(CallTotal { stack, events: count, total }),
            Some(TotalKind::AdHoc) => events.ad_hoc.push(CallTotal { stack, events: count, total }),
            Some(TotalKind::BadFree) => incident("a double free, or a free of an unknown pointer"),
            Some(TotalKind::BadRequest) => incident("a histogram request for an address that is no block"),
            None => {}
        }
    }
    incidents
}

/// The warning that a table had no room for all that it was to hold.
fn table_was_full(watcher: &Watcher, table: &str, consequence: &str) -> String {
    let way_out = if watcher.segment_bytes < inject::SEGMENT_BYTES {
        "a higher `ulimit -v` gives it more room"
    } else {
        "record a shorter run, or a smaller part of the program"
    };
    format!("the table of {table} was full, so {consequence}\n  {way_out}")
}

fn describe(watcher: &Watcher, loss: Loss) -> String {
    let text = match loss {
        Loss::Sites => return table_was_full(watcher, "instructions", "some are not counted"),
        Loss::Stacks => return table_was_full(watcher, "stacks", "some are cut short"),
        Loss::Classes => return table_was_full(watcher, "allocation sites", "some blocks have none"),
        Loss::Tallies => return table_was_full(watcher, "counters", "some accesses have no object"),
        Loss::Blocks => return table_was_full(watcher, "large blocks", "some are not recorded"),
        Loss::Histogram => "the histograms ran out of room, so some are incomplete\n  request fewer or smaller ones",
        Loss::Child => {
            "a forked child could not reach the recorder, and is not recorded\n  it may be in another IPC namespace"
        }
        Loss::Instruction => {
            "the program has a far branch or loads %gs, which gives SIGILL, or sets the trap flag, which gives no traps\n  use `--mode sample`"
        }
    };
    text.into()
}
