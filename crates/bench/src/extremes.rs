//! Measurements of one thing each: very short, very long and very large runs.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::build::Builder;
use crate::measure::{Run, Runner};
use crate::name_of;
use crate::statistics::{geometric_mean, median};
use crate::tool::Tool;
use crate::workload::{Program, Workload};

#[derive(Clone, Copy, ValueEnum)]
pub enum Extreme {
    /// `true` and `python3 -c pass`, beside DHAT
    Startup,
    /// Two threads with independent work, against one thread with one share
    Scaling,
    /// What `light` mode adds to an uncontended lock and unlock, and its memory over 100 million
    Locks,
    /// The CPU time of each workload itself while it is sampled, beside a native run on the same core
    Sampling,
    /// Each workload's peak memory at ten times the length
    Length,
    /// A 4 GB array
    Array,
    /// 20 million live blocks
    Live,
    /// 100 million allocations
    Churn,
}

pub fn run(runner: &Runner, builder: &Builder, chosen: &[Extreme], workloads: &[Workload], scale: f64) -> Result<()> {
    let executable = builder.program("extremes.c", None)?;
    let program = |kind: &str, count: f64| {
        let count = format!("{:.0}", count * scale);
        Program::new(&format!("{kind} {count}"), &executable, &[kind, &count])
    };
    for extreme in chosen {
        println!("{}", name_of(extreme));
        match extreme {
            Extreme::Startup => startup(runner)?,
            Extreme::Scaling => scaling(runner, &program("one-thread", 2e8), &program("two-threads", 2e8))?,
            Extreme::Locks => {
                lock_cost(runner, &program("locks", 0.0), &program("locks", 1e7), 1e7 * scale)?;
                footprint(runner, &program("locks", 1e7), &[Tool::Light])?;
                footprint(runner, &program("locks", 1e8), &[Tool::Light])?;
            }
            Extreme::Sampling => sampling(
                runner,
                &builder.program("pinned.c", None)?,
                &Program::prepare_all(builder, workloads, scale)?,
            )?,
            Extreme::Length => {
                let long = Program::prepare_all(builder, workloads, 10.0 * scale)?;
                for (short, long) in Program::prepare_all(builder, workloads, scale)?.iter().zip(&long) {
                    let [before, after] = [short, long].map(|program| runner.peak_memory(Tool::Exact, program));
                    println!("  {}: exact {:.1} MB, at ten times the length {:.1} MB", short.name, before?.1, after?.1);
                }
            }
            Extreme::Array => footprint(runner, &program("array", 4e9), &[Tool::Exact, Tool::Light])?,
            Extreme::Live => footprint(runner, &program("live", 2e7), &[Tool::Exact, Tool::Light])?,
            Extreme::Churn => footprint(runner, &program("churn", 1e8), &[Tool::Exact, Tool::Light])?,
        }
    }
    Ok(())
}

fn startup(runner: &Runner) -> Result<()> {
    if !Tool::Dhat.available() {
        return Ok(());
    }
    let programs = [
        Some(Program::new("true", Path::new("true"), &[])),
        Program::python("python3 -c pass", &["-c", "pass"], false),
    ];
    for program in programs.iter().flatten() {
        let seconds = runner.medians([Tool::Native, Tool::Exact, Tool::Dhat].map(|tool| (tool, program)))?;
        let [native, exact, dhat] = seconds.map(|seconds| seconds * 1e3);
        println!(
            "  {}: native {native:.1} ms, exact {exact:.1} ms, dhat {dhat:.1} ms; {:.2}x as fast",
            program.name,
            dhat / exact
        );
    }
    Ok(())
}

fn scaling(runner: &Runner, one: &Program, two: &Program) -> Result<()> {
    for tool in [Tool::Native, Tool::Exact, Tool::Light] {
        let [one, two] = runner.medians([(tool, one), (tool, two)])?;
        println!("  {}: one thread {one:.3} s, two threads {two:.3} s; {:.2}x", name_of(&tool), two / one);
    }
    Ok(())
}

/// The two runs take turns on one core, so a change in the machine's speed hits them alike. `pinned` holds only the
/// program there, and counts only its time.
fn sampling(runner: &Runner, pinned: &Path, programs: &[Program]) -> Result<()> {
    let mut medians = Vec::new();
    for program in programs {
        let program = Program::new(&program.name, pinned, &Vec::from_iter(program.command.iter().map(String::as_str)));
        let ratio = |_| {
            let [native, sampled] = runner.side_by_side([Tool::Native, Tool::Sample], &program)?;
            sampled.check_output(Tool::Sample, &native)?;
            Ok(pinned_seconds(&sampled)? / pinned_seconds(&native)?)
        };
        let ratio = median(&(0..runner.repeats).map(ratio).collect::<Result<Vec<_>>>()?);
        println!("  {}: {ratio:.3}x the native CPU time", program.name);
        medians.push(ratio);
    }
    if !medians.is_empty() {
        println!("  geometric mean: {:.3}x", geometric_mean(&medians));
    }
    Ok(())
}

fn pinned_seconds(run: &Run) -> Result<f64> {
    let seconds = run.stderr.lines().find_map(|line| line.strip_prefix("CPU seconds: ")?.parse().ok());
    seconds.with_context(|| format!("no CPU time in:\n{}", run.stderr))
}

/// The idle run takes start-up out of the cost.
fn lock_cost(runner: &Runner, idle: &Program, busy: &Program, pairs: f64) -> Result<()> {
    let [native_idle, native_busy, light_idle, light_busy] =
        runner.medians([(Tool::Native, idle), (Tool::Native, busy), (Tool::Light, idle), (Tool::Light, busy)])?;
    let [native, light] = [native_busy - native_idle, light_busy - light_idle].map(|seconds| seconds * 1e9 / pairs);
    println!("  a lock and unlock: native {native:.1} ns, light {light:.1} ns; {:.1} ns more", light - native);
    Ok(())
}

fn footprint(runner: &Runner, program: &Program, modes: &[Tool]) -> Result<()> {
    let (native, native_megabytes) = runner.peak_memory(Tool::Native, program)?;
    for &mode in modes {
        let (run, megabytes) = runner.peak_memory(mode, program)?;
        run.check_output(mode, &native)?;
        let start = Instant::now();
        runner.view(&run, "summary")?;
        println!(
            "  {}: {} {megabytes:.1} MB, native {native_megabytes:.1} MB; the recording is {:.2} MB and opens in {:.2} s",
            program.name,
            name_of(&mode),
            run.recording_megabytes()?,
            start.elapsed().as_secs_f64()
        );
    }
    Ok(())
}
