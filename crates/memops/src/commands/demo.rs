//! `memops demo`.

use super::{DEFAULT_RECORDING, input_arguments, open_recording};
use crate::terminal;
use anyhow::{Context, Result, ensure};
use memops_analysis::{Query, summary, types};
use memops_report::{Options, render};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SOURCE: &str = include_str!("demo.c");
/// The type whose layout the demo ends with.
const SHOWN_TYPE: &str = "flow";

#[derive(clap::Args)]
pub struct Args {
    /// Where to keep the recording
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    output: PathBuf,
    /// Print the program's source instead, to try the fixes on
    #[arg(long)]
    source: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    if args.source {
        terminal::print(SOURCE)?;
        return Ok(0);
    }
    let folder = tempfile::Builder::new().prefix("memops-demo").tempdir().context("cannot make a temporary folder")?;
    let output = memops_profile::Output::create(&args.output)?;
    build(folder.path())?;
    let profile = open_recording(&record(folder.path())?)?;
    let options = Options { context: input_arguments(&output.commit(&profile)?), ..terminal::stdout_options() };
    let summary = render(summary::view(&profile, &Query::default())?, &options)?;
    let query = Query { type_name: Some(SHOWN_TYPE.into()), ..Query::default() };
    let layout = render(types::view(&profile, &query)?, &options)?;
    let command = memops_report::Page::new(options).command(&["-C", SHOWN_TYPE]);
    terminal::print(format!("{summary}\n$ {}\n{layout}", memops_report::printable(&command)))?;
    Ok(0)
}

fn build(folder: &Path) -> Result<()> {
    std::fs::write(folder.join("demo.c"), SOURCE).context("cannot write the demo's source")?;
    let status =
        Command::new("cc").args(["-O2", "-g", "-pthread", "demo.c", "-o", "demo"]).current_dir(folder).status();
    let status =
        status.map_err(|error| anyhow::anyhow!("cannot run `cc`: {error}\n  install a C compiler, such as gcc"))?;
    ensure!(status.success(), "`cc` could not build the demo\n  install the C library's headers, such as libc6-dev");
    Ok(())
}

fn record(folder: &Path) -> Result<PathBuf> {
    let mut memops = Command::new(std::env::current_exe().context("cannot find the memops executable")?);
    let status = memops.args(["record", "-q", "--", "./demo"]).current_dir(folder).stdout(Stdio::null()).status();
    ensure!(status.context("cannot run `memops record`")?.success(), "the demo could not be recorded");
    Ok(folder.join(DEFAULT_RECORDING))
}
