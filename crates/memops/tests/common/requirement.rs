//! What a test needs from the machine.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail, ensure};

use super::process::run;

/// Why a test that needs `requirement` must be skipped here, if it must.
///
/// A requirement is `TOOL`, `lib:FILE`, `header:FILE`, `env:VARIABLE` or `cpu:FLAG`. With `CI=true` anything
/// missing is an error, but for a CPU feature, which nobody can install.
pub fn skip_reason(requirement: &str) -> Result<Option<String>> {
    let (kind, name) = requirement.split_once(':').unwrap_or(("tool", requirement));
    let present = match kind {
        "tool" => env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).is_file()),
        "lib" => {
            Path::new(run(Command::new("cc").arg(format!("-print-file-name={name}")))?.stdout.trim()).is_absolute()
        }
        "header" => run(Command::new("cc").args(["-E", "-x", "c", "-include", name, "/dev/null"]))?.status == 0,
        "env" => env::var_os(name).is_some(),
        "cpu" => fs::read_to_string("/proc/cpuinfo")?.split_whitespace().any(|flag| flag == name),
        _ => bail!("unknown kind of requirement: {requirement}"),
    };
    if present {
        return Ok(None);
    }
    let reason = format!("missing {kind} {name}");
    ensure!(
        kind == "cpu" || !env::var("CI").is_ok_and(|value| value == "true"),
        "{reason}, and CI=true allows no skip"
    );
    Ok(Some(reason))
}

/// Whether an ordinary test can run; if not, says that it is skipped.
pub fn available(requirements: &[&str]) -> bool {
    let reason = requirements.iter().find_map(|requirement| skip_reason(requirement).unwrap());
    reason.inspect(|reason| eprintln!("skipped: {reason}")).is_none()
}
