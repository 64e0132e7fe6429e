//! `memops record`.

use super::{DEFAULT_RECORDING, sample, save, translate};
use crate::values;
use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use memops_profile::{CacheGeometry, CacheLevel, Mode, Output};
use memops_record::Allocator;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_L1: CacheLevel = CacheLevel { bytes: 32 << 10, ways: 8 };
const DEFAULT_LL: CacheLevel = CacheLevel { bytes: 8 << 20, ways: 16 };

#[derive(clap::Args)]
pub struct Args {
    /// exact counts every access; light tracks only the heap and locks; sample uses perf events
    #[arg(long, default_value = "exact", value_parser = PossibleValuesParser::new(["exact", "light", "sample"]).map(mode))]
    pub mode: Mode,
    /// Where to write the recording; %p (pid), %h (host) and %q{VAR} expand
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    pub output: PathBuf,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
    /// Go on until daemons end too
    #[arg(long)]
    pub wait_all: bool,
    /// Another folder to search for separate debug files
    #[arg(long, value_name = "DIR")]
    pub debug_dir: Vec<PathBuf>,
    /// A pair of the program's own functions that take the arguments of malloc and free
    #[arg(long, value_name = "ALLOCATE,FREE", value_parser = allocator)]
    pub allocator: Vec<Allocator>,

    /// Count accesses without modelling the cache, which is faster
    #[arg(long, help_heading = "Exact mode", conflicts_with_all = ["l1", "ll"])]
    pub no_cache_model: bool,
    /// Each thread's modelled L1 cache [default: 32K,8]
    #[arg(long, help_heading = "Exact mode", value_name = "SIZE,WAYS", value_parser = values::cache_level)]
    pub l1: Option<CacheLevel>,
    /// The modelled last-level cache [default: 8M,16]
    #[arg(long, help_heading = "Exact mode", value_name = "SIZE,WAYS", value_parser = values::cache_level)]
    pub ll: Option<CacheLevel>,
    /// The accesses that each of two threads must make to a line for it to be shared [default: 1000]
    #[arg(long, help_heading = "Exact mode", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub sharing_threshold: Option<u32>,
    /// For tests: count from the start as a long run does
    #[arg(long, hide = true)]
    pub no_log: bool,
    /// The size of the lines that threads share [default: 64]
    #[arg(long, help_heading = "Exact mode", value_name = "BYTES", value_parser = PossibleValuesParser::new(["64", "128"]).try_map(|bytes| bytes.parse::<u32>()))]
    pub sharing_line: Option<u32>,

    /// Samples a second [default: 999]
    #[arg(short = 'F', long, help_heading = "Sample mode", value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    pub frequency: Option<u32>,
    /// Sample the kernel too
    #[arg(long, help_heading = "Sample mode")]
    pub kernel: bool,
    /// The running kernel, with its debug info; implies --kernel
    #[arg(long, help_heading = "Sample mode", value_name = "FILE")]
    pub vmlinux: Option<PathBuf>,
    /// Attach to a running process
    #[arg(short, long, help_heading = "Sample mode", conflicts_with = "command")]
    pub pid: Option<u32>,
    /// Stop after this long, such as 10s or 500ms; a command then gets SIGTERM
    #[arg(long, help_heading = "Sample mode", value_name = "TIME", value_parser = values::duration)]
    pub duration: Option<Duration>,
    /// How much of the stack each sample copies, for its callers [default: 16384]
    #[arg(long, help_heading = "Sample mode", value_name = "N", value_parser = clap::value_parser!(u32).range(0..=65528))]
    pub stack_bytes: Option<u32>,
    /// Sample time even where the CPU can sample loads and stores
    #[arg(long, help_heading = "Sample mode")]
    pub timer: bool,

    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "pid", value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

fn mode(name: String) -> Mode {
    [Mode::Light, Mode::Sample].into_iter().find(|mode| mode.to_string() == name).unwrap_or(Mode::Exact)
}

fn allocator(text: &str) -> Result<Allocator, &'static str> {
    let names = text.split_once(',').map(|(allocate, free)| (allocate.trim(), free.trim()));
    let names = names.filter(|(allocate, free)| !allocate.is_empty() && !free.is_empty() && !free.contains(','));
    let (allocate, free) = names.ok_or("give two function names, such as pool_take,pool_give")?;
    Ok(Allocator { allocate: allocate.into(), free: free.into() })
}

impl Args {
    /// `None` when no cache is modelled.
    pub fn cache(&self) -> Option<CacheGeometry> {
        let geometry = CacheGeometry { l1: self.l1.unwrap_or(DEFAULT_L1), ll: self.ll.unwrap_or(DEFAULT_LL) };
        (self.mode == Mode::Exact && !self.no_cache_model).then_some(geometry)
    }

    fn check_flags_fit_mode(&self) -> Result<()> {
        let flags = [
            ("--l1", self.l1.is_some(), Mode::Exact),
            ("--ll", self.ll.is_some(), Mode::Exact),
            ("--sharing-threshold", self.sharing_threshold.is_some(), Mode::Exact),
            ("--sharing-line", self.sharing_line.is_some(), Mode::Exact),
            ("-F", self.frequency.is_some(), Mode::Sample),
            ("--kernel", self.kernel, Mode::Sample),
            ("--vmlinux", self.vmlinux.is_some(), Mode::Sample),
            ("-p", self.pid.is_some(), Mode::Sample),
            ("--duration", self.duration.is_some(), Mode::Sample),
            ("--stack-bytes", self.stack_bytes.is_some(), Mode::Sample),
            ("--timer", self.timer, Mode::Sample),
        ];
        match flags.into_iter().find(|&(_, given, mode)| given && mode != self.mode) {
            Some((flag, _, mode)) => {
                bail!("{flag} does not apply to {} mode\n  use it with `--mode {mode}`", self.mode)
            }
            None => Ok(()),
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    args.check_flags_fit_mode()?;
    let output = Output::create(&args.output)?;
    let (profile, status) = if args.mode == Mode::Sample { sample::observe(args)? } else { translate::observe(args)? };
    save(&profile, output, args.quiet)?;
    // Freeing it would only delay the exit.
    std::mem::forget(profile);
    Ok(status)
}
