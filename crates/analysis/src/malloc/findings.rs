//! Free memory that live blocks keep resident.

use super::{Pin, advice, ledger, recorded};
use crate::findings::{Finding, FindingKind};
use crate::words::{self, total};
use crate::{Query, cost, names};
use memops_profile::Profile;
use memops_profile::malloc::Malloc;
use std::cmp::Reverse;

const LEAST_BYTES: u64 = 4_000_000;
const LEAST_SHARE_OF_RESIDENT: f64 = 0.2;
const NAME_WIDTH: usize = 40;

/// One for each subject, from the process in which it holds most.
pub fn findings<'a>(profile: &'a Profile, query: &Query) -> Vec<Finding<'a>> {
    let mut findings: Vec<_> = recorded(profile).filter_map(|(_, malloc)| finding(profile, malloc, query)).collect();
    findings.sort_by_key(|finding| (finding.subject.clone(), Reverse(finding.cost_ns)));
    findings.dedup_by(|a, b| a.subject == b.subject);
    findings
}

/// A program that frees everything on its way out leaves the heap under a few blocks of the C library's own.
fn is_runtime(pin: &Pin) -> bool {
    const FUNCTIONS: [&str; 5] =
        ["_IO_file_doallocate", "_dl_allocate_tls", "allocate_dtv", "__tls_get_addr", "__cxa_thread_atexit"];
    FUNCTIONS.iter().any(|function| pin.stack.mentions(function))
}

fn finding<'a>(profile: &'a Profile, malloc: &Malloc, query: &Query) -> Option<Finding<'a>> {
    let ledger = malloc.ledger.filter(|ledger| ledger.slack.is_some_and(|slack| slack.free() >= LEAST_BYTES))?;
    let mut pins = ledger::pins(profile, malloc, query)?;
    pins.retain(|pin| !is_runtime(pin));
    let held = total(pins.iter().map(|pin| pin.bytes));
    if held < LEAST_BYTES || words::share(held, ledger.resident()) < LEAST_SHARE_OF_RESIDENT {
        return None;
    }
    let (worst, slack) = (pins.first()?, ledger.slack?);
    let (origin, record) = (worst.stack.origin(), worst.type_name.filter(|_| worst.is_record));
    let mut text = format!(
        "{} resident for {} live: {} of free memory stays behind {}",
        words::bytes(ledger.resident()),
        words::bytes(ledger.requested?),
        words::bytes(worst.bytes),
        words::plural(worst.blocks, "block"),
    );
    text.extend(record.map(|name| format!(" of {}", names::shorten(name, NAME_WIDTH))));
    text.extend(origin.map(|origin| format!(" from {origin}")));
    Some(Finding {
        kind: FindingKind::Fragmentation,
        subject: record.map(str::to_owned).or(origin.map(crate::Source::function)).unwrap_or_default(),
        text,
        source: origin,
        fix: match slack.trimmable > slack.pinned {
            true => format!("{}: it would return {}", advice::TRIM, words::bytes(slack.trimmable)),
            false => advice::SEPARATE.into(),
        },
        more: vec!["malloc".into()],
        cost_ns: held.saturating_mul(cost::WASTED_BYTE_NS),
    })
}
