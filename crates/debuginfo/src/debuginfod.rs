//! Debug files from debuginfod servers, kept in the cache that gdb and perf use too.
//!
//! curl does the transfer, so the system's certificates and proxy settings apply, as they do for those tools. It
//! writes to a pipe, and we to a file with no name, so a run that ends in the middle leaves nothing behind.

use crate::Finder;
use crate::elf::Elf;
use crate::shared::Warnings;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{Command, Stdio};

/// The first file for `build_id` that `accept` takes, which gets its contents and the name to show for it. A download
/// enters the cache only then.
pub(crate) fn fetch(
    finder: &Finder,
    build_id: &str,
    accept: impl Fn(&Path, &Path) -> Option<Elf>,
    warnings: &Warnings,
) -> Option<Elf> {
    if build_id.is_empty() || finder.debuginfod_urls.is_empty() {
        return None;
    }
    let cached = finder.debuginfod_cache.as_ref().map(|cache| cache.join(build_id).join("debuginfo"));
    let from_server = |server: &String| {
        let url = format!("{}/buildid/{build_id}/debuginfo", server.trim_end_matches('/'));
        let warn =
            |cause| warnings.add(format!("no debug info from {}: {cause}; check DEBUGINFOD_URLS", shown(server)));
        let file = download(&url).map_err(warn).ok()??;
        let found = accept(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref(), shown(&url).as_ref())?;
        // A cache that cannot be written to only costs another download.
        let _ = cached.as_deref().map(|path| keep(&file, path));
        Some(found)
    };
    cached
        .as_deref()
        .and_then(|path| accept(path, path))
        .or_else(|| finder.debuginfod_urls.iter().find_map(from_server))
}

/// Warnings go into the recording, which a password must not.
fn shown(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://{rest}"),
        None => url.to_owned(),
    }
}

/// `None` when the server does not have the file.
fn download(url: &str) -> io::Result<Option<File>> {
    let mut file = tempfile::tempfile()?;
    let mut curl = Command::new("curl")
        .args(["--silent", "--show-error", "--fail", "--location", "--globoff"])
        .args(["--connect-timeout", "10", "--speed-limit", "1000", "--speed-time", "90"])
        .args(["--write-out", "%{stderr}%{http_code}", "--url", url])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|cause| io::Error::other(format!("cannot run curl: {cause}")))?;
    let copied = curl.stdout.take().map(|mut body| io::copy(&mut body, &mut file));
    let said = curl.stderr.take().map(io::read_to_string);
    // A recorder reaps all of its children, so the status may be gone. curl reports any failure before the code.
    let _ = curl.wait();
    copied.transpose()?;
    match said.transpose()?.unwrap_or_default().rsplit_once('\n') {
        None => Ok(Some(file)),
        // For a `file:` URL, error 37 says that there is no such file.
        Some((failure, code)) if code == "404" || failure.starts_with("curl: (37)") => Ok(None),
        Some((failure, _)) => Err(io::Error::other(failure.to_owned())),
    }
}

fn keep(mut file: &File, path: &Path) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(folder)?;
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    file.rewind()?;
    io::copy(&mut file, copy.as_file_mut())?;
    copy.persist(path)?;
    Ok(())
}
