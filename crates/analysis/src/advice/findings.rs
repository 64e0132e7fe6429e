//! Layouts and unread members in the summary.

use super::{Advice, Remedy, study};
use crate::coverage::Coverage;
use crate::findings::{Finding, FindingKind};
use crate::words::list;
use crate::{Query, cost, names, words};
use memops_profile::{Mode, Profile};

/// Every recording ends with the summary, so it replays few types.
const REPLAYED_TYPES: usize = 3;
const LEAST_IDLE_COST_NS: u64 = 250_000;
/// An access with no name may be the read that a member seems to lack.
const MOST_UNKNOWN: f64 = 0.1;
const TYPE_WIDTH: usize = 50;

pub fn findings<'a>(profile: &'a Profile, _: &Query) -> Vec<Finding<'a>> {
    if profile.run.mode != Mode::Exact {
        return Vec::new();
    }
    let (advice, coverage) = (study::promising(profile, REPLAYED_TYPES), Coverage::of(profile));
    let is_certain = words::share(coverage.named(), coverage.accesses) >= 1.0 - MOST_UNKNOWN;
    let unread = advice.iter().filter(|advice| is_certain && advice.idle.cost_ns() >= LEAST_IDLE_COST_NS);
    advice.iter().filter_map(layout).chain(unread.map(never_read)).collect()
}

fn quoted(members: &[String]) -> String {
    list(members.iter().map(|member| format!("`{member}`")))
}

fn finding(kind: FindingKind, advice: &Advice, text: &str, fix: String, cost_ns: u64) -> Finding<'static> {
    Finding {
        kind,
        subject: advice.name.to_owned(),
        text: format!("{}: {text}", names::shorten(advice.name, TYPE_WIDTH)),
        source: None,
        fix,
        more: ["advice", "-C", names::handle(advice.name)].map(String::from).into(),
        cost_ns,
    }
}

/// False sharing has its own finding.
fn layout(advice: &Advice) -> Option<Finding<'static>> {
    let (proposal, hot) = (advice.proposals.first()?, advice.used_together.first()?);
    let is_scattered = hot.members.len() > 1 && hot.lines >= 1.5;
    let (done, fix) = match proposal.kind {
        Remedy::Separate => return None,
        Remedy::Reorder if is_scattered => ("reordered", format!("Put {} side by side", quoted(&hot.members))),
        Remedy::Reorder => ("reordered", "Reorder the members, to pack the hot ones and close the holes".into()),
        Remedy::Split => ("split", "Move the cold members to a struct of their own".into()),
        Remedy::StructOfArrays => ("as a struct of arrays", "Give each member an array of its own".into()),
    };
    let evidence = match advice.used_share {
        _ if is_scattered => format!("{} hot members on {:.0} lines", hot.members.len(), hot.lines),
        Some(used) => format!("{:.0}% of the bytes fetched are used", 100.0 * used),
        None => words::plural(advice.size, "byte"),
    };
    let fewer = 100.0 * words::share(advice.gain(), advice.l1_misses_before?);
    let text = format!("{evidence}; {done}, {fewer:.0}% fewer modelled L1 misses");
    Some(finding(FindingKind::Layout, advice, &text, fix, advice.gain().saturating_mul(cost::L1_MISS_NS)))
}

fn never_read(advice: &Advice) -> Finding<'static> {
    let idle = &advice.idle;
    let bytes = format!("{} in {}", words::bytes(idle.all_bytes()), words::plural(idle.objects, "object"));
    let costs =
        [(idle.all_bytes() > 0).then_some(bytes), (idle.writes > 0).then(|| words::plural(idle.writes, "write"))];
    let (verb, them) = if advice.never_read.len() == 1 { ("is", "it") } else { ("are", "them") };
    let text = format!("{} {verb} never read; {}", quoted(&advice.never_read), list(costs.into_iter().flatten()));
    let fix = format!("Remove {them}, or move {them} out of the type if other runs need {them}");
    finding(FindingKind::NeverRead, advice, &text, fix, idle.cost_ns())
}
