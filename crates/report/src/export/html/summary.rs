//! The first section: findings, then the run in a few figures.

use super::Context;
use super::document::{Block, Cell, Name, Row, Unit, good, note, table, titled, warning};
use super::tables::{function_row, tally_cells};
use crate::phrases;
use memops_analysis::findings::Finding;
use memops_analysis::members::Member;
use memops_analysis::summary::Summary;
use memops_analysis::{MissSource, words};
use serde::Serialize;

const MOST_FINDINGS: usize = 12;
const BUSIEST: usize = 5;
const MOST_INCIDENTS: usize = 10;

#[derive(Serialize)]
pub struct Card {
    title: &'static str,
    text: String,
    fix: String,
    command: String,
    section: Option<String>,
    #[serde(rename = "type")]
    type_name: Option<String>,
}

pub fn blocks<'a>(context: &mut Context<'a>, summary: &Summary<'a>) -> Vec<Block> {
    let findings: Vec<_> = summary.findings.iter().take(MOST_FINDINGS).map(card).collect();
    let more = (summary.findings.len() - findings.len()) as u64;
    let mut blocks = Vec::new();
    blocks.extend((findings.is_empty() && summary.incidents.is_empty()).then(|| good(phrases::no_findings(summary))));
    blocks.push(Block::Findings { findings });
    blocks.extend((more > 0).then(|| note(format!("The sections have {}.", words::plural(more, "smaller finding")))));
    blocks.extend(phrases::run_warnings(summary).into_iter().map(warning));
    for incident in summary.incidents.iter().take(MOST_INCIDENTS) {
        blocks.extend([warning(incident.headline()), context.lines.stack(incident.stack)]);
    }
    blocks.push(Block::Figures { figures: figures(summary) });
    blocks.extend(titled("Hottest members", members(&summary.hottest)));
    blocks.extend(titled("Members with the most misses", members(&summary.most_missed)));
    if let Some(cpu) = &summary.cpu {
        let busiest = &cpu.functions[..cpu.functions.len().min(BUSIEST)];
        let rows = busiest.iter().map(|entry| function_row(entry, cpu.samples));
        blocks.extend(titled("Busiest functions", table("functions", "", rows)));
    }
    let processes = summary.processes.iter().map(|process| {
        Row::default()
            .with("pid", Unit::Number, u64::from(process.pid))
            .with("command", Unit::Code, Name::plain(words::shell(process.command)))
            .with("end", Unit::Text, phrases::ending(process).as_deref())
    });
    blocks.extend(titled("Processes", table("processes", "", processes).filter(|_| summary.processes.len() > 1)));
    blocks
}

fn card(finding: &Finding) -> Card {
    let command: Vec<_> = ["memops", "report"].into_iter().chain(finding.more.iter().map(String::as_str)).collect();
    let names_type = finding.more.iter().any(|word| word.starts_with('-') && word.ends_with('C'));
    let view = finding.more.first().map(|word| if word.starts_with('-') { "types" } else { word });
    Card {
        title: finding.kind.title(),
        text: phrases::evidence(finding),
        fix: finding.fix.clone(),
        command: words::shell(&command),
        section: view.map(str::to_owned),
        type_name: names_type.then(|| finding.subject.clone()),
    }
}

fn figures(summary: &Summary) -> Vec<(&'static str, String)> {
    let mut figures = Vec::new();
    figures.extend(summary.samples.map(|samples| ("Samples", words::count(samples))));
    if let Some(coverage) = &summary.coverage {
        let what = if summary.measured.samples { "Samples on memory" } else { "Accesses outside the stack" };
        figures.push((what, words::count(coverage.accesses)));
        figures.push(("With a name", words::percent(coverage.named(), coverage.accesses)));
        let what =
            if summary.measured.misses == Some(MissSource::Model) { "L1 miss rate (modelled)" } else { "L1 miss rate" };
        figures.extend(
            summary.tally.l1_misses.map(|misses| (what, phrases::misses_per_access(misses, coverage.accesses))),
        );
    }
    if let Some(heap) = summary.heap {
        figures.extend([("Allocations", words::count(heap.blocks)), ("Peak heap", words::bytes(heap.peak_bytes))]);
        figures.push(("Leaked", summary.leaked_bytes.map_or("not scanned".into(), words::bytes)));
    }
    figures
}

fn members(members: &[Member]) -> Option<Block> {
    let rows = members.iter().map(|member| {
        let row = tally_cells(Row::default().with("member", Unit::Code, Name::of(&member.place)), &member.tally);
        row.with("busiest line", Unit::Code, member.sources.first().map(|line| Cell::from(line.source)))
    });
    table("members", "", rows)
}
