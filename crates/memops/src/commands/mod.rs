//! One file for each command.

mod check;
mod completions;
mod demo;
mod diff;
mod export;
mod import;
mod layout;
mod man;
mod merge;
mod record;
mod report;
mod sample;
mod snapshot;
mod stack_args;
mod translate;

use anyhow::{Context, Result};
use memops_analysis::{Query, summary};
use memops_profile::file::{self, ReadError};
use memops_profile::{Output, Profile};
use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

const DEFAULT_RECORDING: &str = "memops.data";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a small bundled program, record it, and show the report
    Demo(demo::Args),
    /// Record a command and its descendants
    Record(record::Args),
    /// Show a view of a recording
    Report(report::Args),
    /// Show a type's layout, with no recording
    Layout(layout::Args),
    /// Write the recording so far of a running program, with a leak scan
    Snapshot(snapshot::Args),
    /// Turn a perf.data file into a recording
    Import(import::Args),
    /// Write a recording in another tool's format
    Export(export::Args),
    /// Show what got better and worse between two recordings
    Diff(diff::Args),
    /// Exit with 1 when a budget is broken
    Check(check::Args),
    /// Add up recordings, such as those of many hosts
    Merge(merge::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
    /// Print the man page
    Man,
}

impl Command {
    /// Gives the status to exit with.
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Demo(args) => demo::run(&args),
            Self::Record(args) => record::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Layout(args) => layout::run(&args),
            Self::Snapshot(args) => snapshot::run(&args),
            Self::Import(args) => import::run(&args),
            Self::Export(args) => export::run(&args),
            Self::Diff(args) => diff::run(&args),
            Self::Check(args) => check::run(&args),
            Self::Merge(args) => merge::run(&args),
            Self::Completions(args) => completions::run(&args),
            Self::Man => man::run(),
        }
    }
}

/// `record` ends with its program's status, so its own failures use one that programs avoid. For the other commands,
/// 1 is left to mean a broken budget.
pub fn failure_status(command: Option<&OsStr>) -> u8 {
    if command == Some("record".as_ref()) { 125 } else { 2 }
}

/// An error with a status of its own, such as 127 for a command that is not found.
#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

fn open_recording(path: &Path) -> Result<Profile> {
    match file::open(path) {
        Err(ReadError::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => {
            anyhow::bail!("there is no recording {}\n  make one with `memops record -- COMMAND`", path.display())
        }
        other => other.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The arguments that make `memops report` read this recording.
fn input_arguments(path: &Path) -> Vec<String> {
    if path == Path::new(DEFAULT_RECORDING) { Vec::new() } else { vec!["-i".into(), path.display().to_string()] }
}

/// Writes a new recording, and meanwhile works out the summary that follows it.
fn save(profile: &Profile, output: Output, quiet: bool) -> Result<()> {
    let mut view = None;
    let path = rayon::in_place_scope(|scope| {
        if !quiet {
            scope.spawn(|_| view = summary::view(profile, &Query::default()).ok());
        }
        output.commit(profile)
    })?;
    if !quiet {
        crate::terminal::print_summary(view, path.is_file().then(|| input_arguments(&path)));
    }
    Ok(())
}
