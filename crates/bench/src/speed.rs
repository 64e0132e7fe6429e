//! The main table: time, memory and coverage of each workload under each tool.

use anyhow::Result;

use crate::measure::{Run, Runner};
use crate::name_of;
use crate::statistics::{geometric_mean, median};
use crate::tool::Tool;
use crate::workload::Program;

/// Each mode, and the peer that it stands in for.
const RIVALS: [(Tool, Tool); 4] = [
    (Tool::Exact, Tool::Dhat),
    (Tool::Exact, Tool::Cachegrind),
    (Tool::Counts, Tool::Dhat),
    (Tool::Light, Tool::Heaptrack),
];

#[derive(Clone, Default)]
struct Row {
    seconds: Vec<f64>,
    megabytes: Option<f64>,
    typed_percent: Option<f64>,
}

pub fn run(runner: &Runner, programs: &[Program], chosen: &[Tool], with_memory: bool) -> Result<()> {
    let others = chosen.iter().copied().filter(|tool| *tool != Tool::Native && tool.available());
    let tools: Vec<Tool> = [Tool::Native].into_iter().chain(others).collect();
    println!("{:12} {:11} {:>8} {:>9} {:>8} {:>8}", "workload", "tool", "seconds", "x native", "peak MB", "typed %");
    let mut medians = Vec::new();
    for program in programs {
        let rows = measure(runner, program, &tools, with_memory)?;
        let seconds: Vec<f64> = rows.iter().map(|row| median(&row.seconds)).collect();
        for ((tool, row), time) in tools.iter().zip(&rows).zip(&seconds) {
            let [memory, typed] = [row.megabytes, row.typed_percent]
                .map(|value| value.map_or("-".to_owned(), |value| format!("{value:.1}")));
            println!(
                "{:12} {:11} {time:8.3} {:9.2} {memory:>8} {typed:>8}",
                program.name,
                name_of(tool),
                time / seconds[0]
            );
        }
        println!();
        medians.push(seconds);
    }
    if !medians.is_empty() {
        print_means(&tools, &medians);
    }
    Ok(())
}

/// One row for each tool. Every repeat runs all the tools, so that a change in the machine's load hits them alike.
fn measure(runner: &Runner, program: &Program, tools: &[Tool], with_memory: bool) -> Result<Vec<Row>> {
    let native = runner.time(Tool::Native, program)?;
    let mut rows = vec![Row::default(); tools.len()];
    for repeat in 0..runner.repeats {
        for (&tool, row) in tools.iter().zip(&mut rows) {
            let run = runner.time(tool, program)?;
            run.check_output(tool, &native)?;
            row.seconds.push(run.seconds);
            if repeat == 0 && tool.names_members() {
                row.typed_percent = typed_percent(runner, &run)?;
            }
            if repeat == 0 && with_memory {
                row.megabytes = Some(runner.peak_memory(tool, program)?.1);
            }
        }
    }
    Ok(rows)
}

fn typed_percent(runner: &Runner, run: &Run) -> Result<Option<f64>> {
    let coverage = &runner.view(run, "types")?["coverage"];
    let counts = coverage["unknown"].as_f64().zip(coverage["accesses"].as_f64());
    Ok(counts.filter(|(_, all)| *all > 0.0).map(|(unknown, all)| 100.0 * (1.0 - unknown / all)))
}

/// `medians` holds, for each workload, the seconds of each tool.
fn print_means(tools: &[Tool], medians: &[Vec<f64>]) {
    let ratios = |above: usize, below: usize| medians.iter().map(|row| row[above] / row[below]).collect::<Vec<_>>();
    let position = |wanted: Tool| tools.iter().position(|tool| *tool == wanted);
    println!("geometric means over {} workloads", medians.len());
    for (index, tool) in tools.iter().enumerate().skip(1) {
        println!("  {:11} {:6.2}x native", name_of(tool), geometric_mean(&ratios(index, 0)));
    }
    for (mode, peer) in RIVALS {
        if let Some(gains) = position(peer).zip(position(mode)).map(|(peer, mode)| ratios(peer, mode)) {
            let (mean, least) = (geometric_mean(&gains), gains.iter().copied().fold(f64::INFINITY, f64::min));
            println!("  {:11} {mean:6.2}x as fast as {} (at least {least:.2}x)", name_of(&mode), name_of(&peer));
        }
    }
}
