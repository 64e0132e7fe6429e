//! Names every tally, and sums them by subject and instruction.

use crate::claim::Claim;
use crate::join::{Named, Touch, Verdict};
use crate::object::weight;
use crate::process::ProcessNames;
use crate::types::Ty;
use memops_debuginfo::Source;
use memops_observed::{Class, SiteId, Tally};
use memops_profile::{Access, Agreement, Counts, Process, StackId, UnknownReason};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The tallies of one site, summed by what they touched.
#[derive(Default)]
struct SiteTotals {
    named: FxHashMap<Named, Counts>,
    agreement: Agreement,
}

impl ProcessNames<'_> {
    pub fn add_accesses(&self, process: &mut Process) {
        let mut by_site: Vec<Vec<&Tally>> = vec![Vec::new(); self.observation.sites.len()];
        for tally in self.observation.tallies.iter().filter(|tally| tally.counts != Counts::default()) {
            match self.class(tally.class) {
                Class::Stack => process.stack_accesses += weight(tally),
                _ => by_site[tally.site.index()].push(tally),
            }
        }
        // Surveyed now, so that no thread of the pool waits for it.
        self.mappings();
        let totals: Vec<_> = (by_site.par_iter().with_min_len(128))
            .filter_map(|tallies| Some((self.code(tallies.first()?.site), self.name_site(tallies))))
            .collect();
        let mut indices: FxHashMap<(Option<StackId>, Named), usize> = FxHashMap::default();
        for (code, totals) in totals {
            process.agreement += totals.agreement;
            for (named, counts) in totals.named {
                let index = *indices.entry((code, named)).or_insert_with_key(|(_, named)| {
                    let subject = self.subject(named.clone());
                    process.accesses.push(Access { subject, code, counts: Counts::default() });
                    process.accesses.len() - 1
                });
                process.accesses[index].counts += counts;
            }
        }
        process.accesses.shrink_to_fit();
    }

    fn name_site(&self, tallies: &[&Tally]) -> SiteTotals {
        let mut totals = SiteTotals::default();
        let mut nameless = Vec::new();
        for &tally in tallies {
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
