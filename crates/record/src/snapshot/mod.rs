//! The recording so far, sent by a running recorder to `memops snapshot`.
//!
//! The recorder listens on an abstract Unix socket that is named after it. The client sends a process id in four
//! bytes. The answer is [`RECORDING`] and a recording, or [`REFUSAL`] and its reason. Each checks the other's user.

mod client;
mod server;

pub use client::{Error, request};
pub(crate) use server::{Order, enrol};

use crate::stopped::Stat;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;

const RECORDING: u8 = 0;
const REFUSAL: u8 = 1;

/// The time of the start tells apart the recorders that have one id in containers on one network.
fn address(recorder: u32) -> io::Result<SocketAddr> {
    let started = Stat::of(recorder).ok_or(io::ErrorKind::NotFound)?.started;
    SocketAddr::from_abstract_name(format!("memops/{recorder}/{started}"))
}
