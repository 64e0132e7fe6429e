//! Runs a program under a tool, and measures its time or its memory.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::Value;
use tempfile::TempDir;

use crate::build::output;
use crate::memory::tree_bytes;
use crate::statistics::median;
use crate::tool::Tool;
use crate::workload::Program;

const MEMORY_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, ValueEnum)]
pub enum Clock {
    Wall,
    /// User and system time of all processes, which a busy machine disturbs less
    Cpu,
}

pub struct Runner {
    pub memops: PathBuf,
    clock: Clock,
    pub repeats: u32,
}

/// A finished run. The files that the tool wrote last as long as it does.
pub struct Run {
    pub seconds: f64,
    pub stdout: String,
    pub stderr: String,
    folder: TempDir,
}

impl Runner {
    pub fn new(memops: PathBuf, clock: Clock, repeats: u32) -> Result<Self> {
        output(Command::new(&memops).arg("--version"))?;
        Ok(Self { memops, clock, repeats })
    }

    pub fn time(&self, tool: Tool, program: &Program) -> Result<Run> {
        self.run(tool, program, |child| Ok(child.wait()?))
    }

    /// Runs the program under both tools at once. Each run's time includes some of the other's.
    pub fn side_by_side(&self, [one, other]: [Tool; 2], program: &Program) -> Result<[Run; 2]> {
        thread::scope(|scope| {
            let other = scope.spawn(|| self.time(other, program));
            Ok([self.time(one, program)?, other.join().expect("a run does not panic")?])
        })
    }

    /// The peak megabytes of the whole process tree. Watching slows a program, so the run's time means little.
    pub fn peak_memory(&self, tool: Tool, program: &Program) -> Result<(Run, f64)> {
        let mut peak = 0;
        let run = self.run(tool, program, |child| {
            loop {
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                }
                peak = peak.max(tree_bytes(child.id())?);
                thread::sleep(MEMORY_INTERVAL);
            }
        })?;
        Ok((run, peak as f64 / 1e6))
    }

    /// The median seconds of each pair, from interleaved runs.
    pub fn medians<const N: usize>(&self, pairs: [(Tool, &Program); N]) -> Result<[f64; N]> {
        let mut seconds = pairs.map(|_| Vec::new());
        for _ in 0..self.repeats {
            for ((tool, program), seconds) in pairs.iter().zip(&mut seconds) {
                seconds.push(self.time(*tool, program)?.seconds);
            }
        }
        Ok(seconds.map(|seconds| median(&seconds)))
    }

    /// The JSON of a view of the run's recording.
    pub fn view(&self, run: &Run, view: &str) -> Result<Value> {
        let text = output(Command::new(&self.memops).args(["report", view, "--json"]).current_dir(&run.folder))?;
        Ok(serde_json::from_str(&text)?)
    }

    fn run(&self, tool: Tool, program: &Program, wait: impl FnOnce(&mut Child) -> Result<ExitStatus>) -> Result<Run> {
        let folder = TempDir::new()?;
        let (stdout, stderr) = (folder.path().join("stdout"), folder.path().join("stderr"));
        let mut command = tool.command(&self.memops, program);
        command.current_dir(&folder).env("PYTHONHASHSEED", "0").env_remove("DEBUGINFOD_URLS");
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let (start, cpu_before) = (Instant::now(), children_cpu_seconds()?);
        let status = wait(&mut command.spawn().with_context(|| format!("cannot run {command:?}"))?)?;
        let seconds = match self.clock {
            Clock::Wall => start.elapsed().as_secs_f64(),
            Clock::Cpu => children_cpu_seconds()? - cpu_before,
        };
        let (stdout, stderr) = (fs::read_to_string(stdout)?, fs::read_to_string(stderr)?);
        ensure!(status.success(), "{} under {}: {status}\n{stderr}", program.name, crate::name_of(&tool));
        Ok(Run { seconds, stdout, stderr, folder })
    }
}

impl Run {
    pub fn recording_megabytes(&self) -> Result<f64> {
        Ok(fs::metadata(self.folder.path().join("memops.data"))?.len() as f64 / 1e6)
    }

    pub fn check_output(&self, tool: Tool, native: &Run) -> Result<()> {
        // heaptrack prints its own messages around the program's.
        let same =
            if tool == Tool::Heaptrack { self.stdout.contains(&native.stdout) } else { self.stdout == native.stdout };
        ensure!(same, "the output under {} is {:?}, natively {:?}", crate::name_of(&tool), self.stdout, native.stdout);
        Ok(())
    }
}

fn children_cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
