//! `report summary`: one screen that leads with what to fix.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts, phrases};
use memops_analysis::findings::Finding;
use memops_analysis::summary::{Process, Summary};
use memops_analysis::{MissSource, names, words};
use memops_profile::Mode;

const FINDINGS: usize = 6;
/// So that many small leaks do not push every other kind off the screen.
const FINDINGS_OF_ONE_KIND: usize = 2;
const INCIDENTS: usize = 3;
const PROCESSES: usize = 3;
const NOTABLE_LINKER_SHARE: f64 = 0.1;
const LABEL_WIDTH: usize = 10;

impl Show for Summary<'_> {
    fn text(&self, page: &mut Page) {
        title(page, self);
        page.blank();
        findings(page, self);
        page.blank();
        accesses(page, self);
        busiest(page, self);
        heap(page, self);
        processes(page, self);
        self.sampling.inspect(|sampling| super::levels::write(page, sampling));
        page.blank();
        warnings(page, self);
    }

    fn cut(&mut self, top: usize) {
        self.findings.truncate(top);
    }
}

fn title(page: &mut Page, summary: &Summary) {
    let facts = format!("  ({})", phrases::run_facts(summary));
    let command =
        names::cut_middle(&words::shell(summary.command), page.width().saturating_sub(facts.len() + 8).max(16));
    page.line(Line::new(Style::Strong, format!("memops: {command}")).with(Style::Faint, facts));
}

fn findings(page: &mut Page, summary: &Summary) {
    let all = &summary.findings;
    if all.is_empty() && summary.incidents.is_empty() {
        page.wrapped("", Style::Good, phrases::no_findings(summary));
    }
    let mut shown: Vec<&Finding> = Vec::new();
    for finding in all {
        let of_kind = shown.iter().filter(|earlier| earlier.kind == finding.kind).count();
        let has_room =
            page.options.top.map_or(shown.len() < FINDINGS && of_kind < FINDINGS_OF_ONE_KIND, |top| shown.len() < top);
        shown.extend(has_room.then_some(finding));
    }
    let title = |number: usize, finding: &Finding| format!("{}. {}  ", number + 1, finding.kind.title());
    let indent = shown.iter().enumerate().map(|(number, finding)| title(number, finding).len()).max().unwrap_or(0);
    for (number, finding) in shown.iter().enumerate() {
        page.wrapped(
            Line::new(Style::Strong, title(number, finding)).left_in(indent),
            Style::Plain,
            phrases::evidence(finding),
        );
        let command = Line::new(Style::Link, page.command(&finding.more));
        let both = Line::spaces(indent).with(Style::Good, &finding.fix).then("   ").then(command.clone());
        if both.width() <= page.width() {
            page.line(both);
        } else {
            page.wrapped(Line::spaces(indent), Style::Good, &finding.fix);
            page.line(Line::spaces(indent).then(command));
        }
    }
    page.more(shown.len(), all.len(), "finding");
}

fn fact(page: &mut Page, label: &str, text: &str) {
    page.wrapped(Line::new(Style::Faint, label).left_in(LABEL_WIDTH), Style::Plain, text);
}

fn accesses(page: &mut Page, summary: &Summary) {
    let Some(coverage) = &summary.coverage else { return };
    let named = words::percent(coverage.named(), coverage.accesses);
    let mut text = format!("{} outside the stack, {named} named", words::count(coverage.accesses));
    if let Some(misses) = summary.tally.l1_misses {
        let modelled = if summary.measured.misses == Some(MissSource::Model) { " (modelled)" } else { "" };
        text += &format!("; {}{modelled}", phrases::l1_misses(misses, coverage.accesses));
    }
    if words::share(summary.by_linker, coverage.accesses) >= NOTABLE_LINKER_SHARE {
        text += &format!("; {} are the dynamic linker's", words::percent(summary.by_linker, coverage.accesses));
    }
    match summary.samples {
        Some(samples) => fact(page, "Samples", &format!("{} in all; on memory, {text}", words::count(samples))),
        None => fact(page, "Accesses", &text),
    }
    let mut table = Table::new([Column::left(""), Column::left(""), Column::right(""), Column::left("").optional()]);
    let hottest = summary.hottest.iter().map(|member| {
        (member, words::percent(member.tally.heat(), coverage.accesses), member.sources.first().map(|line| line.source))
    });
    let all_misses = summary.tally.l1_misses.unwrap_or(0);
    let missed = (summary.most_missed.iter())
        .map(|member| (member, words::percent(member.tally.l1_misses.unwrap_or(0), all_misses), member.missing_line));
    for (label, rows) in [("Hottest", Vec::from_iter(hottest)), ("Misses", missed.collect())] {
        for (index, (member, share, source)) in rows.into_iter().enumerate() {
            let label = Line::new(Style::Faint, if index == 0 { label } else { "" }).left_in(LABEL_WIDTH - 2);
            table.row(
                [label.into(), Cell::Name(&member.place), share.into()].into_iter().chain(source.map(Cell::Source)),
            );
        }
    }
    table.write(page, 0);
}

fn busiest(page: &mut Page, summary: &Summary) {
    const SHOWN: usize = 3;
    const NAME_WIDTH: usize = 32;
    let Some(cpu) = summary.cpu.as_ref().filter(|cpu| cpu.samples > 0) else { return };
    let busiest = cpu.functions.iter().filter(|entry| entry.own > 0).take(SHOWN);
    let shares: Vec<_> = busiest
        .map(|entry| format!("{} {}", entry.busiest.short_function(NAME_WIDTH), words::percent(entry.own, cpu.samples)))
        .collect();
    page.listed(Line::new(Style::Faint, "Busiest").left_in(LABEL_WIDTH), &shares);
}

fn heap(page: &mut Page, summary: &Summary) {
    match summary.heap {
        Some(heap) if heap.blocks == 0 => fact(page, "Heap", "nothing was allocated"),
        Some(heap) => {
            let leaked = match summary.leaked_bytes {
                Some(0) => "no leaks".into(),
                Some(bytes) => format!("{} leaked", words::bytes(bytes)),
                None => "not scanned for leaks".into(),
            };
            let (bytes, peak) = (words::bytes(heap.bytes), words::bytes(heap.peak_bytes));
            fact(page, "Heap", &format!("{bytes} in {}, peak {peak}; {leaked}", words::plural(heap.blocks, "block")));
        }
        None if summary.mode != Mode::Sample => fact(page, "Heap", "not tracked: no allocator was found"),
        None => {}
    }
}

fn processes(page: &mut Page, summary: &Summary) {
    let processes = &summary.processes;
    if processes.len() < 2 {
        return;
    }
    let name = |process: &Process| format!("{} ({})", words::program(process.command), process.pid);
    let mut busiest: Vec<_> = processes.iter().collect();
    busiest.sort_by_key(|process| std::cmp::Reverse(process.activity));
    let mut names: Vec<_> = busiest.into_iter().take(PROCESSES).map(name).collect();
    names.extend((processes.len() > PROCESSES).then(|| format!("and {} more", processes.len() - PROCESSES)));
    let hint = if summary.is_merged { "merged into one sum" } else { "`--process PID` picks one" };
    fact(page, "Processes", &format!("{}; {hint}", names.join(", ")));
}

fn warnings(page: &mut Page, summary: &Summary) {
    phrases::run_warnings(summary).into_iter().for_each(|warning| page.warning(warning));
    let shown = page.top(&summary.incidents, INCIDENTS);
    for incident in shown {
        page.warning(&incident.headline());
        if incident.stack.id.is_some() {
            parts::stack(page, incident.stack, 2);
        }
    }
    page.more(shown.len(), summary.incidents.len(), "warning");
    if summary.lacks_debug_info() && summary.heap.is_some() {
        page.note(format!("Without types, `{}` goes by allocation site and offset.", page.command(&["members"])));
    }
}
