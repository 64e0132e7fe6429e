//! `memops merge`.

use super::open_recording;
use crate::progress::Progress;
use crate::terminal;
use anyhow::{Context, Result};
use memops_analysis::merge::Merger;
use memops_profile::Output;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings of one mode
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Where to write their sum
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<u8> {
    let output = Output::create(&args.output)?;
    let progress = Progress::start("merging");
    let mut merger = Merger::default();
    for path in &args.inputs {
        merger.add(open_recording(path)?).with_context(|| format!("cannot merge {}", path.display()))?;
    }
    let profile = merger.finish();
    output.commit(&profile)?;
    drop(progress);
    terminal::warn_if_incomplete(&profile);
    Ok(0)
}
