//! `memops snapshot`.

use super::save;
use crate::progress::Progress;
use anyhow::Result;
use memops_profile::Output;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A process that runs under `memops record`; or that memops itself, for all of its processes
    pid: u32,
    /// Where to write the recording; %p (pid), %h (host) and %q{VAR} expand
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let output = Output::create(&args.output)?;
    let progress = Progress::start("waiting for the recorder");
    let profile = memops_record::snapshot::request(args.pid)?;
    drop(progress);
    save(&profile, output, args.quiet)?;
    Ok(0)
}
