//! `memops diff`.

use super::open_recording;
use super::stack_args::StackArgs;
use crate::terminal;
use anyhow::Result;
use memops_analysis::diff;
use memops_report::{Options, render};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The recording from before the change
    old: PathBuf,
    /// The recording from after it
    new: PathBuf,
    /// Show the N largest changes of each kind
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    stacks: StackArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let (old, new) = (open_recording(&args.old)?, open_recording(&args.new)?);
    let options = Options { json: args.json, top: args.top, ..terminal::stdout_options() };
    terminal::page(&render(diff::view(&old, &new, &args.stacks.query()?), &options)?, &options)?;
    Ok(0)
}
