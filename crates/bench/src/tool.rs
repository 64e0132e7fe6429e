//! The ways in which a workload is run.

use std::env;
use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

use crate::workload::Program;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Tool {
    Native,
    Exact,
    /// `exact` with --no-cache-model
    Counts,
    Light,
    Sample,
    Dhat,
    Cachegrind,
    Memcheck,
    Heaptrack,
}

impl Tool {
    /// The peer's executable and flags, or else the flags of `memops record`.
    fn words(self) -> (Option<&'static str>, &'static str) {
        match self {
            Self::Native => (None, ""),
            Self::Exact => (None, "--mode exact"),
            Self::Counts => (None, "--mode exact --no-cache-model"),
            Self::Light => (None, "--mode light"),
            Self::Sample => (None, "--mode sample"),
            Self::Dhat => (Some("valgrind"), "--tool=dhat"),
            // The geometry is memops' default.
            Self::Cachegrind => {
                (Some("valgrind"), "--tool=cachegrind --cache-sim=yes --D1=32768,8,64 --LL=8388608,16,64")
            }
            Self::Memcheck => (Some("valgrind"), "--tool=memcheck --leak-check=full --undef-value-errors=no"),
            Self::Heaptrack => (Some("heaptrack"), ""),
        }
    }

    pub fn command(self, memops: &Path, program: &Program) -> Command {
        let (peer, flags) = self.words();
        let (flags, program) = (flags.split_whitespace(), &program.command);
        let executable = if self == Self::Native { program[0].as_ref() } else { peer.map_or(memops, Path::new) };
        let mut command = Command::new(executable);
        match (self, peer) {
            (Self::Native, _) => command.args(&program[1..]),
            (_, Some(_)) => command.args(flags).args(program),
            (_, None) => command.arg("record").args(flags).arg("--").args(program),
        };
        command
    }

    /// Whether the tool is installed; if not, says that it is skipped.
    pub fn available(self) -> bool {
        let Some(peer) = self.words().0 else { return true };
        let found =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(peer).is_file());
        if !found {
            eprintln!("skipped {}: {peer} is not installed", crate::name_of(&self));
        }
        found
    }

    pub fn names_members(self) -> bool {
        matches!(self, Self::Exact | Self::Counts | Self::Sample)
    }
}
