//! `memops import`.

use super::{DEFAULT_RECORDING, sample, save};
use crate::progress::Progress;
use crate::terminal;
use anyhow::{Result, ensure};
use memops_profile::Output;
use memops_sample::ImportOptions;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// From `perf record`, `perf mem record` or `perf c2c record`; - for a pipe on standard input
    #[arg(value_name = "PERF_DATA")]
    input: PathBuf,
    /// Where to write the recording
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    output: PathBuf,
    /// The sampled kernel, with its debug info
    #[arg(long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
    /// Another folder to search for the sampled binaries and their debug files
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// Only the samples of this event
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let input = if args.input == Path::new("-") { Path::new("/dev/stdin") } else { &args.input };
    let is_input =
        args.output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output));
    ensure!(!is_input, "the recording would replace {}\n  name another file with -o", args.input.display());
    let output = Output::create(&args.output)?;
    let options =
        ImportOptions { vmlinux: args.vmlinux.clone(), folders: args.debug_dir.clone(), event: args.event.clone() };
    let capture = {
        let _progress = Progress::start("reading the samples");
        memops_sample::import(input, &options)?
    };
    let profile = sample::name(capture, &args.debug_dir);
    save(&profile, output, args.quiet)?;
    if args.quiet {
        terminal::warn_if_incomplete(&profile);
    }
    Ok(0)
}
