//! Live sampling: one event for each watched thread and CPU, which new threads and processes inherit, and one ring
//! for each CPU.

mod hardware;
mod plan;
mod procfs;

pub use procfs::parse_maps;

use crate::convert::Converter;
use crate::error::setting;
use crate::images::Images;
use crate::kernel::Kernel;
use crate::perf::{Cursor, Endian, EventId, Header, Layouts, Record, Stamped, TimeOrder};
use crate::{Capture, Error};
use memops_sys::perf::{self, Event, Ring};
use plan::Planned;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Instant;
use std::{io, thread};

/// The rings take this much in all, or as much as may be locked.
const ALL_RINGS: usize = 64 << 20;
const LARGEST_RING: usize = 16 << 20;
/// It holds the largest record.
const SMALLEST_RING: usize = 128 << 10;
const ROUND_MILLISECONDS: u16 = 50;
/// Rounds that may wait while the converter reads a large binary.
const WAITING_ROUNDS: usize = 64;
/// A process that keeps starting threads is listed this often. Those that it starts afterwards inherit their events.
const THREAD_LISTINGS: usize = 4;

#[derive(Clone, Debug)]
pub struct Options {
    pub frequency: u32,
    /// How much of the stack each sample copies.
    pub stack_bytes: u32,
    pub kernel: bool,
    pub vmlinux: Option<PathBuf>,
    /// Samples time even where the CPU could sample loads and stores.
    pub timer_only: bool,
}

pub struct Sampler {
    converter: Converter,
    plan: Vec<Planned>,
    reader: Reader,
    events: Vec<Event>,
    warnings: Vec<String>,
}

impl Sampler {
    /// Samples each program that this thread starts from now on, from its `exec`.
    ///
    /// The events are opened on this thread, where they stay off. A child inherits them, and its `exec` turns them on.
    pub fn for_children(options: &Options) -> Result<Self, Error> {
        let mut sampler = Self::new(options, true)?;
        sampler.watch(0).map_err(|cause| sampler.failure(cause, std::process::id()))?;
        Ok(sampler)
    }

    /// Samples the threads of a running process, and whatever they start. Returns its id too, if given a thread's.
    pub fn attach(tid: u32, options: &Options) -> Result<(Self, u32), Error> {
        let pid = procfs::process_of(tid).ok_or(Error::NoProcess(tid))?;
        let mut sampler = Self::new(options, false)?;
        let mut watched = FxHashSet::default();
        for _ in 0..THREAD_LISTINGS {
            for tid in procfs::threads(pid).into_iter().filter(|&tid| watched.insert(tid)) {
                match sampler.watch(tid) {
                    Err(cause) if cause.raw_os_error() != Some(libc::ESRCH) => return Err(sampler.failure(cause, pid)),
                    _ => {}
                }
            }
        }
        if sampler.events.is_empty() {
            return Err(Error::NoProcess(pid));
        }
        sampler.events.iter().try_for_each(Event::enable).map_err(|cause| sampler.failure(cause, pid))?;
        // From here on every change has a record, so reading the present state afterwards misses none.
        sampler.converter.found_running(pid, procfs::command(pid), &procfs::mappings(pid));
        Ok((sampler, pid))
    }

    fn new(options: &Options, on_exec: bool) -> Result<Self, Error> {
        let cpus = procfs::cpus("/sys/devices/system/cpu/online".as_ref());
        let cpus = cpus.ok_or_else(|| Error::System("list the CPUs in /sys", io::ErrorKind::NotFound.into()))?;
        let (plan, warning) = plan::plan(options, &cpus, on_exec)?;
        let mut images = Images::default();
        let open_kernel = if options.kernel { Kernel::running } else { Kernel::new };
        let kernel = open_kernel(options.vmlinux.as_deref(), &mut images)?;
        let mut reader = Reader { rings: rings(&cpus)?, cpus, ..Reader::default() };
        plan.iter().for_each(|planned| _ = reader.layouts.add(planned.layout.clone()));
        let converter = Converter::new(images, kernel);
        Ok(Self { converter, plan, reader, events: Vec::new(), warnings: warning.into_iter().collect() })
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
                self.events.extend([Some(event), leader].into_iter().flatten());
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

    /// Reads samples until `is_over`, which is asked many times a second, and at once after a signal.
    pub fn run(self, pid: u32, mut is_over: impl FnMut() -> bool) -> Capture {
        let Self { mut converter, mut reader, events, warnings, .. } = self;
        converter.root = Some(pid);
        let started = Instant::now();
        let (sender, rounds) = mpsc::sync_channel::<Vec<Stamped>>(WAITING_ROUNDS);
        let duration = thread::scope(|scope| {
            scope.spawn(|| rounds.into_iter().flatten().for_each(|stamped| converter.push(stamped)));
            // A send fails only after a panic of the converter, which the scope passes on.
            let send = move |round| _ = sender.send(round);
            while !is_over() {
                perf::wait(&reader.rings, ROUND_MILLISECONDS);
                send(reader.round());
            }
            let duration = started.elapsed();
            events.iter().for_each(|event| _ = event.disable());
            send(reader.round());
            send(reader.order.finish());
            // A ring reports an overflow only with its next record, so the last one is known only to the events.
            let lost = events.iter().filter_map(|event| event.lost().ok()).sum();
            send(vec![Stamped { time: 0, tid: 0, id: 0, record: Record::Dropped(lost) }]);
            duration
        });
        drop(events);
        let mut capture = converter.finish(&reader.layouts);
        capture.run.duration_ns = duration.as_nanos() as u64;
        capture.run.warnings.extend(warnings);
        capture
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

#[derive(Default)]
struct Reader {
    cpus: Vec<u32>,
    rings: Vec<Ring>,
    layouts: Layouts,
    /// The kind of event and the CPU behind each id.
    slots: FxHashMap<u64, (EventId, u32)>,
    /// For each thread, the id that it first used in each slot.
    speakers: FxHashMap<u32, FxHashMap<(EventId, u32), u64>>,
    order: TimeOrder,
    bytes: Vec<u8>,
}

impl Reader {
    fn round(&mut self) -> Vec<Stamped> {
        self.bytes.clear();
        self.rings.iter_mut().for_each(|ring| ring.drain(&mut self.bytes));
        let mut records = Cursor::new(&self.bytes, Endian::NATIVE);
        while let Some((header, body)) = Header::split(&mut records) {
            if let Some(stamped) = Stamped::parse(&self.layouts, header, body) {
                self.order.push(stamped);
            }
        }
        let mut round = self.order.end_round();
        round.retain(|stamped| !self.is_echo(stamped));
        round
    }

    /// A thread that starts during an attach may both inherit events and get its own, and then reports twice.
    fn is_echo(&mut self, stamped: &Stamped) -> bool {
        match (&stamped.record, self.slots.get(&stamped.id)) {
            (Record::Exit { .. }, _) => {
                self.speakers.remove(&stamped.tid);
                false
            }
            (Record::Sample(_), Some(&slot)) => {
                *self.speakers.entry(stamped.tid).or_default().entry(slot).or_insert(stamped.id) != stamped.id
            }
            _ => false,
        }
    }
}
