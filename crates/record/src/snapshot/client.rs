//! Finding the recorder of a process, and asking it.

use super::{RECORDING, REFUSAL, address};
use crate::stopped::Stat;
use memops_profile::Profile;
use memops_profile::file::{self, ReadError};
use memops_sys::{process, socket};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no process {0}\n  give the id of a program that runs under `memops record`, or of that memops")]
    NoProcess(u32),
    #[error(
        "process {0} is not running under `memops record` in exact or light mode\n  \
         start it with `memops record --mode light -- COMMAND`; in a container, take the snapshot there too"
    )]
    NotRecorded(u32),
    #[error("process {pid} is being recorded by user {user}\n  take the snapshot as that user")]
    OtherUser { pid: u32, user: u32 },
    #[error("{0}")]
    Refused(String),
    #[error("the recorder ended before it sent the snapshot\n  its own recording has the whole run")]
    Ended,
    #[error("cannot read the recorder's snapshot: {0}")]
    Unreadable(#[from] ReadError),
}

/// The snapshot of a recorded process, or of all that a recorder has seen.
pub fn request(pid: u32) -> Result<Profile, Error> {
    Stat::of(pid).ok_or(Error::NoProcess(pid))?;
    // A recorder adopts orphans, so it stays an ancestor of all that it records.
    let mut ancestors = std::iter::successors(Some(pid), |&pid| Some(Stat::of(pid)?.parent));
    let (mut stream, user) = ancestors.find_map(connect).ok_or(Error::NotRecorded(pid))?;
    if user != process::identity().0 {
        return Err(Error::OtherUser { pid, user });
    }
    let mut answer = Vec::new();
    let exchange: io::Result<_> = stream.write_all(&pid.to_ne_bytes()).and_then(|()| stream.read_to_end(&mut answer));
    match answer.split_first().filter(|_| exchange.is_ok()) {
        Some((&RECORDING, mut recording)) => Ok(file::read(&mut recording)?),
        Some((&REFUSAL, reason)) => Err(Error::Refused(String::from_utf8_lossy(reason).into())),
        _ => Err(Error::Ended),
    }
}

/// Anyone can take a socket's name, so the listener must be the process that it is named after.
fn connect(recorder: u32) -> Option<(UnixStream, u32)> {
    let stream = UnixStream::connect_addr(&address(recorder).ok()?).ok()?;
    let (pid, user) = socket::peer(&stream).ok()?;
    (pid == recorder).then_some((stream, user))
}
