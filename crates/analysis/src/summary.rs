//! The first screen: what to fix, and the run in a few figures.

use crate::coverage::{self, Coverage};
use crate::findings::{self, Finding};
use crate::heap::{self, Blocks};
use crate::members::{self, Member};
use crate::words::{share, total};
use crate::{Error, Measured, Query, Stack, Tally, cpu, leaks, linker};
use memops_profile::{Identity, Mode, Profile, Sampling};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const HOTTEST: usize = 3;
const LEAST_HOT_SHARE: f64 = 0.01;
const LEAST_MISS_RATE: f64 = 0.02;
/// Starting any program takes some thousands.
const FEWEST_MISSES: u64 = 100_000;

#[derive(Serialize)]
pub struct Summary<'a> {
    pub mode: Mode,
    pub complete: bool,
    pub command: &'a [String],
    pub duration_ns: u64,
    pub samples: Option<u64>,
    /// Of the whole run, whichever process is chosen.
    pub sampling: Option<&'a Sampling>,
    /// Those of the run, then a line for each incident.
    pub warnings: Vec<String>,
    pub incidents: Vec<Incident<'a>>,
    pub processes: Vec<Process<'a>>,
    pub findings: Vec<Finding<'a>>,
    /// `None` when the mode counts no accesses.
    pub coverage: Option<Coverage>,
    pub heap: Option<Blocks>,
    pub leaked_bytes: Option<u64>,
    #[serde(skip)]
    pub run_warnings: &'a [String],
    #[serde(skip)]
    pub is_merged: bool,
    #[serde(skip)]
    pub measured: Measured,
    /// Of all accesses, named or not.
    #[serde(rename = "counts")]
    pub tally: Tally,
    /// How many of the accesses the dynamic linker made.
    #[serde(skip)]
    pub by_linker: u64,
    #[serde(skip)]
    pub hottest: Vec<Member<'a>>,
    #[serde(skip)]
    pub cpu: Option<cpu::Cpu<'a>>,
    /// Empty where misses are too rare to matter.
    #[serde(skip)]
    pub most_missed: Vec<Member<'a>>,
}

#[derive(Serialize)]
pub struct Process<'a> {
    pub pid: u32,
    pub command: &'a [String],
    pub status: Option<i32>,
    pub signal: Option<i32>,
    /// Accesses, samples and allocations together, which tell the programs that did the work from their launchers.
    #[serde(skip)]
    pub activity: u64,
}

/// A fault of the program itself, such as a double free.
#[derive(Serialize)]
pub struct Incident<'a> {
    pub text: &'a str,
    pub stack: Stack<'a>,
    pub count: u64,
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Summary<'a>, Error> {
    let query = &Query { sort: None, filter: None, type_name: None, ..query.clone() };
    let (findings, summary) = rayon::join(|| findings::all(profile, query), || figures(profile, query));
    Ok(Summary { findings, ..summary })
}

/// All but the findings.
fn figures<'a>(profile: &'a Profile, query: &Query) -> Summary<'a> {
    let measured = Measured::of(profile);
    let counts = coverage::all_counts(profile);
    let by_linker = linker::heat(profile);
    let by_program = measured.heat(counts).saturating_sub(by_linker);
    let is_notable = |tally: Tally| {
        share(tally.heat(), by_program).max(share(tally.l1_misses.unwrap_or(0), counts.l1_misses)) >= LEAST_HOT_SHARE
    };
    let members = members::view_where(profile, query, is_notable).ok();
    let incidents = incidents(profile);
    let ranking = members.as_ref().map_or(&[][..], |members| &members.members);
    let is_hot = |member: &&Member| {
        let in_library = member.sources.first().is_some_and(|line| line.source.is_library());
        // In a short run, the C library's start and end are no news.
        !member.dynamic_linker
            && share(member.tally.heat(), by_program) >= LEAST_HOT_SHARE
            && !(in_library && by_linker > by_program / 10)
    };
    Summary {
        mode: profile.run.mode,
        complete: profile.run.complete,
        command: &profile.run.command,
        duration_ns: profile.run.duration_ns,
        samples: measured.samples.then(|| total(profile.processes.iter().map(|process| process.samples))),
        sampling: profile.run.sampling.as_ref(),
        warnings: profile.run.warnings.iter().cloned().chain(incidents.iter().map(Incident::warning)).collect(),
        incidents,
        processes: profile.processes.iter().map(|process| Process::of(process, measured)).collect(),
        findings: Vec::new(),
        coverage: members.as_ref().map(|members| members.coverage.clone()),
        heap: heap::totals(profile),
        leaked_bytes: leaks::view(profile, query).ok().and_then(|leaks| leaks.leaked_bytes()),
        run_warnings: &profile.run.warnings,
        is_merged: profile.merged > 0,
        measured,
        tally: measured.tally(counts),
        cpu: cpu::view(profile, &Query::default()).ok(),
        by_linker,
        hottest: ranking.iter().filter(is_hot).take(HOTTEST).cloned().collect(),
        most_missed: most_missed(ranking, measured.tally(counts)),
    }
}

impl Summary<'_> {
    pub fn lacks_debug_info(&self) -> bool {
        self.coverage.as_ref().is_some_and(Coverage::lacks_debug_info)
    }
}

fn most_missed<'a>(members: &[Member<'a>], all: Tally) -> Vec<Member<'a>> {
    let matters = all.l1_misses.is_some_and(|misses| {
        share(misses, all.heat()) >= LEAST_MISS_RATE && (misses >= FEWEST_MISSES || all.samples.is_some())
    });
    let part = |member: &Member| share(member.tally.l1_misses.unwrap_or(0), all.l1_misses.unwrap_or(0));
    let mut missed: Vec<_> =
        members.iter().filter(|member| matters && !member.dynamic_linker && part(member) >= LEAST_HOT_SHARE).collect();
    missed.sort_by_key(|member| Reverse(member.tally.l1_misses));
    missed.into_iter().take(HOTTEST).cloned().collect()
}

impl<'a> Process<'a> {
    fn of(process: &'a memops_profile::Process, measured: Measured) -> Self {
        let accesses = process.accesses.iter().map(|access| measured.heat(access.counts));
        let blocks = process.heap.iter().flat_map(|heap| &heap.sites).map(|site| site.stats.blocks);
        let activity = total(accesses.chain(blocks).chain([process.samples]));
        let Identity { pid, ref command, status, signal, .. } = process.identity;
        Self { pid, command, status, signal, activity }
    }
}

/// Most frequent first.
fn incidents(profile: &Profile) -> Vec<Incident<'_>> {
    let mut counts = BTreeMap::new();
    for incident in profile.processes.iter().flat_map(|process| &process.incidents) {
        let count = counts.entry((incident.text.as_str(), incident.stack)).or_default();
        *count = total([*count, incident.count]);
    }
    let incident = |((text, stack), count)| Incident { text, stack: Stack::new(profile, stack), count };
    let mut incidents: Vec<_> = counts.into_iter().map(incident).collect();
    incidents.sort_by_key(|incident| Reverse(incident.count));
    incidents
}

impl Incident<'_> {
    /// `double free (3 times)`.
    pub fn headline(&self) -> String {
        if self.count > 1 {
            format!("{} ({} times)", self.text, crate::words::exact(self.count))
        } else {
            self.text.into()
        }
    }

    fn warning(&self) -> String {
        self.stack.source().map_or_else(|| self.headline(), |source| format!("{} at {source}", self.headline()))
    }
}
