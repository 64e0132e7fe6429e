//! Times memops beside its peers on real programs. See docs/benchmark.md.

mod accuracy;
mod advice;
mod build;
mod extremes;
mod measure;
mod memory;
mod speed;
mod statistics;
mod tool;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use build::Builder;
use extremes::Extreme;
use measure::{Clock, Runner};
use tool::Tool;
use workload::{Program, Workload};

/// Times memops beside DHAT, Cachegrind and heaptrack.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    task: Option<Task>,
    /// Where built workloads are kept [default: target/workloads]
    #[arg(long, global = true, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// The memops to measure [default: a release build of this checkout]
    #[arg(long, global = true, value_name = "FILE")]
    memops: Option<PathBuf>,
    /// The workloads to run [default: all]
    #[arg(short, long, global = true, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// The tools to time beside the native run [default: all]
    #[arg(short, long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// How many timed runs each median is taken from
    #[arg(short, long, global = true, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Multiplies the length of each run
    #[arg(short, long, global = true, default_value_t = 1.0)]
    scale: f64,
    /// The time that ratios are taken of
    #[arg(long, global = true, default_value = "wall")]
    clock: Clock,
    /// Leave out the extra run that measures peak memory
    #[arg(long)]
    no_memory: bool,
}

#[derive(Subcommand)]
enum Task {
    /// Build the workloads and print their command lines
    Build,
    /// Compare heap totals with DHAT's, leaks with memcheck's and L1 misses with Cachegrind's
    Accuracy,
    /// Apply the advice on layouts, and compare the misses with its prediction
    Advice,
    /// Measure start-up, scaling, the cost of a lock and of sampling, and memory on long and large runs
    Extremes {
        /// [default: all]
        measurements: Vec<Extreme>,
    },
}

fn main() -> Result<()> {
    let options = Options::parse();
    let builder = Builder::new(options.cache)?;
    let programs = || Program::prepare_all(&builder, &or_all(&options.workloads), options.scale);
    let memops = || options.memops.as_ref().map_or_else(|| builder.memops(), |path| Ok(path.canonicalize()?));
    let runner = || Runner::new(memops()?, options.clock, options.repeats);
    match options.task {
        None => speed::run(&runner()?, &programs()?, &or_all(&options.tools), !options.no_memory),
        Some(Task::Accuracy) => accuracy::run(&runner()?, &programs()?),
        Some(Task::Advice) => advice::run(&runner()?, options.scale),
        Some(Task::Extremes { measurements }) => {
            extremes::run(&runner()?, &builder, &or_all(&measurements), &or_all(&options.workloads), options.scale)
        }
        Some(Task::Build) => {
            for program in programs()? {
                println!("{:12} {}", program.name, program.command.join(" "));
            }
            Ok(())
        }
    }
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> Vec<T> {
    if chosen.is_empty() { T::value_variants() } else { chosen }.to_vec()
}

/// The name by which the command line knows `value`.
fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
