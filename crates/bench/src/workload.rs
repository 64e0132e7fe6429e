//! The programs that are measured.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use object::Object;

use crate::build::{Builder, Library, output};

const LUA: Library = Library { package: "lua-src", root: "lua-5.4.9", folders: &[""], flags: &["-DLUA_USE_POSIX"] };
const SQLITE: Library = Library { package: "libsqlite3-sys", root: "sqlite3", folders: &[""], flags: &[] };
const ZSTD: Library = Library {
    package: "zstd-sys",
    root: "zstd/lib",
    folders: &["common", "compress", "decompress"],
    flags: &["-DZSTD_DISABLE_ASM"],
};

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    Sqlite,
    Lua,
    Zstd,
    Cpython,
    Containers,
    Collections,
    Threads,
}

/// A command that is ready to run.
pub struct Program {
    pub name: String,
    pub command: Vec<String>,
}

impl Program {
    pub fn new(name: &str, executable: &Path, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|argument| (*argument).to_owned());
        Self {
            name: name.to_owned(),
            command: [executable.display().to_string()].into_iter().chain(arguments).collect(),
        }
    }

    /// Builds the workloads, leaving out CPython where there is none with debug info.
    pub fn prepare_all(builder: &Builder, workloads: &[Workload], scale: f64) -> Result<Vec<Self>> {
        let scale = scale.to_string();
        let mut programs = Vec::new();
        for workload in workloads {
            let name = crate::name_of(workload);
            let executable = match workload {
                Workload::Sqlite => builder.program("sqlite.c", Some(&SQLITE))?,
                Workload::Lua => builder.program("lua.c", Some(&LUA))?,
                Workload::Zstd => builder.program("zstd.c", Some(&ZSTD))?,
                Workload::Containers => builder.program("containers.cpp", None)?,
                Workload::Collections => builder.program("collections.rs", None)?,
                Workload::Threads => builder.program("threads.c", None)?,
                Workload::Cpython => {
                    let script = builder.source("cpython.py")?;
                    programs.extend(Self::python(&name, &[&script.to_string_lossy(), &scale], true));
                    continue;
                }
            };
            programs.push(Self::new(&name, &executable, &[&scale]));
        }
        Ok(programs)
    }

    /// A run of `python3`, or a message on why there is none.
    pub fn python(name: &str, arguments: &[&str], needs_debug_info: bool) -> Option<Self> {
        let python = interpreter(needs_debug_info).inspect_err(|error| eprintln!("skipped {name}: {error:#}")).ok()?;
        Some(Self::new(name, Path::new(&python), arguments))
    }
}

/// The interpreter itself, since `python3` may be a script that starts it.
fn interpreter(needs_debug_info: bool) -> Result<String> {
    let script = "import sys; print(sys.executable); print(open('/proc/self/maps').read())";
    let answer = output(Command::new("python3").args(["-c", script]))?;
    let (executable, maps) = answer.split_once('\n').context("python3 does not name its executable")?;
    let library = maps
        .lines()
        .filter_map(|line| line.find('/').map(|start| &line[start..]))
        .find(|path| path.contains("/libpython"));
    let code = library.unwrap_or(executable);
    ensure!(
        !needs_debug_info || has_debug_info(code)?,
        "{code} has no debug info; install python3-dbg, or put a python3 built with -g on PATH"
    );
    Ok(executable.to_owned())
}

fn has_debug_info(path: &str) -> Result<bool> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let separate = file.build_id()?.and_then(<[u8]>::split_first).is_some_and(|(first, rest)| {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        Path::new(&format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug")).exists()
    });
    Ok(separate || file.has_debug_symbols())
}
