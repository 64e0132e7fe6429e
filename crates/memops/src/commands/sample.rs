//! `memops record --mode sample`, and the naming of samples.

use super::Failure;
use super::record::Args;
use crate::progress::Progress;
use anyhow::Result;
use memops_naming::Namer;
use memops_profile::{Mode, Profile};
use memops_record::native::{self, Bystander, Native};
use memops_sample::{Capture, Limit, Options, Sampler};
use std::io::Write;
use std::path::PathBuf;

const DEFAULT_STACK_BYTES: u32 = 16 << 10;

/// Samples the program, and gives its recording and its status.
pub fn observe(args: &Args) -> Result<(Profile, u8)> {
    let options = Options {
        frequency: args.frequency,
        stack_bytes: args.stack_bytes.unwrap_or(DEFAULT_STACK_BYTES),
        kernel: args.kernel || args.vmlinux.is_some(),
        vmlinux: args.vmlinux.clone(),
        timer_only: args.timer,
        limit: args.duration.map(|duration| Limit { duration, reached: native::ask_to_end }),
    };
    let (capture, status) = match args.pid {
        Some(pid) => (attach(pid, args, &options)?, 0),
        None => launch(args, &options)?,
    };
    Ok((name(capture, &args.debug_dir), status))
}

fn launch(args: &Args, options: &Options) -> Result<(Capture, u8)> {
    let failure = |error: memops_record::Error| Failure { status: error.status(), message: error.to_string() };
    let command = Native::fork(&args.command).map_err(failure)?;
    let (pid, privileged) = (command.pid(), command.gains_privileges());
    let words = args.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let sampler = Sampler::from_exec(pid, words, options)?;
    let (mut capture, ending) = sampler.run(|events| command.run(|| args.wait_all && events.are_in_use()));
    let ending = ending.map_err(failure)?;
    capture.ended(pid, ending.signal.is_none().then_some(ending.status.into()), ending.signal);
    if privileged {
        capture.run.complete = false;
        capture.run.warnings.push("the program gains privileges, which ends sampling\n  run memops with sudo".into());
    }
    Ok((capture, ending.status))
}

fn attach(thread: u32, args: &Args, options: &Options) -> Result<Capture> {
    let pid = memops_sample::process_of(thread)?;
    let process = Bystander::of(pid)?;
    let sampler = Sampler::attach(pid, options)?;
    if !args.quiet {
        _ = writeln!(std::io::stderr(), "memops: sampling process {pid}; Ctrl-C ends the recording");
    }
    Ok(sampler.run(|events| process.wait(|| args.wait_all && events.are_in_use())).0)
}

pub fn name(capture: Capture, debug_dirs: &[PathBuf]) -> Profile {
    let _progress = Progress::start("naming what was sampled");
    let namer = Namer::new(Mode::Sample, memops_naming::Options { debug_dirs: debug_dirs.into() });
    let Capture { run, observations, files: _files } = capture;
    observations.into_iter().for_each(|observation| namer.add(observation));
    namer.finish(run)
}
