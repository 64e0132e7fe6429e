//! The converter: perf records in order of time go in, and observations come out.

mod lines;
mod process;
mod resolve;
mod space;
mod totals;

use crate::Capture;
use crate::images::Images;
use crate::kernel::Kernel;
use crate::perf::{Layouts, Mapping, Record, Role, Sample, Stamped};
use crate::symbols::Symbols;
use memops_observed::sharing::Use;
use memops_profile::{Counts, Mode, Run};
use process::Process;
use resolve::{Code, Resolver};
use rustc_hash::FxHashMap;
use space::{AddressSpace, Location};
use std::cell::LazyCell;
use std::sync::Arc;
use totals::Totals;

#[derive(Default)]
struct Running {
    process: Process,
    /// A child shares its parent's until either changes it.
    space: Arc<AddressSpace>,
}

pub struct Converter {
    pub images: Images,
    pub kernel: Kernel,
    /// The process that was asked for, which is kept even with no samples.
    pub root: Option<u32>,
    running: FxHashMap<u32, Running>,
    ended: Vec<Process>,
    code: Code,
    totals: Totals,
    first_time: Option<u64>,
    /// Since `first_time`.
    now: u64,
}

impl Converter {
    pub fn new(images: Images, kernel: Kernel) -> Self {
        let (running, ended, code, totals) = Default::default();
        Self { images, kernel, root: None, running, ended, code, totals, first_time: None, now: 0 }
    }

    /// Takes the place of the records that a process would have had before an attach.
    pub fn found_running(&mut self, pid: u32, command: Vec<String>, mappings: &[Mapping]) {
        self.start(pid, command, Arc::default());
        mappings.iter().for_each(|mapping| self.map(mapping));
    }

    pub fn push(&mut self, stamped: Stamped) {
        if stamped.time != 0 {
            self.now = self.now.max(stamped.time.saturating_sub(*self.first_time.get_or_insert(stamped.time)));
        }
        match stamped.record {
            Record::Sample(sample) => self.sample(&sample),
            Record::Map(mapping) => self.map(&mapping),
            Record::Name { pid, name, exec: true } => self.start(pid, vec![name], Arc::default()),
            Record::Name { pid, name, exec: false } => self.running(pid).process.identity().command = vec![name],
            Record::Fork { pid, parent } => {
                let parent = parent.and_then(|parent| self.running.get_mut(&parent));
                let inherited = parent.map(|parent| (parent.process.identity().command.clone(), parent.space.clone()));
                let (command, space) = inherited.unwrap_or_default();
                self.start(pid, command, space);
            }
            Record::Exit { pid, first_thread } => self.thread_ended(pid, first_thread),
            Record::Overflowed(count) => self.totals.overflowed = self.totals.overflowed.saturating_add(count),
            Record::Dropped(count) => self.totals.dropped = self.totals.dropped.saturating_add(count),
            Record::Throttled => self.totals.throttled = true,
            Record::KernelMap(_) | Record::Ignored => {}
        }
    }

    fn running(&mut self, pid: u32) -> &mut Running {
        self.running.entry(pid).or_insert_with(|| {
            let mut running = Running::default();
            running.process.identity().pid = pid;
            running
        })
    }

    fn start(&mut self, pid: u32, command: Vec<String>, space: Arc<AddressSpace>) {
        self.end(pid);
        let now = self.now;
        let running = self.running(pid);
        running.space = space;
        let identity = running.process.identity();
        (identity.command, identity.start_ns) = (command, now);
    }

    /// A process runs at least as long as its first thread, and then until its last has ended.
    fn thread_ended(&mut self, pid: u32, first_thread: bool) {
        let now = self.now;
        let identity = self.running(pid).process.identity();
        if first_thread || identity.end_ns != 0 {
            identity.end_ns = now;
        }
    }

    fn end(&mut self, pid: u32) {
        let Some(Running { mut process, .. }) = self.running.remove(&pid) else { return };
        if process.identity().end_ns == 0 {
            process.identity().end_ns = self.now;
        }
        if process.samples > 0 || self.root == Some(pid) {
            self.ended.push(process);
        }
    }

    fn map(&mut self, mapping: &Mapping) {
        let image = mapping.executable.then(|| self.images.intern(mapping)).flatten();
        let range = mapping.start..mapping.start.saturating_add(mapping.length);
        Arc::make_mut(&mut self.running(mapping.pid).space).map(range, image.map(|image| (image, mapping.file_offset)));
    }

    fn sample(&mut self, sample: &Sample) {
        let space = self.running(sample.pid).space.clone();
        let resolved =
            Resolver { sample, space: &space, images: &self.images, kernel: &self.kernel }.resolve(&mut self.code);
        self.totals.add(sample, &resolved);
        let process = &mut self.running(sample.pid).process;
        process.samples += 1;
        if sample.role != Role::Accesses {
            process.add_stack(&resolved.frames);
        }
        if let Some(touch) = resolved.touch.filter(|_| sample.role != Role::Stacks) {
            let counts = counts(sample);
            let (site, spot) = process.add_touch(&touch, counts);
            if let Some(address) = sample.data_address.filter(|_| sample.source.is_some()) {
                let Counts { reads, writes, transfers, .. } = counts;
                let (thread, width) = (sample.tid, touch.width as u32);
                let one = Use { thread, site, spot, address, width, reads, writes, transfers };
                process.lines.get_or_insert_default().add(one);
            }
        }
    }

    /// The observations are in the order of their start.
    pub fn finish(mut self, layouts: &Layouts) -> Capture {
        self.running.keys().copied().collect::<Vec<_>>().into_iter().for_each(|pid| self.end(pid));
        let sampling = self.totals.sampling(layouts);
        let mut warnings = self.totals.warnings(&sampling, &self.images, self.kernel.unknown);
        warnings.extend(self.kernel.warning().filter(|_| self.totals.in_kernel).map(String::from));
        let kernel_symbols = LazyCell::new(|| self.kernel.symbols(self.images.recorded.is_none()).unwrap_or_default());
        let observe = |mut process: Process| {
            let pid = process.identity().pid;
            let jit_symbols = LazyCell::new(|| jit_symbols(pid).unwrap_or_default());
            process.finish(&self.images, |Location { image, address }| match image {
                None => jit_symbols.function(address).map(String::from),
                Some(image) if image == self.kernel.unknown => kernel_symbols.function(address).map(String::from),
                Some(image) if !self.images.binary(image)?.is_native() => {
                    self.images.binary(image)?.symbols().function(address).map(String::from)
                }
                Some(image) => {
                    let start = self.images.binary(image)?.function(address)?.start;
                    Some(format!("{}+{start:#x}", self.images.path(image).file_name()?.display()))
                }
            })
        };
        let mut observations: Vec<_> = self.ended.into_iter().map(observe).collect();
        observations.sort_by_key(|observation| (observation.identity.start_ns, observation.identity.pid));
        let run = Run {
            mode: Mode::Sample,
            duration_ns: self.now,
            complete: sampling.lost == 0,
            warnings,
            sampling: Some(sampling),
            ..Run::default()
        };
        Capture { run, observations, files: self.images.into_files() }
    }
}

fn counts(sample: &Sample) -> Counts {
    let Some(source) = sample.source else { return Counts { samples: 1, ..Counts::default() } };
    Counts {
        reads: u64::from(!source.store),
        writes: u64::from(source.store),
        l1_misses: source.level.missed_l1().into(),
        ll_misses: source.level.missed_last_level().into(),
        transfers: source.hitm.into(),
        samples: 1,
        latency: sample.weight,
    }
}

/// Where Node, the JVM and others list the code that they compile, when asked to.
fn jit_symbols(pid: u32) -> Option<Symbols> {
    let path = std::path::PathBuf::from(format!("/tmp/perf-{pid}.map"));
    let text = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(Symbols::of_jit(&String::from_utf8_lossy(&text)))
}
