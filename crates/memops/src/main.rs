//! The memops command line. Each command parses its arguments, calls the other crates, and returns a status.

mod commands;
mod progress;
mod terminal;
mod values;

use clap::Parser;
use commands::{Command, Failure};
use std::io::Write;
use std::process::ExitCode;

/// A memory profiler that reports by type and member: what is hot, what misses the cache, what threads falsely
/// share, which lock blocks whom, what leaks, and what to change.
#[derive(Parser)]
#[command(name = "memops", version, after_help = "Start with `memops demo`, or `memops record -- COMMAND`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let failure_status = commands::failure_status(std::env::args_os().nth(1).as_deref());
    ExitCode::from(match Cli::try_parse().map(|cli| cli.command.run()) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            // With stderr gone, the status is all that can be said.
            let _ = std::io::stderr().write_all(terminal::error_text(&error).as_bytes());
            error.downcast_ref::<Failure>().map_or(failure_status, |failure| failure.status)
        }
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { failure_status } else { 0 }
        }
    })
}
