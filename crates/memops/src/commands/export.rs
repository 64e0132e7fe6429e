//! `memops export`.

use super::stack_args::StackArgs;
use super::{DEFAULT_RECORDING, open_recording};
use crate::terminal;
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use memops_analysis::{Error, heap, weights};
use memops_profile::{Output, Profile};
use memops_report::export::{Export, dhat, folded, html, perfetto, pprof};
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One page with every view, which needs no network
    Html,
    /// For Valgrind's dh_view.html
    Dhat,
    /// For go tool pprof, Parca and Pyroscope
    Pprof,
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// Folded stacks, for flame graphs
    Folded,
}

#[derive(clap::Args)]
pub struct Args {
    format: Format,
    /// The recording
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    input: PathBuf,
    /// Where to write; - is stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What the stacks of pprof and folded weigh [default: bytes, or cpu in sample mode]
    #[arg(long, value_parser = PossibleValuesParser::new(weights::names()))]
    weight: Option<String>,
    #[command(flatten)]
    stacks: StackArgs,
    /// Only this process
    #[arg(long, value_name = "PID")]
    process: Option<u32>,
}

pub fn run(args: &Args) -> Result<u8> {
    let mut profile = open_recording(&args.input)?;
    let output = (args.output.as_os_str() != "-").then(|| Output::create(&args.output)).transpose()?;
    if let Some(pid) = args.process {
        memops_analysis::select_process(&mut profile, pid)?;
    }
    let export = export(args, &profile)?;
    match output {
        Some(output) => drop(output.commit_bytes(&export.bytes)?),
        None => terminal::print(&export.bytes)?,
    }
    terminal::note(&export.notes);
    terminal::warn_if_incomplete(&profile);
    Ok(0)
}

fn export(args: &Args, profile: &Profile) -> Result<Export> {
    let query = args.stacks.query()?;
    let weighted = || weights::stacks(profile, args.weight.as_deref(), &query);
    Ok(match args.format {
        Format::Html => html::write(profile, &query)?,
        Format::Dhat => dhat::write(profile, &heap::view(profile, &query)?.sites.ok_or_else(Error::no_allocator)?),
        Format::Pprof => pprof::write(&weighted()?, &profile.run)?,
        Format::Perfetto => perfetto::write(profile),
        Format::Folded => folded::write(&weighted()?),
    })
}
