//! Who allocates: heap blocks by site and by type.

mod findings;
mod sites;
pub mod timeline;

pub use findings::findings;
pub(crate) use sites::keep_concurrent_peaks;
pub use sites::{Blocks, Site, sites};

use crate::coverage::Coverage;
use crate::tree::{self, Direction, Node};
use crate::words::total;
use crate::{Error, Query, Source, Stack, lookup, require_mode};
use memops_profile::{Mode, Profile, StackTotal, Timeline, TypeId};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Heap<'a> {
    /// Of the whole recording, whatever the filter. This and `sites` are `None` when no allocator was found.
    pub totals: Option<Blocks>,
    pub sites: Option<Vec<Site<'a>>>,
    pub types: Vec<TypeBlocks<'a>>,
    pub lines: Vec<LineBlocks<'a>>,
    /// Weighted by `sorted_by`.
    pub tree: Option<Vec<Node<'a>>>,
    pub sorted_by: &'static str,
    pub timeline: Timeline,
    /// `None` unless accesses were counted.
    pub copies: Option<Vec<Events<'a>>>,
    pub ad_hoc: Vec<Events<'a>>,
    #[serde(skip)]
    pub direction: Option<Direction>,
    /// The sum of `sites`, where a filter left some out.
    #[serde(skip)]
    pub selected: Option<Blocks>,
    /// More than one process has a heap, so the peak is a sum of peaks.
    #[serde(skip)]
    pub several_processes: bool,
}

#[derive(Serialize)]
pub struct TypeBlocks<'a> {
    /// `None` for all the blocks with no known type.
    #[serde(rename = "type")]
    pub name: Option<&'a str>,
    #[serde(flatten)]
    pub blocks: Blocks,
}

/// All that one line of the program allocates, whatever called it.
#[derive(Serialize)]
pub struct LineBlocks<'a> {
    pub source: Source<'a>,
    #[serde(flatten)]
    pub blocks: Blocks,
}

#[derive(Serialize)]
pub struct Events<'a> {
    pub stack: Stack<'a>,
    pub events: u64,
    /// Bytes copied, or the sum of the events' weights.
    pub total: u64,
}

type Key = fn(&Blocks) -> u64;

/// Each adds up over sites, so that it can weigh a tree. The last three need counted accesses.
const KEYS: &[(&str, Key)] = &[
    ("bytes", |blocks| blocks.bytes),
    ("blocks", |blocks| blocks.blocks),
    ("peak", |blocks| blocks.peak_bytes),
    ("end", |blocks| blocks.end_bytes),
    ("temporary", |blocks| blocks.temporary_blocks),
    ("lifetime", |blocks| blocks.lifetime_ns),
    ("realloc", |blocks| blocks.realloc_moved_bytes),
    ("peak_bytes", |blocks| blocks.peak_bytes),
    ("end_bytes", |blocks| blocks.end_bytes),
    ("temporary_blocks", |blocks| blocks.temporary_blocks),
    ("read_bytes", |blocks| blocks.read_bytes.unwrap_or(0)),
    ("written_bytes", |blocks| blocks.written_bytes.unwrap_or(0)),
    ("unused", |blocks| blocks.used_bytes.map_or(0, |used| blocks.bytes.saturating_sub(used))),
];

pub fn require(profile: &Profile) -> Result<(), Error> {
    require_mode(profile, "the heap", &[Mode::Exact, Mode::Light])
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Heap<'a>, Error> {
    require(profile)?;
    let exact = profile.run.mode == Mode::Exact;
    let (sorted_by, key) = query.sort_key(if exact { KEYS } else { &KEYS[..KEYS.len() - 3] })?;
    let heaps = || profile.processes.iter().flat_map(|process| &process.heap);
    let found = heaps().next().is_some();
    let mut sites = sites(profile, &query.skip);
    let totals = Blocks::sum(sites.iter().map(|site| &site.blocks));
    let selection = Selection::new(profile, query)?;
    sites.retain(|site| selection.has(site.stack, site.ty));
    let rank = |blocks: &Blocks| (key(blocks), blocks.bytes);
    let sites = ranked(sites, |site| rank(&site.blocks));
    let weighted = sites.iter().map(|site| (site.stack, key(&site.blocks)));
    Ok(Heap {
        totals: found.then_some(totals),
        types: ranked(by_type(&sites), |entry| rank(&entry.blocks)),
        lines: ranked(by_line(&sites), |line| rank(&line.blocks)),
        tree: query.tree.map(|direction| tree::build(weighted, direction, query.expand)),
        sorted_by,
        timeline: timeline::combined(profile),
        copies: exact.then(|| events(profile, query, heaps().flat_map(|heap| &heap.copies))),
        ad_hoc: events(profile, query, heaps().flat_map(|heap| &heap.ad_hoc)),
        direction: query.tree,
        selected: selection.narrows().then(|| Blocks::sum(sites.iter().map(|site| &site.blocks))),
        several_processes: heaps().nth(1).is_some() || profile.merged > 1,
        sites: found.then_some(sites),
    })
}

/// `None` when no allocator was found.
pub fn totals(profile: &Profile) -> Option<Blocks> {
    let found = profile.processes.iter().any(|process| process.heap.is_some());
    found.then(|| Blocks::sum(sites(profile, &[]).iter().map(|site| &site.blocks)))
}

/// The busiest sites with no type, when missing debug info leaves little else to show.
pub(crate) fn untyped_sites<'a>(profile: &'a Profile, coverage: &Coverage) -> Vec<Site<'a>> {
    let mut sites = if coverage.lacks_debug_info() { sites(profile, &[]) } else { Vec::new() };
    let traffic = |site: &Site| total([site.blocks.read_bytes, site.blocks.written_bytes].into_iter().flatten());
    sites.retain(|site| site.ty.is_none() && traffic(site) > 0);
    sites.sort_by_key(|site| Reverse(traffic(site)));
    sites
}

/// The blocks that `-C` and `--filter` let through.
pub(crate) struct Selection<'q> {
    profile: &'q Profile,
    types: Option<Vec<TypeId>>,
    text: Option<&'q str>,
}

impl<'q> Selection<'q> {
    pub fn new(profile: &'q Profile, query: &'q Query) -> Result<Self, Error> {
        let types = lookup::chosen_types(profile, query)?;
        Ok(Self { profile, types, text: query.filter.as_deref() })
    }

    pub fn narrows(&self) -> bool {
        self.types.is_some() || self.text.is_some()
    }

    pub fn has(&self, stack: Stack, ty: Option<TypeId>) -> bool {
        let type_mentions = |text| ty.is_some_and(|ty| self.profile.type_name(ty).contains(text));
        self.types.as_ref().is_none_or(|types| ty.is_some_and(|ty| types.contains(&self.profile.element_of(ty))))
            && self.text.is_none_or(|text| stack.mentions(text) || type_mentions(text))
    }
}

fn ranked<T>(mut entries: Vec<T>, rank: impl Fn(&T) -> (u64, u64)) -> Vec<T> {
    entries.sort_by_key(|entry| Reverse(rank(entry)));
    entries
}

fn by_type<'a>(sites: &[Site<'a>]) -> Vec<TypeBlocks<'a>> {
    let mut types: BTreeMap<_, Blocks> = BTreeMap::new();
    for site in sites {
        types.entry(site.type_name).or_default().add(&site.blocks);
    }
    types.into_iter().map(|(name, blocks)| TypeBlocks { name, blocks }).collect()
}

fn by_line<'a>(sites: &[Site<'a>]) -> Vec<LineBlocks<'a>> {
    let mut lines = BTreeMap::new();
    for (source, site) in sites.iter().filter_map(|site| Some((site.stack.origin()?, site))) {
        lines.entry(source.key()).or_insert(LineBlocks { source, blocks: Blocks::default() }).blocks.add(&site.blocks);
    }
    lines.into_values().collect()
}

fn events<'a>(profile: &'a Profile, query: &Query, all: impl Iterator<Item = &'a StackTotal>) -> Vec<Events<'a>> {
    let mut by_stack = BTreeMap::new();
    for entry in all {
        let stack = Stack::new(profile, entry.stack).skipping(&query.skip);
        let sum = by_stack.entry(stack.id).or_insert(Events { stack, events: 0, total: 0 });
        sum.events = total([sum.events, entry.events]);
        sum.total = total([sum.total, entry.total]);
    }
    let mut events: Vec<_> = by_stack.into_values().collect();
    events.retain(|entry| query.lets_stack_through(entry.stack));
    events.sort_by_key(|entry| Reverse(entry.total));
    events
}
