//! Stacks with weights, for flame graphs and for the tools that draw them.

use crate::{Error, Measured, Query, Stack, coverage, heap, leaks, locks, require_mode};
use memops_profile::{Mode, Profile, Reachability, Subject};

/// Stacks that have the same set of weights.
pub struct Weighted<'a> {
    pub weights: Vec<Weight>,
    /// The index of the weight that was asked for.
    pub chosen: usize,
    /// The name and the unit by which pprof's consumers tell the kind of profile.
    pub period: (&'static str, &'static str),
    pub stacks: Vec<WeightedStack<'a>>,
}

pub struct WeightedStack<'a> {
    pub stack: Stack<'a>,
    /// What the stack acted on, such as `("type", "order")`.
    pub label: Option<(&'static str, String)>,
    /// One for each of `Weighted::weights`.
    pub values: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    pub name: &'static str,
    /// The name and the unit that pprof's consumers know.
    pub pprof_name: &'static str,
    pub unit: &'static str,
}

const fn weight(name: &'static str, pprof_name: &'static str, unit: &'static str) -> Weight {
    Weight { name, pprof_name, unit }
}

struct Family {
    weights: &'static [Weight],
    period: (&'static str, &'static str),
    /// A value is `None` where it was not measured.
    stacks: for<'a> fn(&'a Profile, &Query) -> Result<Vec<Row<'a>>, Error>,
}

type Row<'a> = (Stack<'a>, Option<(&'static str, String)>, Vec<Option<u64>>);

const FAMILIES: &[Family] = &[
    Family {
        weights: &[
            weight("blocks", "alloc_objects", "count"),
            weight("bytes", "alloc_space", "bytes"),
            weight("end_blocks", "inuse_objects", "count"),
            weight("end", "inuse_space", "bytes"),
            weight("peak", "peak_space", "bytes"),
            weight("temporary", "temporary_objects", "count"),
        ],
        period: ("space", "bytes"),
        stacks: heap_stacks,
    },
    Family {
        weights: &[weight("leaked_blocks", "leaked_objects", "count"), weight("leaked", "leaked_space", "bytes")],
        period: ("space", "bytes"),
        stacks: leak_stacks,
    },
    Family {
        weights: &[
            weight("accesses", "accesses", "count"),
            weight("l1_misses", "l1_misses", "count"),
            weight("ll_misses", "ll_misses", "count"),
            weight("transfers", "transfers", "count"),
        ],
        period: ("accesses", "count"),
        stacks: access_stacks,
    },
    Family {
        weights: &[weight("lock_waits", "contentions", "count"), weight("lock_wait", "delay", "nanoseconds")],
        period: ("contentions", "count"),
        stacks: |profile, query| lock_stacks(profile, query, |lock| lock.waiters),
    },
    Family {
        weights: &[weight("lock_holders", "contentions", "count"), weight("lock_holder", "delay", "nanoseconds")],
        period: ("contentions", "count"),
        stacks: |profile, query| lock_stacks(profile, query, |lock| lock.holders),
    },
    Family { weights: &[weight("cpu", "samples", "count")], period: ("samples", "count"), stacks: cpu_stacks },
];

pub fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(|family| family.weights).map(|weight| weight.name)
}

/// The stacks that have the weight `name`, with the other weights that they have.
pub fn stacks<'a>(profile: &'a Profile, name: Option<&str>, query: &Query) -> Result<Weighted<'a>, Error> {
    let name = name.unwrap_or(if profile.run.mode == Mode::Sample { "cpu" } else { "bytes" });
    let family = FAMILIES.iter().find(|family| family.weights.iter().any(|weight| weight.name == name));
    let family = family.ok_or_else(|| {
        Error::other(format!("no weight named `{name}`"), format!("there are: {}", Vec::from_iter(names()).join(", ")))
    })?;
    let rows = (family.stacks)(profile, query)?;
    let is_measured = |index: usize| rows.first().is_none_or(|row| row.2[index].is_some());
    let weights: Vec<_> =
        (0..family.weights.len()).filter(|&index| is_measured(index)).map(|index| family.weights[index]).collect();
    let chosen = weights.iter().position(|weight| weight.name == name).ok_or_else(|| Error::no_cache_model(name))?;
    let stacks = rows.into_iter().map(|(stack, label, values)| WeightedStack {
        stack,
        label,
        values: values.into_iter().flatten().collect(),
    });
    Ok(Weighted { weights, chosen, period: family.period, stacks: stacks.collect() })
}

fn type_label(name: Option<&str>) -> Option<(&'static str, String)> {
    name.map(|name| ("type", name.to_owned()))
}

fn heap_stacks<'a>(profile: &'a Profile, query: &Query) -> Result<Vec<Row<'a>>, Error> {
    let sites = heap::view(profile, query)?.sites.ok_or_else(Error::no_allocator)?;
    let row = |site: heap::Site<'a>| {
        let b = site.blocks;
        let values = [b.blocks, b.bytes, b.end_blocks, b.end_bytes, b.peak_bytes, b.temporary_blocks];
        (site.stack, type_label(site.type_name), values.map(Some).into())
    };
    Ok(sites.into_iter().map(row).collect())
}

fn leak_stacks<'a>(profile: &'a Profile, query: &Query) -> Result<Vec<Row<'a>>, Error> {
    let groups = leaks::view(profile, query)?.leaks.ok_or_else(Error::no_leak_scan)?;
    let lost = groups.into_iter().filter(|group| group.kind != Reachability::Possible);
    Ok(lost
        .map(|group| (group.stack, type_label(group.type_name), vec![Some(group.blocks), Some(group.bytes)]))
        .collect())
}

/// An access has the frames of one instruction, and goes to its first member, so that the total is the report's.
fn access_stacks<'a>(profile: &'a Profile, _: &Query) -> Result<Vec<Row<'a>>, Error> {
    require_mode(profile, "accesses", &[Mode::Exact, Mode::Sample])?;
    let measured = Measured::of(profile);
    let row = |access: &'a memops_profile::Access| {
        let place = match &access.subject {
            Subject::Members { ty, paths } => Some(profile.place(*ty, paths.first().map_or(&[], Vec::as_slice))),
            Subject::Scalar { variable, .. } => variable.as_deref().map(str::to_owned),
            Subject::Unknown(_) => None,
        };
        let tally = measured.tally(access.counts);
        let values = vec![Some(tally.heat()), tally.l1_misses, tally.ll_misses, tally.transfers];
        (Stack::new(profile, access.code), place.map(|place| ("member", place)), values)
    };
    Ok(coverage::accesses(profile).map(row).collect())
}

/// Contention only. The waiting that no stack accounts for has no stack, so that the total is the report's.
fn lock_stacks<'a>(
    profile: &'a Profile,
    query: &Query,
    shares: fn(locks::Lock<'a>) -> Vec<locks::Share<'a>>,
) -> Result<Vec<Row<'a>>, Error> {
    let mut rows = Vec::new();
    for lock in locks::view(profile, query)?.locks.into_iter().filter(|lock| !lock.idle) {
        let (name, mut left_ns) = (lock.name, lock.wait_ns);
        let row = |stack, waits, wait_ns| (stack, Some(("lock", name.to_owned())), vec![Some(waits), Some(wait_ns)]);
        for share in shares(lock) {
            let wait_ns = share.wait_ns.min(left_ns);
            left_ns -= wait_ns;
            rows.push(row(share.stack, share.waits, wait_ns));
        }
        rows.extend((left_ns > 0).then(|| row(Stack::new(profile, None), 0, left_ns)));
    }
    Ok(rows)
}

fn cpu_stacks<'a>(profile: &'a Profile, query: &Query) -> Result<Vec<Row<'a>>, Error> {
    require_mode(profile, "CPU time", &[Mode::Sample])?;
    let stacks = profile.processes.iter().flat_map(|process| &process.cpu);
    let rows = stacks.map(|entry| (Stack::new(profile, entry.stack), None, vec![Some(entry.samples)]));
    Ok(rows.filter(|(stack, ..)| query.lets_stack_through(*stack)).collect())
}
