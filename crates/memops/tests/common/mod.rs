//! Helpers for tests that drive the `memops` command.
// Each test program compiles this module and uses a part of it.
#![allow(dead_code)]

pub mod process;
pub mod requirement;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use process::{Outcome, run, succeed};
use tempfile::TempDir;

pub const MEMOPS: &str = env!("CARGO_BIN_EXE_memops");

/// The folder of test programs.
pub fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

/// A temporary folder in which commands run.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, contents).expect("the sandbox is writable");
        path
    }

    /// A command that runs here, and that sees neither the developer's debuginfod servers nor the system's debug files.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("DEBUGINFOD_URLS").env("MEMOPS_SYSTEM_DEBUG_DIR", "/");
        command
    }

    /// Builds `source` as the file `name` (`demo.c`) with `compiler` (`cc -O2 -g`), and returns the program.
    pub fn compile(&self, compiler: &str, name: &str, source: &str) -> PathBuf {
        let source = self.write(name, source);
        let program = source.with_extension("");
        let mut words = compiler.split_whitespace();
        let mut command = self.command(words.next().expect("a compiler"));
        succeed(command.args(words).arg(&source).arg("-o").arg(&program)).unwrap();
        program
    }

    pub fn memops(&self, arguments: &[&str]) -> Outcome {
        run(self.command(MEMOPS).args(arguments)).unwrap()
    }

    /// What `memops ARGUMENTS --json` prints. The command must succeed.
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&succeed(self.command(MEMOPS).args(arguments).arg("--json")).unwrap()).unwrap()
    }
}
