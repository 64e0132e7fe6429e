//! Where a result goes: checked before the work starts, and written all at once.

use crate::Profile;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("cannot write {}: {cause}\n  {}", path.display(), way_out(cause))]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot expand the output name {}: {cause}", pattern.display())]
    Pattern { pattern: PathBuf, cause: String },
}

fn way_out(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "the disk is full: free some space, or choose another with -o"
        }
        ErrorKind::NotFound => "create the folder, or choose another path with -o",
        _ => "choose another path with -o",
    }
}

/// A destination that was writable when it was created. Until it is committed, nothing shows on the disk.
pub struct Output {
    pattern: PathBuf,
    /// A device or a pipe, which is written to and never replaced.
    stream: Option<File>,
}

impl Output {
    /// In `pattern`, `%p` is the pid of the recorded program, `%h` the host's name, `%q{VAR}` the value of a
    /// variable, and `%%` a percent sign.
    pub fn create(pattern: &Path) -> Result<Self, OutputError> {
        let path = expand(pattern, std::process::id())?;
        let stream = probe(&path).map_err(|cause| OutputError::Io { path, cause })?;
        Ok(Self { pattern: pattern.to_owned(), stream })
    }

    /// Writes the recording and gives its path. An existing regular file is kept as `FILE.old`.
    pub fn commit(self, profile: &Profile) -> Result<PathBuf, OutputError> {
        let pid = profile.processes.first().map_or(std::process::id(), |process| process.identity.pid);
        self.finish(pid, &|out| super::write(profile, out))
    }

    /// As [`Output::commit`], for a file that is no recording.
    pub fn commit_bytes(self, bytes: &[u8]) -> Result<PathBuf, OutputError> {
        self.finish(std::process::id(), &|out| out.write_all(bytes))
    }

    fn finish(self, pid: u32, contents: Contents) -> Result<PathBuf, OutputError> {
        let path = expand(&self.pattern, pid)?;
        let written = match self.stream {
            Some(mut stream) => contents(&mut stream),
            None => replace(&path, contents),
        };
        match written {
            Ok(()) => Ok(path),
            Err(cause) => Err(OutputError::Io { path, cause }),
        }
    }
}

type Contents<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Opens a device or a pipe. For anything else, checks that a file can be made in its place.
fn probe(path: &Path) -> io::Result<Option<File>> {
    let names_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|root| path.starts_with(root));
    match fs::metadata(path) {
        Ok(found) if names_descriptor || !found.is_file() => return File::options().append(true).open(path).map(Some),
        Ok(_) => drop(File::options().append(true).open(path)?),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(error) if path.file_name().is_none() || path.as_os_str().as_bytes().ends_with(b"/") => return Err(error),
        Err(_) => {}
    }
    let path = through_links(path);
    if create_unnamed(&path).is_err() {
        let draft = draft_of(&path);
        File::create_new(&draft)?;
        fs::remove_file(draft)?;
    }
    Ok(None)
}

fn replace(path: &Path, contents: Contents) -> io::Result<()> {
    let path = through_links(path);
    let draft = draft_of(&path);
    let outcome = write_draft(&draft, contents).and_then(|()| keep_old(&path)).and_then(|()| fs::rename(&draft, &path));
    if outcome.is_err() {
        // The first error is the one to report.
        let _ = fs::remove_file(&draft);
    }
    outcome
}

/// The draft gets its name only once it is whole, where the file system has unnamed files.
fn write_draft(draft: &Path, contents: Contents) -> io::Result<()> {
    let fill = |file: &mut File| contents(file).and_then(|()| file.sync_data());
    if let Ok(mut file) = create_unnamed(draft) {
        fill(&mut file)?;
        let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
        if rustix::fs::linkat(CWD, descriptor, CWD, draft, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    fill(&mut File::create_new(draft)?)
}

/// A second link leaves no moment at which `path` is missing.
fn keep_old(path: &Path) -> io::Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let mut old = path.as_os_str().to_owned();
    old.push(".old");
    // If this fails, so does the link, and the rename reports why.
    let _ = fs::remove_file(&old);
    match fs::hard_link(path, &old) {
        // Another memops with the same output has just kept it.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && Path::new(&old).is_file() => Ok(()),
        Err(_) => fs::rename(path, &old),
        Ok(()) => Ok(()),
    }
}

fn create_unnamed(beside: &Path) -> io::Result<File> {
    let folder = beside.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?.into())
}

/// The time tells apart processes of one pid on hosts that share the folder.
fn draft_of(path: &Path) -> PathBuf {
    let nanos = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.subsec_nanos());
    path.with_file_name(format!(".memops.{}.{nanos}.tmp", std::process::id()))
}

/// A symbolic link stays, and the file that it names is replaced.
fn through_links(path: &Path) -> PathBuf {
    const KERNEL_LINK_LIMIT: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(KERNEL_LINK_LIMIT).last().unwrap_or_default()
}

fn expand(pattern: &Path, pid: u32) -> Result<PathBuf, OutputError> {
    let fail = |cause: String| OutputError::Pattern { pattern: pattern.to_owned(), cause };
    let mut name = Vec::new();
    let mut rest = pattern.as_os_str().as_bytes();
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        name.extend(&rest[..percent]);
        let (value, after) = expand_one(&rest[percent + 1..], pid).map_err(fail)?;
        name.extend(value);
        rest = after;
    }
    name.extend(rest);
    Ok(OsString::from_vec(name).into())
}

/// The value of the escape that `text` starts with, and what follows it.
fn expand_one(text: &[u8], pid: u32) -> Result<(Vec<u8>, &[u8]), String> {
    match text {
        [b'%', rest @ ..] => Ok((b"%".into(), rest)),
        [b'p', rest @ ..] => Ok((pid.to_string().into(), rest)),
        [b'h', rest @ ..] => Ok((rustix::system::uname().nodename().to_bytes().into(), rest)),
        [b'q', b'{', rest @ ..] => {
            let end = rest.iter().position(|&byte| byte == b'}').ok_or("`%q{` has no `}`")?;
            let variable = std::ffi::OsStr::from_bytes(&rest[..end]);
            let value = std::env::var_os(variable).ok_or_else(|| format!("{} is not set", variable.display()))?;
            Ok((value.into_vec(), &rest[end + 1..]))
        }
        _ => Err("unknown `%` escape\n  use %p, %h or %q{VAR}, and %% for a percent sign".into()),
    }
}
