//! Debug files from debuginfod servers, kept in the cache that gdb and perf use too.
//!
//! curl does the transfer, so the system's certificates and proxy settings apply, as they do for those tools.

use crate::Finder;
use crate::elf::Elf;
use crate::shared::Warnings;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

/// The first file for `build_id` that `accept` takes. A download enters the cache only then.
pub(crate) fn fetch(
    finder: &Finder,
    build_id: &str,
    accept: impl Fn(&Path) -> Option<Elf>,
    warnings: &Warnings,
) -> Option<Elf> {
    if build_id.is_empty() || finder.debuginfod_urls.is_empty() {
        return None;
    }
    let folder = finder.debuginfod_cache.as_ref()?.join(build_id);
    let cached = folder.join("debuginfo");
    if let Some(file) = accept(&cached) {
        return Some(file);
    }
    let partial = folder.join(format!("download.{}.{:?}", std::process::id(), std::thread::current().id()));
    let found = finder.debuginfod_urls.iter().find_map(|server| {
        let url = format!("{}/buildid/{build_id}/debuginfo", server.trim_end_matches('/'));
        match download(&url, &partial) {
            Ok(true) => accept(&partial),
            Ok(false) => None,
            Err(cause) => {
                warnings.add(format!("no debug info from {server}: {cause}; check DEBUGINFOD_URLS"));
                None
            }
        }
    });
    if found.is_none() || fs::rename(&partial, &cached).is_err() {
        let _ = fs::remove_file(&partial);
        let _ = fs::remove_dir(&folder);
    }
    found.map(|file| file.moved_to(cached))
}

/// Whether the server has the file.
fn download(url: &str, to: &Path) -> Result<bool, String> {
    let output = Command::new("curl")
        .args(["--silent", "--show-error", "--fail", "--location", "--globoff", "--create-dirs"])
        .args(["--connect-timeout", "10", "--speed-limit", "1000", "--speed-time", "90"])
        .args(["--write-out", "%{http_code}", "--url", url, "--output"])
        .arg(to)
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| format!("cannot run curl: {cause}"))?;
    match output.stdout.as_slice() {
        _ if output.status.success() => Ok(true),
        b"404" => Ok(false),
        _ => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
    }
}
