//! Helpers for tests that drive the `memops` command.
// Each test program compiles this module and uses a part of it.
#![allow(dead_code)]

pub mod process;
pub mod requirement;

use std::ffi::OsStr;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use process::{Outcome, run, succeed};
use tempfile::TempDir;

pub const MEMOPS: &str = env!("CARGO_BIN_EXE_memops");

/// The seeds that `MEMOPS_TEST_SEEDS` asks for in place of a test's own.
pub fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var("MEMOPS_TEST_SEEDS").ok()?;
    let (first, end) = text.split_once("..").expect("MEMOPS_TEST_SEEDS is a range, such as 0..200");
    Some(first.parse().unwrap()..end.parse().unwrap())
}

/// Where the glibc with SystemTap probes is.
pub fn probed_root() -> String {
    env::var("PROBED_SYSROOT").expect("the test requires PROBED_SYSROOT")
}

/// A compiler's flags for linking against that glibc.
pub fn probed_flags() -> [String; 6] {
    let root = probed_root();
    [
        format!("--sysroot={root}"),
        format!("-B{root}/usr/lib64"),
        format!("-L{root}/lib64"),
        format!("-L{root}/usr/lib64"),
        format!("-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"),
        format!("-Wl,-rpath,{root}/lib64"),
    ]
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
