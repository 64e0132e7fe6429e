//! What the scan at the end found lost, and what holds the rest.

use crate::findings::{Finding, FindingKind};
use crate::heap::Selection;
use crate::words::{self, total};
use crate::{Error, Query, Source, Stack, cost, names, require_mode};
use memops_profile::{Mode, Process, Profile, Reachability, TypeId};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Leaks<'a> {
    /// Definite, then indirect, then possible. These three are `None` where no scan could run.
    pub leaks: Option<Vec<Group<'a>>>,
    pub reachable_bytes: Option<u64>,
    pub reachable: Option<Vec<Group<'a>>>,
    pub suppressions: Vec<Suppressed>,
    /// Processes that ended with live blocks and were not scanned.
    pub unscanned_processes: u64,
}

#[derive(Serialize)]
pub struct Group<'a> {
    pub kind: Reachability,
    pub stack: Stack<'a>,
    #[serde(skip)]
    pub ty: Option<TypeId>,
    #[serde(rename = "type")]
    pub type_name: Option<&'a str>,
    pub blocks: u64,
    pub bytes: u64,
    /// The places that lead to one of the blocks, root first.
    pub held_by: &'a [String],
}

/// What one pattern hid. A leak counts for every pattern that matches it.
#[derive(Serialize)]
pub struct Suppressed {
    pub pattern: String,
    pub blocks: u64,
    pub bytes: u64,
}

impl Leaks<'_> {
    /// The blocks and the bytes of one kind of leak.
    pub fn lost(&self, kind: Reachability) -> (u64, u64) {
        let groups = || self.leaks.iter().flatten().filter(|group| group.kind == kind);
        (total(groups().map(|group| group.blocks)), total(groups().map(|group| group.bytes)))
    }

    /// Definitely and indirectly lost. `None` where no scan could run.
    pub fn leaked_bytes(&self) -> Option<u64> {
        self.leaks
            .as_ref()
            .map(|_| total([Reachability::Definite, Reachability::Indirect].map(|kind| self.lost(kind).1)))
    }
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Leaks<'a>, Error> {
    require_mode(profile, "leaks", &[Mode::Exact, Mode::Light])?;
    let (_, key) = query.sort_key::<fn(&Group) -> u64>(&[("bytes", |g| g.bytes), ("blocks", |g| g.blocks)])?;
    let selection = Selection::new(profile, query)?;
    let (mut groups, suppressions) = groups(profile, query);
    groups.retain(|group| selection.has(group.stack, group.ty));
    groups.sort_by_key(|group| (group.kind, Reverse(key(group))));
    let (reachable, leaks): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| group.kind == Reachability::Reachable);
    let scanned = profile.processes.iter().any(|process| process.leaks.is_some());
    Ok(Leaks {
        leaks: scanned.then_some(leaks),
        reachable_bytes: scanned.then(|| total(reachable.iter().map(|group| group.bytes))),
        reachable: scanned.then_some(reachable),
        suppressions,
        unscanned_processes: profile.processes.iter().filter(|process| missed_its_scan(process)).count() as u64,
    })
}

pub(crate) fn missed_its_scan(process: &Process) -> bool {
    // A program that calls `exec` has no status, and no use for its heap.
    let ended = process.identity.status.or(process.identity.signal).is_some();
    let mut sites = process.heap.iter().flat_map(|heap| &heap.sites);
    ended && process.leaks.is_none() && sites.any(|site| site.stats.end_blocks > 0)
}

/// The groups of all processes, less the leaks that are suppressed.
fn groups<'a>(profile: &'a Profile, query: &Query) -> (Vec<Group<'a>>, Vec<Suppressed>) {
    let unused = |pattern: &str| Suppressed { pattern: pattern.to_owned(), blocks: 0, bytes: 0 };
    let mut suppressed: Vec<_> = query.suppressions.patterns().map(unused).collect();
    let mut groups = BTreeMap::new();
    for found in profile.processes.iter().flat_map(|process| &process.leaks).flat_map(|leaks| &leaks.groups) {
        let (kind, ty, stack) =
            (found.state, found.ty.map(|ty| profile.unwrapped(ty)), Stack::new(profile, found.stack));
        let matching = if kind == Reachability::Reachable { Vec::new() } else { query.suppressions.matching(stack) };
        for &index in &matching {
            suppressed[index].blocks = total([suppressed[index].blocks, found.blocks]);
            suppressed[index].bytes = total([suppressed[index].bytes, found.bytes]);
        }
        if matching.is_empty() {
            let stack = stack.skipping(&query.skip);
            let type_name = ty.map(|ty| profile.type_name(ty));
            let empty = Group { kind, stack, ty, type_name, blocks: 0, bytes: 0, held_by: &[] };
            let group = groups.entry((kind, stack.id, ty)).or_insert(empty);
            group.blocks = total([group.blocks, found.blocks]);
            group.bytes = total([group.bytes, found.bytes]);
            if group.held_by.is_empty() {
                group.held_by = &found.held_by;
            }
        }
    }
    (groups.into_values().collect(), suppressed)
}

/// What one source line lost of one type.
struct Loss<'a> {
    origin: Option<Source<'a>>,
    ty: Option<TypeId>,
    blocks: u64,
    bytes: u64,
    indirect_bytes: u64,
}

/// One for each line and type with a definite leak.
pub fn findings<'a>(profile: &'a Profile, query: &Query) -> Vec<Finding<'a>> {
    let (groups, _) = groups(profile, query);
    let of_kind = |kind| groups.iter().filter(move |group| group.kind == kind);
    let key = |group: &Group<'a>| (group.stack.origin().map(Source::key), group.ty);
    let mut losses = BTreeMap::new();
    for group in of_kind(Reachability::Definite) {
        let empty = Loss { origin: group.stack.origin(), ty: group.ty, blocks: 0, bytes: 0, indirect_bytes: 0 };
        let loss = losses.entry(key(group)).or_insert(empty);
        loss.blocks = total([loss.blocks, group.blocks]);
        loss.bytes = total([loss.bytes, group.bytes]);
    }
    // The scan does not say which lost block holds another. It is certain only where a single line loses any.
    let only_loss =
        losses.keys().next().copied().filter(|_| losses.len() == 1 && query.suppressions.patterns().count() == 0);
    for group in of_kind(Reachability::Indirect) {
        if let Some(loss) = losses.get_mut(&only_loss.unwrap_or_else(|| key(group))) {
            loss.indirect_bytes = total([loss.indirect_bytes, group.bytes]);
        }
    }
    losses.into_values().map(|loss| finding(profile, &loss)).collect()
}

fn finding<'a>(profile: &Profile, loss: &Loss<'a>) -> Finding<'a> {
    const NAME_WIDTH: usize = 40;
    let record = loss.ty.filter(|&ty| profile.ty(ty).record_kind().is_some()).map(|ty| profile.type_name(ty));
    let mut text = format!("{} in {}", words::bytes(loss.bytes), words::plural(loss.blocks, "block"));
    text.extend(record.map(|name| format!(" of {}", names::shorten(name, NAME_WIDTH))));
    text.extend(loss.origin.map(|origin| format!(" from {origin}")));
    text.extend(
        (loss.indirect_bytes > 0).then(|| format!(", and {} more lost indirectly", words::bytes(loss.indirect_bytes))),
    );
    Finding {
        kind: FindingKind::Leak,
        subject: record.map(str::to_owned).or(loss.origin.map(Source::function)).unwrap_or_default(),
        text,
        source: loss.origin,
        fix: format!("Free {} before the last pointer is dropped", if loss.blocks == 1 { "it" } else { "each" }),
        more: vec!["leaks".into()],
        cost_ns: total([loss.bytes, loss.indirect_bytes]).saturating_mul(cost::WASTED_BYTE_NS),
    }
}
