//! Applies the advice that memops prints, and compares the misses with its prediction.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::build::{compiler, output};
use crate::measure::{Run, Runner};
use crate::tool::Tool;
use crate::workload::Program;

const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/advice");
/// Each file, and the type in it that is advised on.
const SHAPES: [(&str, &str); 7] = [
    ("list.c", "order"),
    ("holes.c", "tick"),
    ("table.c", "entry"),
    ("nodes.cpp", "Monster"),
    ("bodies.rs", "Body"),
    ("split.c", "account"),
    ("columns.c", "reading"),
];
/// The misses repeat with each round, so a recording needs few.
const RECORDED_SCALE: f64 = 0.05;
const MOST_ERROR: f64 = 0.2;

/// A program as it is, and with one definition replaced.
struct Trial {
    programs: [Program; 2],
    runs: [Run; 2],
    advice: Value,
    _folder: TempDir,
}

pub fn run(runner: &Runner, scale: f64) -> Result<()> {
    println!(
        "{:10} {:16} {:>10} {:>10} {:>10} {:>7} {:>8} {:>8}",
        "program", "advice", "L1 misses", "predicted", "measured", "error", "before", "after"
    );
    let mut worst: f64 = 0.0;
    for (file, type_name) in SHAPES {
        let trial = Trial::new(runner, file, &fs::read_to_string(Path::new(WORKLOADS).join(file))?, type_name)?;
        let proposal = &trial.advice["proposals"][0];
        let misses = |run| number(&runner.view(run, "summary")?["counts"]["l1_misses"]);
        let (before, measured) = (misses(&trial.runs[0])?, misses(&trial.runs[1])?);
        let predicted = before - number(&trial.advice["l1_misses_before"])? + number(&proposal["l1_misses_after"])?;
        let (error, [old, new]) = (measured / predicted - 1.0, trial.seconds(runner, scale)?);
        let (kind, percent) = (proposal["kind"].as_str().unwrap_or_default(), 100.0 * error);
        println!("{file:10} {kind:16} {before:10} {predicted:10} {measured:10} {percent:+6.1}% {old:7.3}s {new:7.3}s");
        worst = worst.max(error.abs());
    }

    let demo =
        Trial::new(runner, "demo.c", &output(Command::new(&runner.memops).args(["demo", "--source"]))?, "stats")?;
    let false_lines = |run| -> Result<usize> {
        let view = runner.view(run, "sharing")?;
        Ok(view["lines"].as_array().into_iter().flatten().filter(|line| line["kind"] == "false").count())
    };
    let (before, after, [old, new]) =
        (false_lines(&demo.runs[0])?, false_lines(&demo.runs[1])?, demo.seconds(runner, scale)?);
    println!("\nthe demo: {before} falsely shared before and {after} after; {old:.3}s before and {new:.3}s after");
    ensure!(worst <= MOST_ERROR && after == 0, "some advice did not do what it said");
    Ok(())
}

impl Trial {
    fn new(runner: &Runner, file: &str, source: &str, type_name: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        let original = build(&folder.path().join("before"), file, source, false)?;
        let first = runner.time(Tool::Exact, &scaled(&original, RECORDED_SCALE))?;
        let view = runner.view(&first, "advice")?;
        let is_it =
            |advice: &&Value| advice["type"].as_str().and_then(|name| name.rsplit("::").next()) == Some(type_name);
        let advice = view["advice"].as_array().into_iter().flatten().find(is_it).cloned().unwrap_or_default();
        let definition = advice["proposals"][0]["definition"].as_str();
        let source =
            paste(source, type_name, definition.with_context(|| format!("no advice on {type_name} in {file}"))?)?;
        let advised = build(&folder.path().join("after"), file, &source, true)?;
        let second = runner.time(Tool::Exact, &scaled(&advised, RECORDED_SCALE))?;
        second.check_output(Tool::Exact, &first)?;
        Ok(Self { programs: [original, advised], runs: [first, second], advice, _folder: folder })
    }

    fn seconds(&self, runner: &Runner, scale: f64) -> Result<[f64; 2]> {
        let [before, after] = self.programs.each_ref().map(|program| scaled(program, scale));
        runner.medians([(Tool::Native, &before), (Tool::Native, &after)])
    }
}

fn scaled(program: &Program, scale: f64) -> Program {
    Program::new(&program.name, Path::new(&program.command[0]), &[&scale.to_string()])
}

/// A C program whose uses of the type have to change has the new ones under `ADVISED`.
fn build(folder: &Path, file: &str, text: &str, is_advised: bool) -> Result<Program> {
    let (source, program) = (folder.join(file), folder.join("program"));
    fs::create_dir(folder)?;
    fs::write(&source, text)?;
    let mut command = compiler(&source, &program);
    if !file.ends_with(".rs") {
        command.args(["-I", WORKLOADS]).args(is_advised.then_some("-DADVISED"));
    }
    output(&mut command)?;
    Ok(Program::new(file, &program, &[]))
}

/// The source with `definition` in place of that of the type.
fn paste(source: &str, type_name: &str, definition: &str) -> Result<String> {
    let (before, rest) = source.split_once(&format!("\nstruct {type_name} ")).context("the type is not defined")?;
    let (_, after) = rest.split_once("\n}").context("the definition has no end")?;
    Ok(format!("{before}\n{definition}{}", after.trim_start_matches(';')))
}

fn number(value: &Value) -> Result<f64> {
    value.as_f64().context("a count of misses is missing")
}
