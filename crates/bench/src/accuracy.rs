//! Compares what memops reports with what Valgrind's tools report.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::measure::Runner;
use crate::tool::Tool;
use crate::workload::Program;

pub fn run(runner: &Runner, programs: &[Program]) -> Result<()> {
    ensure!(Tool::Dhat.available(), "the comparison needs valgrind");
    println!("{:12} {:28} {:>14} {:>14} {:>11}", "workload", "figure", "memops", "valgrind", "difference");
    for program in programs {
        for (figure, ours, theirs) in figures(runner, program)? {
            let difference = match ours {
                Some(ours) if ours == theirs => "none".to_owned(),
                Some(ours) if theirs > 0 => format!("{:+.2}%", 100.0 * (ours as f64 / theirs as f64 - 1.0)),
                _ => "-".to_owned(),
            };
            let ours = ours.map_or("not measured".to_owned(), |ours| ours.to_string());
            println!("{:12} {figure:28} {ours:>14} {theirs:>14} {difference:>11}", program.name);
        }
        println!();
    }
    Ok(())
}

/// Each figure's name, its value from memops, and its value from Valgrind.
fn figures(runner: &Runner, program: &Program) -> Result<[(&'static str, Option<u64>, u64); 5]> {
    let recorded = runner.time(Tool::Exact, program)?;
    recorded.check_output(Tool::Exact, &runner.time(Tool::Native, program)?)?;
    let totals = &runner.view(&recorded, "heap")?["totals"];
    let leaked = definite_bytes(&runner.view(&recorded, "leaks")?["leaks"]);
    let misses = runner.view(&recorded, "summary")?["counts"]["l1_misses"].as_u64();

    let dhat = runner.time(Tool::Dhat, program)?.stderr;
    let memcheck = runner.time(Tool::Memcheck, program)?.stderr;
    let cachegrind = runner.time(Tool::Cachegrind, program)?.stderr;
    let lost = if memcheck.contains("no leaks are possible") { 0 } else { number(&memcheck, "definitely lost:", 0)? };
    Ok([
        ("blocks (DHAT)", totals["blocks"].as_u64(), number(&dhat, "Total:", 1)?),
        ("bytes (DHAT)", totals["bytes"].as_u64(), number(&dhat, "Total:", 0)?),
        ("peak bytes (DHAT)", totals["peak_bytes"].as_u64(), number(&dhat, "At t-gmax:", 0)?),
        ("definitely lost (memcheck)", leaked, lost),
        ("L1 misses (Cachegrind)", misses, number(&cachegrind, "D1  misses:", 0)?),
    ])
}

fn definite_bytes(leaks: &Value) -> Option<u64> {
    leaks.as_array()?.iter().filter(|leak| leak["kind"] == "definite").map(|leak| leak["bytes"].as_u64()).sum()
}

/// The number at `position` among those that follow `label` on its line.
fn number(log: &str, label: &str, position: usize) -> Result<u64> {
    let line = log.lines().rev().find_map(|line| line.split_once(label)).map_or("", |(_, rest)| rest);
    let mut numbers = line.split_whitespace().filter_map(|word| word.replace(',', "").parse().ok());
    numbers.nth(position).with_context(|| format!("no number after `{label}` in:\n{log}"))
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_come_from_the_labelled_line() {
        let log = "==7== Total:     1,234,567 bytes in 89 blocks\n==7== At t-gmax: 12 bytes in 3 blocks\n";
        assert_eq!(number(log, "Total:", 0).unwrap(), 1_234_567);
        assert_eq!(number(log, "Total:", 1).unwrap(), 89);
        assert!(number(log, "Total:", 2).is_err());
        assert!(number(log, "Reads:", 0).is_err());
    }
}
