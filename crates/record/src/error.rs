//! Why a recording could not be made.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("command not found: {0}\n  check its name and PATH; a program in this folder needs `./` before it")]
    NotFound(PathBuf),
    #[error("{0} is not executable\n  give a program, or allow it with `chmod +x`")]
    NotExecutable(PathBuf),
    #[error("{0} is {1}, and memops translates only x86-64 programs\n  build it for x86-64")]
    Foreign(PathBuf, &'static str),
    #[error("cannot run {0}: {1}\n  check that it runs without memops, and that its interpreter exists")]
    Exec(PathBuf, io::Error),
    #[error(
        "cannot attach to the program: {0}\n  memops uses ptrace once at each exec. It needs \
         kernel.yama.ptrace_scope at 1 or less (sudo sysctl kernel.yama.ptrace_scope=1), a container that allows \
         ptrace (--cap-add SYS_PTRACE), and no other tracer such as strace -f. `--mode sample` needs none of these"
    )]
    Ptrace(io::Error),
    #[error("cannot put the agent into the program: {0}\n  `--mode sample` needs nothing inside the program")]
    Inject(io::Error),
    #[error("this processor lacks {0}, which translated code uses\n  use `--mode sample`")]
    Processor(&'static str),
    #[error("cannot start the program: {0}")]
    System(#[from] io::Error),
}

impl Error {
    /// As a shell would exit, or 125 for a failure of memops itself.
    pub fn status(&self) -> u8 {
        match self {
            Self::NotFound(_) => 127,
            Self::NotExecutable(_) | Self::Foreign(..) | Self::Exec(..) => 126,
            _ => 125,
        }
    }
}
