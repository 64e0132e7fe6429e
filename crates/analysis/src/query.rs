//! What the user asked of a view, and why a view may have no answer.

use crate::Stack;
use crate::suppressions::Suppressions;
use crate::tree::Direction;
use memops_profile::{Mode, Profile};

/// Each view reads the options that apply to it.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub type_name: Option<String>,
    pub sort: Option<String>,
    /// Text that a stack's function or file, a type or a place must contain.
    pub filter: Option<String>,
    /// Allocation wrappers, whose callers are charged instead.
    pub skip: Vec<String>,
    pub tree: Option<Direction>,
    /// `-E`.
    pub expand: bool,
    pub suppressions: Suppressions,
}

impl Query {
    /// The entry of `keys` that `--sort` names, or the first.
    pub fn sort_key<K: Copy>(&self, keys: &[(&'static str, K)]) -> Result<(&'static str, K), Error> {
        let Some(wanted) = &self.sort else { return Ok(keys[0]) };
        let normal = wanted.to_lowercase().replace('-', "_");
        let unknown = || Error::NoSuchKey { key: wanted.clone(), known: keys.iter().map(|key| key.0).collect() };
        keys.iter().copied().find(|(name, _)| *name == normal).ok_or_else(unknown)
    }

    pub fn lets_stack_through(&self, stack: Stack) -> bool {
        self.filter.as_ref().is_none_or(|filter| stack.mentions(filter))
    }

    pub fn lets_through(&self, text: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| text.contains(filter))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{mode} mode does not record {what}\n  record again with {}", mode_flags(needs))]
    NotRecorded { what: String, mode: Mode, needs: &'static [Mode] },
    #[error("no type named `{name}` in this recording\n  {hint}")]
    NoSuchType { name: String, hint: String },
    #[error("this view cannot be sorted by `{key}`\n  it has: {}", known.join(", "))]
    NoSuchKey { key: String, known: Vec<&'static str> },
    #[error("no process {pid} in this recording\n  it has: {known}")]
    NoSuchProcess { pid: u32, known: String },
    /// Any other cause, with the way out.
    #[error("{cause}\n  {way_out}")]
    Other { cause: String, way_out: String },
    #[error("{subject}: {cause}")]
    About { subject: String, cause: Box<Self> },
}

impl Error {
    pub fn other(cause: impl Into<String>, way_out: impl Into<String>) -> Self {
        Self::Other { cause: cause.into(), way_out: way_out.into() }
    }

    pub fn no_allocator() -> Self {
        Self::other(
            "no allocator was found, so the heap was not tracked",
            "`memops record --help` says how to name the program's own",
        )
    }

    pub fn no_leak_scan() -> Self {
        Self::other(
            "no leak scan could run",
            "it needs an allocator, and a program that exits or `memops snapshot PID`",
        )
    }

    pub fn no_cache_model(what: &str) -> Self {
        Self::other(
            format!("no cache was modelled, so there are no {what}"),
            "record again in exact mode, without --no-cache-model",
        )
    }

    /// The same error, saying what it is about.
    pub fn about(self, subject: &str) -> Self {
        Self::About { subject: subject.to_owned(), cause: Box::new(self) }
    }
}

fn mode_flags(modes: &[Mode]) -> String {
    modes.iter().map(|mode| format!("`--mode {mode}`")).collect::<Vec<_>>().join(" or ")
}

/// `what` completes "light mode does not record ...".
pub fn require_mode(profile: &Profile, what: &str, needs: &'static [Mode]) -> Result<(), Error> {
    let mode = profile.run.mode;
    if needs.contains(&mode) { Ok(()) } else { Err(Error::NotRecorded { what: what.to_owned(), mode, needs }) }
}

/// Keeps the programs that ran under one pid.
pub fn select_process(profile: &mut Profile, pid: u32) -> Result<(), Error> {
    const LISTED: usize = 12;
    if profile.merged > 0 {
        return Err(Error::other(
            "a merged recording has only the sum of its processes",
            "open the one that it came from",
        ));
    }
    if profile.processes.iter().any(|process| process.identity.pid == pid) {
        profile.processes.retain(|process| process.identity.pid == pid && !process.identity.pooled);
        if profile.processes.is_empty() {
            let cause = format!("process {pid} was one of many short ones, which are added up");
            return Err(Error::other(cause, "leave out --process, or record that program by itself"));
        }
        return Ok(());
    }
    let mut known: Vec<String> = (profile.processes.iter().take(LISTED))
        .map(|process| format!("{} ({})", process.identity.pid, crate::words::program(&process.identity.command)))
        .collect();
    if profile.processes.len() > LISTED {
        known.push("and more, which `memops report --json` lists".into());
    }
    Err(Error::NoSuchProcess { pid, known: known.join(", ") })
}
