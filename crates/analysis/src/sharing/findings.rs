//! Shared lines in the summary.

use super::{Between, Evidence, Kind, Line, view};
use crate::findings::{Finding, FindingKind};
use crate::{Query, cost, names, words};
use memops_profile::Profile;

/// In transfers.
const LEAST_WEIGHT: u64 = 2000;
const PLACE_WIDTH: usize = 50;

pub fn findings<'a>(profile: &'a Profile, _: &Query) -> Vec<Finding<'a>> {
    let lines = view(profile, &Query::default()).map(|view| view.lines).unwrap_or_default();
    // Plain data that moved little may only have been passed from thread to thread.
    let is_sure = |line: &Line| line.kind == Kind::False || line.evidence == Evidence::Observed || line.is_synchronised;
    lines
        .into_iter()
        .filter(|line| line.weight() >= LEAST_WEIGHT && is_sure(line) && !line.members.is_empty())
        .map(finding)
        .collect()
}

fn finding(line: Line) -> Finding {
    let cost_ns = line.weight().saturating_mul(cost::TRANSFER_NS);
    let chosen = line.owner.into_iter().flat_map(|owner| ["-C", names::handle(owner)]);
    Finding {
        kind: if line.kind == Kind::False { FindingKind::FalseSharing } else { FindingKind::TrueSharing },
        subject: line.owner.filter(|_| line.members.len() > 1).unwrap_or(line.members[0]).to_owned(),
        text: format!("{}; {}", line.statement(), line.figures()),
        source: line.uses.iter().find(|one| one.writes > 0).and_then(|one| one.source),
        more: ["sharing"].into_iter().chain(chosen).map(String::from).collect(),
        // No layout removes true sharing, so less of its cost can be had back.
        cost_ns: if line.kind == Kind::False { cost_ns } else { cost_ns / 2 },
        fix: line.fix,
    }
}

impl Line<'_> {
    /// `stats::sent and stats::received share a cache line`.
    pub fn statement(&self) -> String {
        let places = words::list(self.members.iter().map(|place| names::shorten(place, PLACE_WIDTH)));
        let lines =
            if self.instances == 1 { "a cache line".into() } else { words::plural(self.instances, "cache line") };
        match (self.kind, self.between) {
            (Kind::True, _) if self.instances == 1 => format!("threads contend for {places}"),
            (Kind::True, _) => format!("threads contend for {places} on {lines}"),
            (_, Between::Members | Between::Variables) => format!("{places} share {lines}"),
            (_, Between::Elements) => format!("neighbouring elements share {lines}: {places}"),
            (_, Between::Blocks) => format!("separate heap blocks share {lines}: {places}"),
        }
    }

    /// `2 threads, 1.4M modelled transfers`.
    pub fn figures(&self) -> String {
        let amount = match (self.evidence, self.transfers) {
            (_, Some(transfers)) if self.sampled => words::plural(transfers, "HITM sample"),
            (Evidence::Observed, Some(transfers)) => format!("{} modelled transfers", words::count(transfers)),
            _ => format!("{} accesses that contend when they run side by side", words::count(self.contended_accesses)),
        };
        format!("{}, {amount}", words::plural(self.threads, "thread"))
    }
}
