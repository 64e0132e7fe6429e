//! Builds one variant of a case, runs it natively and recorded, and compares.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::case::{Build, Case, mode_of};
use super::eval::require;
use super::vocabulary::{RECORDING, Recording};
use crate::common::process::{Outcome, run, succeed};
use crate::common::{MEMOPS, Sandbox, probed_flags};

pub fn check(case: &Case, variant: usize) -> Result<()> {
    let sandbox = Sandbox::new();
    let result = check_in(&sandbox, case, variant);
    if env::var_os("MEMOPS_TEST_KEEP").is_some() {
        eprintln!("kept {}", sandbox.path("").display());
        std::mem::forget(sandbox);
    }
    result
}

fn check_in(sandbox: &Sandbox, case: &Case, variant: usize) -> Result<()> {
    let program = build(sandbox, case, variant)?;
    let native = run(&mut sandbox.command(&program))?;
    ensure!(
        native.status == case.status,
        "natively the status is {}, but `// status:` says {}\n{}{}",
        native.status,
        case.status,
        native.stdout,
        native.stderr
    );
    // Few cases run for long enough to be counted inline by themselves.
    let exact = case.records.iter().filter(|flags| mode_of(flags) == "exact");
    let inline = exact.map(|flags| [flags, &["--no-log".into()][..]].concat());
    for flags in case.records.iter().cloned().chain(inline) {
        check_recording(sandbox, case, &program, &flags, &native).with_context(|| format!("[{}]", flags.join(" ")))?;
    }
    Ok(())
}

fn build(sandbox: &Sandbox, case: &Case, variant: usize) -> Result<PathBuf> {
    let program = sandbox.path(&case.source.file_stem().context("no file name")?.to_string_lossy());
    for plugin in &case.plugins {
        compile(sandbox, case, plugin, &program.with_extension("so"))?;
    }
    compile(sandbox, case, &case.builds[variant], &program)?;
    Ok(program)
}

fn compile(sandbox: &Sandbox, case: &Case, build: &Build, output: &Path) -> Result<()> {
    let mut command = sandbox.command(&build.compiler);
    command.env("CPATH", Path::new(env!("CARGO_MANIFEST_DIR")).join("../../include")).args(&build.flags);
    if case.probed_libc {
        command.args(probed_flags());
    }
    succeed(command.arg(&case.source).arg("-o").arg(output).args(&build.libraries)).map(drop)
}

fn check_recording(sandbox: &Sandbox, case: &Case, program: &Path, flags: &[String], native: &Outcome) -> Result<()> {
    let recorded = run(sandbox.command(MEMOPS).arg("record").args(flags).args(["-o", RECORDING, "--"]).arg(program))?;
    ensure!(
        (recorded.status, &recorded.stdout_bytes) == (native.status, &native.stdout_bytes),
        "status {}, natively {}; {}\n{}",
        recorded.status,
        native.status,
        first_difference(&native.stdout, &recorded.stdout),
        recorded.stderr
    );
    let mode = mode_of(flags);
    let mut recording = Recording::new(sandbox, &recorded);
    let mut failures = String::new();
    for expectation in case.expectations.iter().filter(|expectation| expectation.mode.is_none_or(|only| only == mode)) {
        if let Err(error) = require(&expectation.expr, &mut recording) {
            failures += &format!("\n  {}\n    {error:#}", expectation.text);
        }
    }
    ensure!(failures.is_empty(), "not as expected:{failures}");
    Ok(())
}

fn first_difference(native: &str, recorded: &str) -> String {
    let (native, recorded): (Vec<_>, Vec<_>) = (native.split('\n').collect(), recorded.split('\n').collect());
    match (0..native.len().max(recorded.len())).find(|&line| native.get(line) != recorded.get(line)) {
        Some(line) => format!("output line {} is {:?}, natively {:?}", line + 1, recorded.get(line), native.get(line)),
        None => "the same text".to_owned(),
    }
}
