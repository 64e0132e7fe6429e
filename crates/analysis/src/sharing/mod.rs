//! Cache lines that threads share.

mod findings;
mod fix;

pub use findings::findings;
pub use memops_profile::sharing::{Between, Kind};

use crate::merge::Ids;
use crate::merge::fold::fold;
use crate::types::records_on;
use crate::{Error, Measured, Query, Source, Stack, lookup, require_mode, words};
use memops_profile::sharing::{Group, Part, Sharing};
use memops_profile::{MemberPath, Mode, Profile, TypeId};
use serde::Serialize;
use std::cmp::Reverse;

/// Fewer transfers than this, or than one in so many contended accesses, are what context switches alone cause.
const FEWEST_TRANSFERS: u64 = 500;
const MOST_ACCESSES_A_TRANSFER: u64 = 1000;
/// Threads that run side by side lose the line about once in this many contended accesses.
const ACCESSES_A_TRANSFER: u64 = 4;
/// Roughly what a hardware sample stands for. It serves only to rank.
const TRANSFERS_A_SAMPLE: u64 = 500;

#[derive(Serialize)]
pub struct View<'a> {
    pub lines: Vec<Line<'a>>,
    pub line_bytes: u32,
    pub threshold: u32,
    /// The least contended lines, which the recording had no room for.
    pub left_out: u64,
    /// Some process had a second thread.
    #[serde(skip)]
    pub has_threads: bool,
    /// Counts are hardware samples, and transfers are those that hit a modified line in another core.
    pub sampled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The line moved between the threads' modelled caches often.
    Observed,
    /// It would, if they ran at the same time.
    Potential,
}

/// The lines on which the same places are at fault in the same way.
#[derive(Serialize)]
pub struct Line<'a> {
    pub kind: Kind,
    pub evidence: Evidence,
    pub members: Vec<&'a str>,
    /// The most on one line.
    pub threads: u64,
    pub transfers: Option<u64>,
    pub between: Between,
    /// How many lines these are.
    pub instances: u64,
    pub contended_accesses: u64,
    pub fix: String,
    /// Where the blocks were allocated.
    pub allocated_at: Vec<Source<'a>>,
    /// Of the worst line, busiest first.
    pub uses: Vec<Use<'a>>,
    /// The type that names the first place.
    #[serde(skip)]
    pub owner: Option<&'a str>,
    /// A place is declared for threads to use at once.
    #[serde(skip)]
    is_synchronised: bool,
    #[serde(skip)]
    sampled: bool,
}

#[derive(Serialize)]
pub struct Use<'a> {
    pub tid: u32,
    pub thread: &'a str,
    pub place: &'a str,
    pub offset: u32,
    pub size: u32,
    pub reads: u64,
    pub writes: u64,
    pub transfers: Option<u64>,
    pub source: Option<Source<'a>>,
}

impl Use<'_> {
    /// `stats::sent, received` for an access that overlaps two members of one type.
    pub fn short_place(&self) -> String {
        let owner = self.place.rsplit_once("::").map_or("", |(before, _)| before.rsplit(", ").next().unwrap_or(before));
        if self.place.starts_with(owner) {
            self.place.replace(&format!(", {owner}::"), ", ")
        } else {
            self.place.into()
        }
    }
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<View<'a>, Error> {
    let Some(first) = recorded(profile).next() else {
        require_mode(profile, "sharing", &[Mode::Exact])?;
        return Err(Error::other("this recording has nothing on sharing", "record again in exact mode"));
    };
    let only = lookup::chosen_types(profile, query)?;
    let is_chosen = |part: &Part| {
        let mut records = part.member.iter().flat_map(|(ty, path)| records_on(profile, *ty, path));
        query.lets_through(&part.place) && only.as_ref().is_none_or(|only| records.any(|(_, id)| only.contains(&id)))
    };
    let chosen = groups(profile).filter(|group| group.parts.iter().any(is_chosen));
    let mut lines: Vec<_> = chosen.map(|group| (group.key(), Line::new(profile, group, first.line_bytes))).collect();
    lines.sort_by_key(|(_, line)| Reverse(line.weight() / line.instances.max(1)));
    fold(&mut lines, |(key, _)| key.clone(), |sum, more| sum.1.absorb(&more.1));
    let mut lines: Vec<_> = lines.into_iter().map(|(_, line)| line).collect();
    type Key = fn(&Line) -> u64;
    let keys: [(_, Key); 3] = [
        ("cost", |line| line.weight()),
        ("transfers", |line| line.transfers.unwrap_or(0)),
        ("accesses", |line| line.contended_accesses),
    ];
    let (_, key) = query.sort_key(&keys)?;
    lines.sort_by_key(|line| (Reverse(key(line)), line.kind));
    Ok(View {
        lines,
        line_bytes: first.line_bytes,
        threshold: first.threshold,
        left_out: words::total(recorded(profile).map(|sharing| sharing.left_out)),
        has_threads: has_threads(profile),
        sampled: profile.run.mode == Mode::Sample,
    })
}

impl<'a> Line<'a> {
    fn new(profile: &'a Profile, group: &'a Group, line_bytes: u32) -> Self {
        let modelled = |transfers| Measured::of(profile).transfers.then_some(transfers);
        let sampled = profile.run.mode == Mode::Sample;
        let uses = group.uses.iter().map(|one| Use {
            tid: one.tid,
            thread: &one.thread,
            place: &one.place,
            offset: one.offset,
            size: one.size,
            reads: one.reads,
            writes: one.writes,
            transfers: modelled(one.transfers),
            source: Stack::new(profile, one.code).source(),
        });
        let mut allocated_at: Vec<_> =
            group.parts.iter().filter_map(|part| Stack::new(profile, part.block).origin()).collect();
        fold(&mut allocated_at, |source| source.key(), |_, _| {});
        let owner = |part: &'a Part| {
            let (ty, path) = part.member.as_ref()?;
            let name = profile.type_name(profile.place_parts(*ty, path).0);
            part.place.strip_prefix(name).is_some_and(|rest| rest.starts_with("::")).then_some(name)
        };
        Self {
            kind: group.kind,
            evidence: evidence(group.transfers, group.contended, sampled),
            sampled,
            members: group.parts.iter().map(|part| part.place.as_str()).collect(),
            threads: group.threads,
            transfers: modelled(group.transfers),
            is_synchronised: fix::is_synchronised(profile, group),
            between: group.between,
            instances: group.lines,
            contended_accesses: group.contended,
            fix: fix::fix(profile, group, line_bytes),
            allocated_at,
            uses: uses.collect(),
            owner: group.parts.iter().find_map(owner),
        }
    }

    fn absorb(&mut self, other: &Self) {
        self.threads = self.threads.max(other.threads);
        self.transfers = self.transfers.zip(other.transfers).map(|(own, theirs)| own.saturating_add(theirs));
        self.instances = self.instances.saturating_add(other.instances);
        self.contended_accesses = self.contended_accesses.saturating_add(other.contended_accesses);
        self.evidence = evidence(self.transfers.unwrap_or(0), self.contended_accesses, self.sampled);
    }

    /// The transfers that were seen, or those to be expected with a CPU for each thread.
    fn weight(&self) -> u64 {
        let seen = self.transfers.unwrap_or(0).saturating_mul(if self.sampled { TRANSFERS_A_SAMPLE } else { 1 });
        seen.max(self.contended_accesses / ACCESSES_A_TRANSFER)
    }
}

fn evidence(transfers: u64, contended: u64, sampled: bool) -> Evidence {
    let is_substantial = transfers >= FEWEST_TRANSFERS.max(contended / MOST_ACCESSES_A_TRANSFER);
    if is_substantial || sampled { Evidence::Observed } else { Evidence::Potential }
}

fn recorded(profile: &Profile) -> impl Iterator<Item = &Sharing> {
    profile.processes.iter().flat_map(|process| &process.sharing)
}

pub(crate) fn groups(profile: &Profile) -> impl Iterator<Item = &Group> {
    recorded(profile).flat_map(|sharing| &sharing.groups)
}

pub(crate) fn has_threads(profile: &Profile) -> bool {
    recorded(profile).any(|sharing| sharing.threads > 1)
}

pub(crate) fn line_bytes(profile: &Profile) -> u64 {
    if recorded(profile).any(|sharing| sharing.line_bytes == 128) { 128 } else { 64 }
}

/// The members of a type that are at fault, wherever the type is embedded. A path may go on into a lock or an atomic.
pub fn contended(profile: &Profile, id: TypeId) -> Vec<(MemberPath, Kind)> {
    let mut found = Vec::new();
    for group in groups(profile) {
        for (ty, path) in group.parts.iter().flat_map(|part| &part.member) {
            let depths = records_on(profile, *ty, path).filter(|&(_, record)| record == id);
            found.extend(depths.map(|(depth, _)| (path[depth..].to_vec(), group.kind)));
        }
    }
    found.sort();
    found.dedup();
    found
}

type Parted = (usize, Option<u32>);

/// The record in which the places of a falsely shared line part ways, and the field of it that each is in.
pub(crate) fn parting(profile: &Profile, group: &Group) -> Option<(TypeId, Vec<Parted>)> {
    let members: Vec<_> = group.parts.iter().filter_map(|part| Some((part.member.as_ref()?, part.writers))).collect();
    let &((ty, first), _) =
        members.first().filter(|_| (group.kind, group.between) == (Kind::False, Between::Members))?;
    let in_common = |path: &MemberPath| first.iter().zip(path).take_while(|(a, b)| a == b).count();
    let depth = members.iter().map(|((_, path), _)| in_common(path)).min()?;
    let (record, _) = profile.fields_on(*ty, first).nth(depth)?;
    let field = |&((its_ty, path), writers): &(&(TypeId, MemberPath), Option<u32>)| {
        let index = *path.get(depth).filter(|_| its_ty == ty)? as usize;
        (index < profile.ty(record).fields().len()).then_some((index, writers))
    };
    let mut fields = members.iter().map(field).collect::<Option<Vec<_>>>()?;
    fields.sort_by_key(|&(index, writers)| (index, Reverse(writers)));
    fields.dedup_by_key(|(index, _)| *index);
    // Members that the same threads write, each at its own time, still need a line each.
    if fields.iter().all(|(_, writers)| *writers == fields[0].1) {
        (0..).zip(&mut fields).for_each(|(number, (_, writers))| *writers = Some(number));
    }
    Some((record, fields))
}

pub(crate) fn merge(sum: &mut Sharing, mut more: Sharing, ids: &Ids) {
    for group in &mut more.groups {
        group.uses.iter_mut().for_each(|one| one.code = ids.stack(one.code));
        for part in &mut group.parts {
            part.block = ids.stack(part.block);
            part.member.iter_mut().for_each(|(ty, _)| *ty = ids.ty(*ty));
        }
    }
    sum.line_bytes = sum.line_bytes.max(more.line_bytes);
    sum.threshold = sum.threshold.max(more.threshold);
    sum.threads = sum.threads.max(more.threads);
    sum.left_out = sum.left_out.saturating_add(more.left_out);
    sum.groups.extend(more.groups);
    fold(&mut sum.groups, Group::key, Group::absorb);
}
