//! Wording that the text views and the HTML page have in common.

use memops_analysis::findings::Finding;
use memops_analysis::sharing::Kind;
use memops_analysis::summary::{Process, Summary};
use memops_analysis::types::{Idle, Layout, Member};
use memops_analysis::{Measured, MissSource, members, words};
use memops_profile::UnknownReason;
use memops_profile::malloc::Allocator;

pub const LINE_BYTES: u64 = 64;

pub const NO_DEBUG_INFO: &str = "most accesses are in code with no debug info\n\
    rebuild with -g, install the debug packages, or set DEBUGINFOD_URLS or --debug-dir";

pub const NO_SYMBOL: &str = "(no symbol)";

/// The key to names such as `(char)`, if any of these members has one.
pub fn meaning_of_parentheses(members: &[members::Member]) -> Option<&'static str> {
    let is_bare = |member: &members::Member| member.place.starts_with('(') && member.place.ends_with(')');
    let meaning = "A type in parentheses is memory of that type which is no member and no variable.";
    members.iter().any(is_bare).then_some(meaning)
}

pub fn reason(reason: UnknownReason) -> &'static str {
    match reason {
        UnknownReason::NoDebugInfo => "no debug info",
        UnknownReason::NoEvidence => "no type evidence",
        UnknownReason::Conflict => "conflicting types",
        UnknownReason::CompilerData => "compiler data",
        UnknownReason::Linkage => "the linker's tables",
        UnknownReason::Assembly => "assembly",
        UnknownReason::Overflow => "counters full",
    }
}

pub fn meaning_of_reason(reason: UnknownReason) -> &'static str {
    match reason {
        UnknownReason::NoDebugInfo => {
            "rebuild with -g, install the debug packages, or set DEBUGINFOD_URLS or --debug-dir"
        }
        UnknownReason::NoEvidence => "neither the code nor the object gives the address a type",
        UnknownReason::Conflict => "the evidence names more than one type, and memops does not guess",
        UnknownReason::CompilerData => "literals and jump tables",
        UnknownReason::Linkage => "loads of addresses from the GOT, as each call into a shared library makes",
        UnknownReason::Assembly => "code such as memcpy, which has no types with any debug info",
        UnknownReason::Overflow => "a table of counters was full",
    }
}

/// `98.1%`, or `3.8x` where one access misses several lines, as a `memset` does.
pub fn misses_per_access(misses: u64, accesses: u64) -> String {
    if misses > accesses { format!("{:.1}x", words::share(misses, accesses)) } else { words::percent(misses, accesses) }
}

/// `98.1% miss L1`, said of accesses.
pub fn l1_misses(misses: u64, accesses: u64) -> String {
    if misses > accesses {
        format!("{:.1} L1 misses each", words::share(misses, accesses))
    } else {
        format!("{} miss L1", words::percent(misses, accesses))
    }
}

/// Timer samples can give no finding, which says nothing of the program's health.
pub fn no_findings(summary: &Summary) -> &'static str {
    if summary.measured.samples && summary.measured.misses.is_none() {
        "These samples give no findings: they show where, and `--mode exact` shows why."
    } else {
        "No findings."
    }
}

/// `12.3M accesses`, or samples.
pub fn accesses(measured: Measured, value: u64) -> String {
    words::plural(value, if measured.samples { "sample" } else { "access" })
}

pub fn meaning_of_counts(measured: Measured) -> String {
    let meaning = match measured.misses {
        Some(MissSource::Model) => "Misses are modelled. ",
        Some(MissSource::Hardware) => "Misses come from hardware samples. ",
        None if measured.other_events => "Samples count the recorded event at a member. ",
        None if measured.samples => "Samples show time spent at a member, not misses. ",
        None => "",
    };
    format!("{meaning}Stack accesses are not counted.")
}

/// `exact mode, 2.1 s, exit status 1`.
pub fn run_facts(summary: &Summary) -> String {
    let first = summary.processes.first();
    let last_program = summary.processes.iter().rfind(|process| Some(process.pid) == first.map(|first| first.pid));
    let mut facts = vec![format!("{} mode", summary.mode), words::duration(summary.duration_ns)];
    facts.extend(last_program.filter(|process| process.status != Some(0)).and_then(ending));
    facts.extend((!summary.complete).then(|| "incomplete".to_owned()));
    facts.join(", ")
}

/// The recording's warnings, and one on missing debug info unless they have it.
pub fn run_warnings<'a>(summary: &Summary<'a>) -> Vec<&'a str> {
    let mut warnings: Vec<_> = summary.run_warnings.iter().map(String::as_str).collect();
    let is_told = warnings.iter().any(|warning| warning.contains("debug info"));
    warnings.extend((summary.lacks_debug_info() && !is_told).then_some(NO_DEBUG_INFO));
    warnings
}

/// `size 192, 3 cachelines, 32,768 objects`. `unused` is the amount of its holes and padding.
pub fn layout_facts(layout: &Layout, measured: Measured, unused: Option<String>) -> String {
    let mut facts = vec![format!("size {}", layout.size), words::plural(layout.size.div_ceil(LINE_BYTES), "cacheline")];
    facts.extend(unused.map(|amount| format!("{amount} unused")));
    facts.extend(layout.objects.map(|objects| words::plural(objects, "object")));
    facts.extend((measured != Measured::default()).then(|| accesses(measured, layout.tally.heat())));
    let misses = layout.tally.l1_misses.filter(|misses| *misses > 0);
    facts.extend(misses.map(|misses| l1_misses(misses, layout.tally.heat())));
    facts.extend(layout.used_share.map(|used| format!("{:.0}% of the bytes fetched were used", 100.0 * used)));
    facts.join(", ")
}

pub fn ending(process: &Process) -> Option<String> {
    let signal = process.signal.map(|signal| format!("killed by signal {signal}"));
    signal.or(process.status.map(|status| format!("exit status {status}")))
}

/// A finding's text, with its source line.
pub fn evidence(finding: &Finding) -> String {
    let location = finding.source.and_then(|source| source.location());
    match finding.source.filter(|_| location.is_some_and(|location| !finding.text.contains(&location))) {
        Some(source) => format!("{}, at {source}", finding.text),
        None => finding.text.clone(),
    }
}

pub fn allocator(allocator: Allocator) -> String {
    format!("{allocator:?}").to_lowercase()
}

pub fn idle(idle: Idle) -> &'static str {
    if idle == Idle::NeverRead { "never read" } else { "never touched" }
}

/// What most needs saying about a member.
pub fn mark(member: &Member) -> Option<&'static str> {
    let sharing = member.sharing.map(|kind| if kind == Kind::False { "false sharing" } else { "true sharing" });
    sharing.or(member.idle.map(idle))
}
