//! Names every tally, and sums them by subject and instruction.

use crate::claim::Claim;
use crate::join::{Named, Touch, Verdict};
use crate::object::weight;
use crate::process::ProcessNames;
use crate::types::Ty;
use crate::{alike, lock};
use memops_debuginfo::Source;
use memops_observed::{Class, SiteId, Tally};
use memops_profile::{Access, Agreement, Counts, Mode, StackId, Subject, UnknownReason};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// How many sites a thread names at a time.
const SITES_AT_ONCE: usize = 64;

#[derive(Default)]
pub(crate) struct Accesses {
    pub named: Vec<Access>,
    pub on_stacks: u64,
    pub agreement: Agreement,
}

#[derive(Default)]
struct Subjects {
    indexes: FxHashMap<Named, u32>,
    all: Vec<Subject>,
}

struct Row {
    subject: u32,
    code: Option<StackId>,
    counts: Counts,
}

type Sums = FxHashMap<Named, Counts>;

impl ProcessNames<'_> {
    pub fn accesses(&self) -> Accesses {
        if self.namer.mode == Mode::Light {
            return Accesses::default();
        }
        let sites: Vec<_> = (0..self.observation.sites.len() as u32).map(SiteId).collect();
        let subjects = Mutex::default();
        let parts: Vec<_> =
            sites.par_chunks(SITES_AT_ONCE).with_max_len(1).map(|sites| self.name_sites(sites, &subjects)).collect();
        let mut all = Accesses::default();
        for (totals, _) in &parts {
            all.on_stacks += totals.on_stacks;
            all.agreement += totals.agreement;
        }
        Accesses { named: in_order(&lock(&subjects).all, parts.iter().flat_map(|(_, rows)| rows)), ..all }
    }

    /// The totals, and a row for each site and name.
    fn name_sites(&self, sites: &[SiteId], subjects: &Mutex<Subjects>) -> (Accesses, Vec<Row>) {
        let (mut totals, mut sums, mut rows) = (Accesses::default(), Sums::default(), Vec::new());
        let mut alike = alike::Sums::default();
        for &site in sites {
            let (points, others) = self.by_site.parts(site.index());
            self.name_site(site, alike.of(&self.layouts, &points).chain(others), &mut sums, &mut totals);
            let code = if sums.is_empty() { None } else { self.code(site) };
            rows.extend(sums.drain().map(|(named, counts)| (named, code, counts)));
        }
        let Subjects { indexes, all } = &mut *lock(subjects);
        let row = |(named, code, counts)| {
            let add = |named: &Named| {
                all.push(lock(&self.namer.tables).subject(named.clone()));
                all.len() as u32 - 1
            };
            Row { subject: *indexes.entry(named).or_insert_with_key(add), code, counts }
        };
        (totals, rows.into_iter().map(row).collect())
    }

    /// Sums a site's tallies by what they touched, and adds to the totals.
    fn name_site(&self, site: SiteId, tallies: impl Iterator<Item = Tally>, sums: &mut Sums, totals: &mut Accesses) {
        let mut nameless = Vec::new();
        for tally in tallies.filter(|tally| tally.counts != Counts::default()) {
            let (mut counts, weight) = (tally.counts, weight(&tally.counts));
            if matches!(self.class(tally.class), Class::Stack) {
                totals.on_stacks += weight;
                continue;
            }
            let (named, verdict) = self.name(site, tally.class, tally.offsets, tally.min_width);
            totals.agreement.compared += if verdict == Verdict::Untested { 0 } else { weight };
            totals.agreement.disagreed += if verdict == Verdict::Disagrees { weight } else { 0 };
            if matches!(named, Named::Unknown(UnknownReason::NoEvidence | UnknownReason::NoDebugInfo))
                && self.displacement_to_learn(site).is_some()
            {
                nameless.push((tally, named));
                continue;
            }
            if let Some((longest, one)) = self.longest_access(&tally, &named) {
                (counts.reads, counts.writes) = (counts.reads - one.reads, counts.writes - one.writes);
                *sums.entry(longest).or_default() += one;
            }
            *sums.entry(named).or_default() += counts;
        }
        let learnt = nameless.first().and_then(|_| self.learn(site, sums));
        for (tally, unknown) in nameless {
            let named = learnt.as_ref().and_then(|claim| self.by_learnt(claim, &tally));
            *sums.entry(named.unwrap_or(unknown)).or_default() += tally.counts;
        }
    }

    /// Buffers of several lengths count for the members that the shortest overlaps. The longest was accessed at least
    /// once, which keeps the members that only it overlaps from passing as never touched.
    fn longest_access(&self, tally: &Tally, shortest: &Named) -> Option<(Named, Counts)> {
        if tally.min_width == tally.max_width || !matches!(shortest, Named::Members { .. }) {
            return None;
        }
        let (longest, _) = self.name(tally.site, tally.class, tally.offsets, tally.max_width);
        let one = Counts { reads: tally.counts.reads.min(1), writes: tally.counts.writes.min(1), ..Counts::default() };
        (matches!(longest, Named::Members { .. }) && longest != *shortest).then_some((longest, one))
    }

    /// The type of an instruction that has none of its own, from the typed objects that it touched.
    ///
    /// They must all show one member, at the offset that the instruction adds to its base register.
    fn learn(&self, site: SiteId, named: &Sums) -> Option<Claim> {
        let displacement = self.displacement_to_learn(site)?;
        let mut records = named.keys().map(|named| match named {
            Named::Members { ty, paths } if paths.len() == 1 => record_at(*ty, &paths[0], displacement),
            _ => None,
        });
        let ty = records.next()??;
        records.all(|other| other == Some(ty)).then(|| Claim::new(ty, displacement, Source::Use))
    }

    /// At offset zero the code may be generic, so nothing is learnt.
    fn displacement_to_learn(&self, site: SiteId) -> Option<u64> {
        let testimony = self.testimony(site);
        testimony.displacement.filter(|&offset| offset != 0 && testimony.claims.is_empty())
    }

    fn by_learnt(&self, claim: &Claim, tally: &Tally) -> Option<Named> {
        let fits = match self.class(tally.class) {
            Class::Heap { stats, .. } => {
                let object = &self.objects[tally.class.index()];
                let base = tally.offsets.first.checked_sub(claim.offset)?;
                object.is_pool || object.records.is_empty() && base + claim.ty.least_size() <= stats.max_size
            }
            Class::Mapped => true,
            _ => false,
        };
        let touch =
            Touch { testimony: self.testimony(tally.site), offsets: tally.offsets, width: tally.min_width.max(1) };
        fits.then(|| touch.by_claim(claim))
    }
}

/// By subject, and then by the place in the code, which several sites can have.
fn in_order<'a>(subjects: &[Subject], rows: impl Iterator<Item = &'a Row>) -> Vec<Access> {
    let (mut sorted, mut ranks) = (Vec::from_iter(0..subjects.len()), vec![0; subjects.len()]);
    sorted.sort_unstable_by_key(|&index| &subjects[index]);
    sorted.into_iter().zip(0..).for_each(|(index, rank)| ranks[index] = rank);
    let key = |row: &Row| ranks[row.subject as usize] << 32 | row.code.map_or(0, |code| u64::from(code.0) + 1);
    let mut rows: Vec<_> = rows.map(|row| (key(row), row)).collect();
    rows.sort_unstable_by_key(|&(key, _)| key);
    let mut accesses = Vec::with_capacity(rows.len());
    accesses.extend(rows.chunk_by(|a, b| a.0 == b.0).map(|equal| Access {
        subject: subjects[equal[0].1.subject as usize].clone(),
        code: equal[0].1.code,
        counts: equal.iter().map(|(_, row)| row.counts).sum(),
    }));
    accesses
}

/// The innermost record on a path in which the path's member lies at `offset`.
fn record_at(ty: Ty, path: &[u32], offset: u64) -> Option<Ty> {
    let mut steps = Vec::new();
    path.iter().try_fold(ty, |record, &index| {
        let field = record.element().fields().get(index as usize)?;
        steps.push((record, field));
        Some(field.ty)
    })?;
    let mut inner = 0;
    let plain = steps.into_iter().rev().take_while(|(_, field)| field.ty.element() == field.ty);
    plain.map(|(record, field)| (record.element(), field)).find_map(|(record, field)| {
        inner += field.offset;
        (inner == offset).then_some(record)
    })
}
