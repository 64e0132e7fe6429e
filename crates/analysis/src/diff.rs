//! What got better and worse between two recordings. Entries are matched by names, never by addresses or lines.

use crate::findings::{self, Finding};
use crate::metrics::{METRICS, Unit};
use crate::words::total;
use crate::{Measured, Query, Source, Stack, TallyKey, heap, leaks, locks, members, names};
use memops_profile::{Mode, Profile, Reachability};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Diff<'a> {
    pub totals: Vec<Change>,
    /// Each of these lists is `None` unless both recordings have its view.
    pub members: Option<Changes>,
    pub sites: Option<Changes>,
    pub leaks: Option<Changes>,
    pub locks: Option<Changes>,
    pub findings_gone: Vec<Finding<'a>>,
    pub findings_new: Vec<Finding<'a>>,
    pub warnings: Vec<String>,
}

/// For each name, the metrics that changed. Those with the largest change in their first metric come first.
pub type Changes = Vec<Entry>;

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    /// For a stack, its functions, innermost first.
    pub functions: Option<Vec<String>>,
    pub changes: Vec<Change>,
}

/// What one recording lacks counts as 0 in it.
#[derive(Clone, Copy, Serialize)]
pub struct Change {
    pub metric: &'static str,
    pub unit: Unit,
    pub old: u64,
    pub new: u64,
}

/// One recording's side of a list: a name, the functions of its stack, and a value for each metric.
type Rows = Vec<(String, Option<Vec<String>>, Vec<u64>)>;

pub fn view<'a>(old: &'a Profile, new: &'a Profile, query: &Query) -> Diff<'a> {
    let same_cache = old.run.cache == new.run.cache;
    let totals = METRICS.iter().filter(|metric| same_cache || !metric.modelled).filter_map(|metric| {
        let [old, new] = [old, new].map(|profile| (metric.value)(profile, query).ok());
        Some(Change { metric: metric.names[0], unit: metric.unit, old: old?, new: new? })
    });
    let site_metrics = [("bytes", Unit::Bytes), ("blocks", Unit::Count), ("peak_bytes", Unit::Bytes)];
    let lock_metrics = [("wait_ns", Unit::Nanoseconds), ("contended", Unit::Count), ("acquisitions", Unit::Count)];
    let [before, after] = [old, new].map(|profile| findings::all(profile, query));
    let comparable = old.run.mode == new.run.mode && same_cache;
    Diff {
        totals: totals.collect(),
        members: member_changes(old, new, query),
        sites: compare(&site_metrics, [old, new].map(|profile| site_rows(profile, query))),
        leaks: compare(&site_metrics[..2], [old, new].map(|profile| leak_rows(profile, query))),
        locks: compare(&lock_metrics, [old, new].map(|profile| lock_rows(profile, query))),
        findings_gone: if comparable { missing_from(&before, &after) } else { Vec::new() },
        findings_new: if comparable { missing_from(&after, &before) } else { Vec::new() },
        warnings: warnings(old, new),
    }
}

fn warnings(old: &Profile, new: &Profile) -> Vec<String> {
    let mut warnings = Vec::new();
    if old.run.mode != new.run.mode {
        warnings.push(format!(
            "the modes differ ({} and {}), so only what both record is compared",
            old.run.mode, new.run.mode
        ));
    } else if old.run.cache != new.run.cache {
        warnings.push("the cache models differ, so misses and findings are not compared".into());
    }
    for (which, _) in [("old", old), ("new", new)].into_iter().filter(|(_, profile)| !profile.run.complete) {
        warnings.push(format!("the {which} recording is incomplete, so its figures may be too low"));
    }
    warnings
}

fn missing_from<'a>(findings: &[Finding<'a>], others: &[Finding]) -> Vec<Finding<'a>> {
    let has =
        |finding: &Finding| others.iter().any(|other| (other.kind, &other.subject) == (finding.kind, &finding.subject));
    findings.iter().filter(|finding| !has(finding)).cloned().collect()
}

fn compare(metrics: &[(&'static str, Unit)], [old, new]: [Option<Rows>; 2]) -> Option<Changes> {
    let unchanged: Vec<_> = metrics.iter().map(|&(metric, unit)| Change { metric, unit, old: 0, new: 0 }).collect();
    let mut matched: BTreeMap<_, Vec<Change>> = BTreeMap::new();
    for (rows, is_new) in [(old?, false), (new?, true)] {
        for (name, functions, values) in rows {
            for (change, value) in
                matched.entry((name, functions)).or_insert_with(|| unchanged.clone()).iter_mut().zip(values)
            {
                let side = if is_new { &mut change.new } else { &mut change.old };
                *side = total([*side, value]);
            }
        }
    }
    let mut entries: Vec<_> =
        matched.into_iter().map(|((name, functions), changes)| Entry { name, functions, changes }).collect();
    entries.retain(|entry| entry.changes.iter().any(|change| change.old != change.new));
    entries.sort_by_cached_key(|entry| {
        Reverse(Vec::from_iter(entry.changes.iter().map(|change| change.old.abs_diff(change.new))))
    });
    Some(entries)
}

fn member_changes(old: &Profile, new: &Profile, query: &Query) -> Option<Changes> {
    let modelled = old.run.cache == new.run.cache && Measured::of(old).misses.is_some();
    let sampled = old.run.mode == Mode::Sample;
    let all: [(bool, &str, TallyKey); 5] = [
        (sampled, "samples", |tally| tally.samples),
        (modelled, "l1_misses", |tally| tally.l1_misses),
        (!sampled, "reads", |tally| tally.reads),
        (!sampled, "writes", |tally| tally.writes),
        (modelled, "transfers", |tally| tally.transfers),
    ];
    let keys: Vec<_> = all.into_iter().filter(|key| key.0).collect();
    let rows = |profile: &Profile| {
        let members = members::view(profile, query).ok().filter(|_| old.run.mode == new.run.mode)?.members;
        let values = |member: &members::Member| keys.iter().map(|(.., key)| key(&member.tally).unwrap_or(0)).collect();
        Some(members.iter().map(|member| (member.place.clone(), None, values(member))).collect())
    };
    compare(&Vec::from_iter(keys.iter().map(|key| (key.1, Unit::Count))), [old, new].map(rows))
}

fn site_rows(profile: &Profile, query: &Query) -> Option<Rows> {
    let sites = heap::view(profile, query).ok()?.sites?;
    Some(
        sites
            .iter()
            .map(|site| stack_row(site.stack, vec![site.blocks.bytes, site.blocks.blocks, site.blocks.peak_bytes]))
            .collect(),
    )
}

fn leak_rows(profile: &Profile, query: &Query) -> Option<Rows> {
    let groups = leaks::view(profile, query).ok()?.leaks?;
    let lost = groups.iter().filter(|group| group.kind != Reachability::Possible);
    Some(lost.map(|group| stack_row(group.stack, vec![group.bytes, group.blocks])).collect())
}

/// Idle waits follow the length of the run, and say nothing about a lock.
fn lock_rows(profile: &Profile, query: &Query) -> Option<Rows> {
    let recorded = profile.processes.iter().any(|process| process.locks.is_some());
    let locks = locks::view(profile, query).ok().filter(|_| recorded)?.locks;
    let values = |lock: &locks::Lock| vec![lock.wait_ns, lock.contended.unwrap_or(0), lock.acquisitions.unwrap_or(0)];
    Some(locks.iter().filter(|lock| !lock.idle).map(|lock| (lock.name.to_owned(), None, values(lock))).collect())
}

/// A site goes by the program's own innermost functions. Library frames, and the outer frames that a tail call may
/// drop, differ between builds of the same source.
fn stack_row(stack: Stack, values: Vec<u64>) -> (String, Option<Vec<String>>, Vec<u64>) {
    const MATCHED_FRAMES: usize = 3;
    let origin = stack.origin().map(Source::key);
    let frames = stack.own_frames().into_iter().skip_while(|frame| Some(frame.key()) != origin);
    let mut functions: Vec<_> = frames.map(stable_name).collect();
    functions.dedup();
    functions.truncate(MATCHED_FRAMES);
    (functions.first().cloned().unwrap_or_else(|| "(no stack)".into()), Some(functions), values)
}

/// Without a clone's suffix, such as `.constprop.0`. Code with no symbol goes by its module.
fn stable_name(frame: Source) -> String {
    match &frame.0.function {
        Some(function) => names::bare_function(function).split('.').next().unwrap_or_default().to_owned(),
        None => format!("[{}]", frame.module().unwrap_or("no module")),
    }
}
