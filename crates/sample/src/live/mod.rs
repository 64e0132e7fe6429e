//! Live sampling: one event for each watched thread and CPU, which new threads and processes inherit, and one ring
//! for each CPU.

mod hardware;
mod plan;
mod reader;

use crate::convert::Converter;
use crate::images::Images;
use crate::kernel::Kernel;
use crate::perf::{EventId, Stamped};
use crate::procfs::{self, setting};
use crate::{Capture, Error};
use memops_sys::perf::{self, Event, Ring};
use plan::Planned;
use reader::Reader;
use rustc_hash::FxHashSet;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// The rings take this much in all, or as much as may be locked.
const ALL_RINGS: usize = 64 << 20;
const LARGEST_RING: usize = 16 << 20;
/// It holds the largest record.
const SMALLEST_RING: usize = 128 << 10;
/// Rounds that may wait while the converter reads a large binary.
const WAITING_ROUNDS: usize = 64;
/// A process that keeps starting threads is listed this often. Those that it starts afterwards inherit their events.
const THREAD_LISTINGS: usize = 4;

#[derive(Clone, Debug)]
pub struct Options {
    /// The default gives way to the kernel's limit.
    pub frequency: Option<u32>,
    /// How much of the stack each sample copies.
    pub stack_bytes: u32,
    pub kernel: bool,
    pub vmlinux: Option<PathBuf>,
    /// Samples time even where the CPU could sample loads and stores.
    pub timer_only: bool,
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub duration: Duration,
    /// Called once sampling has stopped for this reason.
    pub reached: fn(),
}

/// The events that write samples, and the leaders that some of them need.
#[derive(Default)]
pub struct Events {
    sampling: Vec<Event>,
    leaders: Vec<Event>,
}

impl Events {
    /// Whether any sampled thread is still running.
    pub fn are_in_use(&self) -> bool {
        perf::any_in_use(&self.sampling)
    }
}

pub struct Sampler {
    converter: Converter,
    plan: Vec<Planned>,
    reader: Reader,
    events: Events,
    command: Vec<String>,
    limit: Option<Limit>,
    /// Closing it stops the reader.
    stop: (PipeReader, PipeWriter),
    warnings: Vec<String>,
}

impl Sampler {
    /// Samples a process from its next `exec`, and whatever it starts.
    pub fn from_exec(pid: u32, command: Vec<String>, options: &Options) -> Result<Self, Error> {
        let mut sampler = Self::new(pid, command, options, true)?;
        sampler.watch(pid).map_err(|cause| sampler.failure(cause, pid))?;
        Ok(sampler)
    }

    /// Samples the threads of a running process, and whatever they start.
    pub fn attach(pid: u32, options: &Options) -> Result<Self, Error> {
        let mut sampler = Self::new(pid, procfs::command(pid), options, false)?;
        let mut watched = FxHashSet::default();
        for _ in 0..THREAD_LISTINGS {
            for tid in procfs::threads(pid).into_iter().filter(|&tid| watched.insert(tid)) {
                match sampler.watch(tid) {
                    Err(cause) if cause.raw_os_error() != Some(libc::ESRCH) => return Err(sampler.failure(cause, pid)),
                    _ => {}
                }
            }
        }
        if sampler.events.sampling.is_empty() {
            return Err(Error::NoProcess(pid));
        }
        sampler
            .events
            .sampling
            .iter()
            .chain(&sampler.events.leaders)
            .try_for_each(Event::enable)
            .map_err(|cause| sampler.failure(cause, pid))?;
        // From here on every change has a record, so reading the present state afterwards misses none.
        sampler.converter.found_running(pid, sampler.command.clone(), &procfs::mappings(pid));
        Ok(sampler)
    }

    fn new(pid: u32, command: Vec<String>, options: &Options, on_exec: bool) -> Result<Self, Error> {
        let cpus = procfs::cpus("/sys/devices/system/cpu/online".as_ref());
        let cpus = cpus.ok_or_else(|| Error::System("list the CPUs in /sys", io::ErrorKind::NotFound.into()))?;
        let (plan, warning) = plan::plan(options, &cpus, on_exec)?;
        let mut images = Images::default();
        let open_kernel = if options.kernel { Kernel::running } else { Kernel::new };
        let kernel = open_kernel(options.vmlinux.as_deref(), &mut images)?;
        let mut reader = Reader::new(cpus.clone(), rings(&cpus)?);
        plan.iter().for_each(|planned| _ = reader.layouts.add(planned.layout.clone()));
        let mut converter = Converter::new(images, kernel);
        converter.root = Some(pid);
        let stop = io::pipe().map_err(|cause| Error::System("make a pipe", cause))?;
        let (events, warnings) = (Events::default(), warning.into_iter().collect());
        Ok(Self { converter, plan, reader, events, command, limit: options.limit, stop, warnings })
    }

    fn watch(&mut self, tid: u32) -> io::Result<()> {
        for (index, planned) in self.plan.iter().enumerate() {
            let rings = self.reader.cpus.iter().zip(&self.reader.rings);
            for (&cpu, ring) in rings.filter(|(cpu, _)| planned.cpus.contains(cpu)) {
                let (event, leader) = planned.open(tid, cpu)?;
                event.write_to(ring)?;
                let id = event.id()?;
                self.reader.layouts.identify(id, EventId(index));
                self.reader.slots.insert(id, (EventId(index), cpu));
                self.events.sampling.push(event);
                self.events.leaders.extend(leader);
            }
        }
        Ok(())
    }

    fn failure(&self, cause: io::Error, pid: u32) -> Error {
        match cause.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) => Error::NotYours(pid),
            Some(libc::EMFILE) => {
                let each: usize = self.plan.iter().map(|planned| planned.cpus.len()).sum();
                Error::TooManyFiles(each * procfs::threads(pid).len())
            }
            _ => Error::System("open a perf event", cause),
        }
    }

    /// Samples while `during` runs on this thread. Reading the rings and converting each have their own.
    pub fn run<T>(self, during: impl FnOnce(&Events) -> T) -> (Capture, T) {
        let Self { mut converter, mut reader, events, command, limit, stop: (stopped, stop), warnings, .. } = self;
        let (sender, rounds) = mpsc::sync_channel::<Vec<Stamped>>(WAITING_ROUNDS);
        let result = thread::scope(|scope| {
            scope.spawn(|| rounds.into_iter().flatten().for_each(|stamped| converter.push(stamped)));
            // A send fails only after a panic of the converter, which the scope passes on.
            scope.spawn(|| reader.read(&events, stopped.as_fd(), limit, move |round| _ = sender.send(round)));
            let _stop = stop;
            during(&events)
        });
        drop(events);
        let root = converter.root;
        let mut capture = converter.finish(&reader.layouts);
        if let Some(first) = capture.observations.iter_mut().find(|process| Some(process.identity.pid) == root) {
            first.identity.command = command.clone();
        }
        (capture.run.command, capture.run.duration_ns) = (command, reader.duration.as_nanos() as u64);
        capture.run.warnings.extend(warnings);
        (capture, result)
    }
}

/// The largest rings that the limits on locked memory allow.
fn rings(cpus: &[u32]) -> Result<Vec<Ring>, Error> {
    let mut bytes = (ALL_RINGS / cpus.len()).next_power_of_two().clamp(4 * SMALLEST_RING, LARGEST_RING);
    loop {
        let ring = |&cpu| Ring::new(Event::open(plan::ring_owner(bytes as u32 / 4), 0, cpu, None)?, bytes);
        match cpus.iter().map(ring).collect::<io::Result<_>>() {
            Ok(rings) => return Ok(rings),
            Err(_) if bytes > SMALLEST_RING => bytes /= 2,
            Err(cause) if cause.raw_os_error() == Some(libc::EPERM) => {
                let (what, name) = ("other profilers hold the memory that perf may lock", "kernel.perf_event_mlock_kb");
                let value = setting(name).unwrap_or(0);
                return Err(Error::Setting { what, name, value, needed: value + 516 });
            }
            Err(cause) => return Err(Error::System("map a buffer for samples", cause)),
        }
    }
}
