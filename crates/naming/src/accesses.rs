//! Names every tally, and sums them by subject and instruction.

use crate::claim::Claim;
use crate::join::{Named, Touch, Verdict};
use crate::object::weight;
use crate::process::ProcessNames;
use crate::types::Ty;
use memops_debuginfo::Source;
use memops_observed::{Class, SiteId, Tally};
use memops_profile::{Access, Agreement, Counts, Mode, Process, StackId, UnknownReason};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The tallies of one site, summed by what they touched.
#[derive(Default)]
pub(crate) struct SiteTotals {
    code: Option<StackId>,
    named: FxHashMap<Named, Counts>,
    stack_accesses: u64,
    agreement: Agreement,
}

impl ProcessNames<'_> {
    pub fn name_sites(&self) -> Vec<SiteTotals> {
        if self.namer.mode == Mode::Light {
            return Vec::new();
        }
        // Surveyed now, so that no thread of the pool waits for it.
        self.mappings();
        let sites = (0..self.observation.sites.len() as u32).into_par_iter().with_min_len(64).with_max_len(512);
        sites.map(|site| self.name_site(SiteId(site))).collect()
    }

    pub fn add_accesses(&self, mut sites: Vec<SiteTotals>, process: &mut Process) {
        sites.sort_unstable_by_key(|site| site.code);
        process.accesses.reserve(sites.iter().map(|site| site.named.len()).sum());
        for alike in sites.chunk_by_mut(|one, other| one.code == other.code) {
            let (code, mut all) = (alike[0].code, std::mem::take(&mut alike[0].named));
            for site in alike {
                process.agreement += site.agreement;
                process.stack_accesses += site.stack_accesses;
                site.named.drain().for_each(|(named, counts)| *all.entry(named).or_default() += counts);
            }
            let access = |(named, counts)| Access { subject: self.subject(named), code, counts };
            process.accesses.extend(all.into_iter().map(access));
        }
        process.accesses.shrink_to_fit();
    }

    fn name_site(&self, site: SiteId) -> SiteTotals {
        let mut totals = SiteTotals::default();
        let mut nameless = Vec::new();
        let tallies = self.by_site.gather(site.index());
        for tally in tallies.iter().filter(|tally| tally.counts != Counts::default()) {
            if matches!(self.class(tally.class), Class::Stack) {
                totals.stack_accesses += weight(tally);
                continue;
            }
            let (named, verdict) = self.name(tally.site, tally.class, tally.offsets, tally.min_width);
            totals.agreement.compared += if verdict == Verdict::Untested { 0 } else { weight(tally) };
            totals.agreement.disagreed += if verdict == Verdict::Disagrees { weight(tally) } else { 0 };
            if matches!(named, Named::Unknown(UnknownReason::NoEvidence | UnknownReason::NoDebugInfo)) {
                nameless.push((tally, named));
                continue;
            }
            let mut counts = tally.counts;
            if let Some((longest, one)) = self.longest_access(tally, &named) {
                (counts.reads, counts.writes) = (counts.reads - one.reads, counts.writes - one.writes);
                *totals.named.entry(longest).or_default() += one;
            }
            *totals.named.entry(named).or_default() += counts;
        }
        let learnt = nameless.first().and_then(|(tally, _)| self.learn(tally.site, &totals.named));
        for (tally, unknown) in nameless {
            let named = learnt.as_ref().and_then(|claim| self.by_learnt(claim, tally));
            *totals.named.entry(named.unwrap_or(unknown)).or_default() += tally.counts;
        }
        totals.code = if totals.named.is_empty() { None } else { self.code(site) };
        totals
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
    /// They must all show one member, at the offset that the instruction adds to its base register. At offset zero
    /// the code may be generic, so nothing is learnt.
    fn learn(&self, site: SiteId, named: &FxHashMap<Named, Counts>) -> Option<Claim> {
        let testimony = self.testimony(site);
        let displacement = testimony.displacement.filter(|&offset| offset != 0 && testimony.claims.is_empty())?;
        let mut records = named.keys().map(|named| match named {
            Named::Members { ty, paths } if paths.len() == 1 => record_at(*ty, &paths[0], displacement),
            _ => None,
        });
        let ty = records.next()??;
        records.all(|other| other == Some(ty)).then(|| Claim::new(ty, displacement, Source::Use))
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
