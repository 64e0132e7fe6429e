//! `memops layout`.

use crate::progress::Progress;
use crate::terminal;
use anyhow::{Result, anyhow};
use memops_analysis::{lookup, types};
use memops_naming::LayoutError;
use memops_report::{Options, render};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A program, a library or a debug file
    binary: PathBuf,
    /// The type, by its qualified name, its own name or a typedef
    #[arg(short = 'C', long = "type", value_name = "TYPE")]
    type_name: String,
    /// Expand nested types
    #[arg(short = 'E', long)]
    expand: bool,
    /// Another folder to search for separate debug files
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let progress = Progress::start("reading debug info");
    let layouts = memops_naming::layout(
        &args.binary,
        &args.type_name,
        memops_naming::Options { debug_dirs: args.debug_dir.clone() },
    );
    drop(progress);
    let layouts = layouts.map_err(with_suggestions)?;
    terminal::warn(&layouts.profile.run.warnings);
    let options = Options { json: args.json, expand: args.expand, ..terminal::stdout_options() };
    terminal::page(&render(types::bare(&layouts.profile, &layouts.found), &options)?, &options)?;
    Ok(0)
}

fn with_suggestions(error: LayoutError) -> anyhow::Error {
    let LayoutError::NoSuchType { name, known, warnings, .. } = &error else { return error.into() };
    terminal::warn(warnings);
    match lookup::similar(name, known.iter().map(String::as_str)) {
        similar if similar.is_empty() => anyhow!("{error}\n  debug info has only the types that the code uses"),
        similar => anyhow!("{error}\n  similar: {}", similar.join(", ")),
    }
}
