//! Adds one process to the sum: `append` renumbers its entries, and `compact` adds up those that match.

use super::tables::Ids;
use memops_profile::locks::raise;
use memops_profile::{
    Access, Heap, HeapSite, Incident, LeakGroup, LevelSamples, Process, Sampling, StackSamples, StackTotal, Subject,
};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

pub fn append(sum: &mut Process, process: Process, ids: &Ids) {
    // Every field is named, so that a new one cannot be dropped unnoticed.
    let Process {
        identity: _,
        accesses,
        stack_accesses,
        agreement,
        objects,
        heap,
        leaks,
        locks,
        malloc,
        sharing,
        advice,
        incidents,
        samples,
        cpu,
    } = process;
    sum.accesses.extend(accesses.into_iter().map(|access| renumber(access, ids)));
    raise(&mut sum.stack_accesses, stack_accesses);
    sum.agreement += agreement;
    raise(&mut sum.samples, samples);
    sum.cpu.extend(cpu.into_iter().map(|entry| StackSamples { stack: ids.stack(entry.stack), ..entry }));
    sum.objects.extend(objects.into_iter().map(|(ty, count)| (ids.ty(ty), count)));
    if let Some(heap) = heap {
        append_heap(sum.heap.get_or_insert_default(), heap, ids);
    }
    if let Some(leaks) = leaks {
        let renumber =
            |group: LeakGroup| LeakGroup { stack: ids.stack(group.stack), ty: ids.optional_type(group.ty), ..group };
        sum.leaks.get_or_insert_default().groups.extend(leaks.groups.into_iter().map(renumber));
    }
    if let Some(locks) = locks {
        crate::locks::merge(sum.locks.get_or_insert_default(), locks, ids);
    }
    if let Some(malloc) = malloc {
        crate::malloc::merge(sum.malloc.get_or_insert_default(), malloc, ids);
    }
    if let Some(sharing) = sharing {
        crate::sharing::merge(sum.sharing.get_or_insert_default(), sharing, ids);
    }
    if let Some(advice) = advice {
        crate::advice::merge(sum.advice.get_or_insert_default(), advice, ids);
    }
    sum.incidents
        .extend(incidents.into_iter().map(|incident| Incident { stack: ids.stack(incident.stack), ..incident }));
}

pub fn compact(sum: &mut Process) {
    fold(&mut sum.accesses, |access| (access.subject.clone(), access.code), |sum, more| sum.counts += more.counts);
    fold(&mut sum.cpu, |entry| entry.stack, |sum, more| raise(&mut sum.samples, more.samples));
    fold(&mut sum.objects, |entry| entry.0, |sum, more| raise(&mut sum.1, more.1));
    if let Some(heap) = &mut sum.heap {
        fold(&mut heap.sites, |site| (site.stack, site.ty), HeapSite::absorb);
        fold(&mut heap.copies, |entry| entry.stack, add_total);
        fold(&mut heap.ad_hoc, |entry| entry.stack, add_total);
    }
    if let Some(leaks) = &mut sum.leaks {
        fold(&mut leaks.groups, |group| (group.state, group.stack, group.ty), LeakGroup::absorb);
    }
    fold(
        &mut sum.incidents,
        |incident| (incident.text.clone(), incident.stack),
        |sum, more| raise(&mut sum.count, more.count),
    );
}

pub fn add_sampling(sum: &mut Sampling, more: &Sampling) {
    raise(&mut sum.lost, more.lost);
    sum.events.extend_from_slice(&more.events);
    fold(&mut sum.events, |event| event.name.clone(), |sum, more| raise(&mut sum.samples, more.samples));
    sum.levels.extend_from_slice(&more.levels);
    let add_level = |sum: &mut LevelSamples, more: LevelSamples| {
        raise(&mut sum.samples, more.samples);
        raise(&mut sum.latency, more.latency);
        raise(&mut sum.hitm, more.hitm);
    };
    fold(&mut sum.levels, |entry| entry.level, add_level);
    sum.levels.sort_by_key(|entry| entry.level);
}

/// Adds each entry to the first that has its key.
pub(crate) fn fold<T, K: Eq + Hash>(entries: &mut Vec<T>, key: impl Fn(&T) -> K, add: impl Fn(&mut T, T)) {
    let mut first = FxHashMap::default();
    for entry in std::mem::take(entries) {
        match first.entry(key(&entry)) {
            Entry::Occupied(index) => add(&mut entries[*index.get()], entry),
            Entry::Vacant(index) => {
                index.insert(entries.len());
                entries.push(entry);
            }
        }
    }
}

fn renumber(mut access: Access, ids: &Ids) -> Access {
    if let Subject::Members { ty, .. } | Subject::Scalar { ty, .. } = &mut access.subject {
        *ty = ids.ty(*ty);
    }
    Access { code: ids.stack(access.code), ..access }
}

fn append_heap(sum: &mut Heap, heap: Heap, ids: &Ids) {
    let Heap { sites, peak_ns, timeline: _, copies, ad_hoc } = heap;
    let renumber_site =
        |site: HeapSite| HeapSite { stack: ids.stack(site.stack), ty: ids.optional_type(site.ty), ..site };
    let renumber_total = |entry: StackTotal| StackTotal { stack: ids.stack(entry.stack), ..entry };
    sum.sites.extend(sites.into_iter().map(renumber_site));
    sum.peak_ns = sum.peak_ns.max(peak_ns);
    sum.copies.extend(copies.into_iter().map(renumber_total));
    sum.ad_hoc.extend(ad_hoc.into_iter().map(renumber_total));
}

fn add_total(sum: &mut StackTotal, more: StackTotal) {
    raise(&mut sum.events, more.events);
    raise(&mut sum.total, more.total);
}
