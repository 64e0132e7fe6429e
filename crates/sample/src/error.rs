//! Why sampling or an import cannot go on. Each message gives the cause, then the way out.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{what}: {name} is {value}, and must be {needed} or {}\n  sudo sysctl {name}={needed}", if needed < value { "less" } else { "more" })]
    Setting { what: &'static str, name: &'static str, value: i64, needed: i64 },
    #[error(
        "perf_event_open is refused, though kernel.perf_event_paranoid allows it: {0}\n  \
         a container's seccomp filter or a security module forbids it; in Docker, use `docker run --cap-add PERFMON`"
    )]
    Forbidden(io::Error),
    #[error("this kernel has no perf events: {0}\n  use `--mode exact`, or a kernel built with CONFIG_PERF_EVENTS")]
    Unsupported(io::Error),
    #[error(
        "no permission to sample process {0}: it belongs to another user, or is not dumpable\n  run memops as its user, or with sudo"
    )]
    NotYours(u32),
    #[error("no process has the id {0}\n  `pgrep NAME` lists the ids of a program")]
    NoProcess(u32),
    #[error(
        "sampling takes an open file for each thread on each CPU, {0} in all, which is over the limit\n  raise it with `ulimit -n`"
    )]
    TooManyFiles(usize),
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not an ELF kernel image\n  give the uncompressed vmlinux of the kernel's debug package, not vmlinuz", .0.display())]
    NotVmlinux(PathBuf),
    #[error("{} has build id {found}, but the sampled kernel has {wanted}\n  give the vmlinux of that very build", path.display())]
    WrongVmlinux { path: PathBuf, found: String, wanted: String },
    #[error("{} {problem}", path.display())]
    PerfData { path: PathBuf, problem: &'static str },
    #[error("no event is named `{wanted}`\n  the file has: {}", found.join(", "))]
    NoEvent { wanted: String, found: Vec<String> },
}
