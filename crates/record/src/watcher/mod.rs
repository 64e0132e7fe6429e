//! The thread that looks after one program in one process, until it ends or is replaced.

mod requests;

use crate::follow::Attempt;
use crate::modules::Loaded;
use crate::procfs::Mapping;
use crate::relay::Relay;
use crate::session::Session;
use crate::shared_files::SharedFiles;
use crate::stopped::{self, Ending, Stopped};
use crate::timeline::Sampler;
use crate::{harvest, leaks, malloc, procfs, snapshot};
use memops_observed::Observation;
use memops_profile::{Identity, TimelinePoint};
use memops_sys::process::Handle;
use memops_sys::shared::{self, Segment};
use memops_wire::{Header, Request, Tables};
use rustc_hash::FxHashMap;
use std::io;
use std::mem::offset_of;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

/// How often a process is checked for an end that it could not announce, and how often once it has announced one.
const CHECK: Duration = Duration::from_millis(100);
const LAST_CHECK: Duration = Duration::from_millis(2);
/// How long a forked child has to say hello, before it is taken to have been killed.
const HELLO_NS: u64 = 30_000_000_000;
/// The same, once the command has ended.
const LATE_HELLO_NS: u64 = 200_000_000;

pub struct Watcher {
    pub session: Arc<Session>,
    pub segment: Arc<Segment>,
    /// The size that the segment was made with, which the program cannot overwrite.
    pub segment_bytes: u64,
    pub identity: Identity,
    /// By the number that the agent has for each, less one.
    pub modules: Vec<Loaded>,
    pub relay: Relay,
    pub sampler: Sampler,
    pub accounts: Option<malloc::Accounts>,
    pub shared_files: SharedFiles,
    pub leaks: Option<Vec<leaks::Group>>,
    snapshots: Option<mpsc::Receiver<snapshot::Order>>,
    /// `None` until a forked child has said hello.
    process: Option<Handle>,
    /// The process's id as it knows it, which differs in another namespace.
    own_pid: u32,
    /// The time of the exit or the `exec`. The end itself is noticed later, when a successor may have started.
    announced_end_ns: Option<u64>,
    fork_failed: Arc<AtomicBool>,
    /// By segment id.
    forks: FxHashMap<u64, Weak<AtomicBool>>,
    /// By thread, with whether the thread is this process's and not a `vfork` child's.
    attempts: FxHashMap<u32, (Attempt, bool)>,
}

impl Watcher {
    /// From here on the agent waits for this thread's answers, so the watcher must be run.
    fn new(session: &Arc<Session>, segment: Segment, segment_bytes: u64, command: Vec<String>) -> Self {
        let segment = Arc::new(segment);
        segment.hold(offset_of!(Header, listener));
        session.register(&segment);
        Self {
            session: session.clone(),
            segment,
            segment_bytes,
            identity: Identity { command, start_ns: session.now_ns(), ..Identity::default() },
            modules: Vec::new(),
            relay: Relay::new(&Tables::laid_out(segment_bytes)),
            sampler: Sampler::new(),
            accounts: None,
            shared_files: SharedFiles::default(),
            leaks: None,
            snapshots: None,
            process: None,
            own_pid: 0,
            announced_end_ns: None,
            fork_failed: Arc::default(),
            forks: FxHashMap::default(),
            attempts: FxHashMap::default(),
        }
    }

    pub fn after_exec(session: &Arc<Session>, segment: Segment, pid: u32) -> Self {
        let bytes = segment.head::<Header>().config.segment_bytes;
        let mut watcher = Self::new(session, segment, bytes, procfs::command_line(pid));
        watcher.meet(pid);
        watcher
    }

    fn meet(&mut self, pid: u32) {
        (self.identity.pid, self.process) = (pid, Handle::open(pid).ok());
        self.snapshots = Some(snapshot::enrol(&self.session, pid, &self.segment));
    }

    /// What a warning calls the process.
    pub fn name(&self) -> &str {
        self.identity.command.first().map_or("a process", String::as_str)
    }

    fn header(&self) -> &Header {
        self.segment.head()
    }

    pub fn run(mut self) {
        let (segment, session) = (self.segment.clone(), self.session.clone());
        let reader = harvest::Reader::new(&segment, self.segment_bytes);
        let exits_alone = self.serve(&reader);
        self.relay.catch_up(&reader);
        let (modules, relay, mut accesses) = (self.modules.clone(), std::mem::take(&mut self.relay), None);
        rayon::in_place_scope(|scope| {
            if self.identity.pid != 0 {
                scope.spawn(|_| accesses = Some(harvest::Accesses::read(&reader, &session, &modules, relay.finish())));
            }
            if exits_alone {
                self.reply();
            }
            segment.release(offset_of!(Header, listener));
            shared::wake(&reader.header().mailbox.answered);
        });
        if let Some(accesses) = accesses {
            self.identity.end_ns = self.end_ns();
            let observation = harvest::observe(&self, accesses);
            drop(self);
            // The kernel takes milliseconds to free it.
            rayon::spawn(|| drop(segment));
            session.hand_in(observation);
        }
    }

    /// Returns when the counts are final: true if the only thread then still waits for the answer to its exit.
    fn serve(&mut self, reader: &harvest::Reader) -> bool {
        let mailbox = &reader.header().mailbox;
        // A forked child starts with its parent's sites, so it is left out.
        let mut fresh = self.process.is_some().then(harvest::Fresh::new);
        loop {
            let rung = mailbox.doorbell.load(Acquire);
            if mailbox.asked.load(Acquire) != mailbox.answered.load(Relaxed) {
                let exits = Request::from_number(mailbox.request.load(Relaxed)) == Some(Request::Exit);
                if exits && stopped::live_threads(self.identity.pid).len() == 1 {
                    return true;
                }
                self.reply();
            }
            if self.is_over() {
                return false;
            }
            self.relay.take_some(reader);
            if let Some(fresh) = fresh.as_mut().filter(|fresh| fresh.time_left().is_zero()) {
                fresh.announce(self);
            }
            while let Some(order) = self.snapshots.as_ref().and_then(|orders| orders.try_recv().ok()) {
                let _ = order.send(self.snapshot());
            }
            if self.sampler.time_left().is_zero() {
                self.sample(self.identity.pid, self.session.now_ns());
            }
            let check = if self.is_ending() { LAST_CHECK } else { CHECK };
            let pause = fresh.as_ref().map_or(check, |fresh| check.min(fresh.time_left()));
            let pause = pause.min(self.sampler.time_left()).min(self.relay.pause);
            // Even a wait of no time sleeps for the slack of the kernel's timers.
            if !pause.is_zero() {
                shared::wait(&mailbox.doorbell, rung, pause);
            }
        }
    }

    fn reply(&mut self) {
        let asked = self.header().mailbox.asked.load(Acquire);
        let (answer, mailbox) = (self.answer(), &self.header().mailbox);
        mailbox.answer.store(answer, Relaxed);
        mailbox.answered.store(asked, Release);
        shared::wake(&mailbox.answered);
    }

    fn end_ns(&self) -> u64 {
        self.announced_end_ns.unwrap_or_else(|| self.session.now_ns())
    }

    fn is_ending(&self) -> bool {
        self.identity.status.is_some() || self.identity.signal.is_some()
    }

    fn is_over(&self) -> bool {
        let Some(process) = &self.process else {
            let patience = if self.session.is_closing() { LATE_HELLO_NS } else { HELLO_NS };
            return self.identity.pid != 0
                || self.fork_failed.load(Acquire)
                || self.session.now_ns() - self.identity.start_ns > patience;
        };
        if process.has_ended() || self.attempts.values().any(|(attempt, own)| *own && attempt.succeeded()) {
            return true;
        }
        if self.session.is_closing() && !self.is_ending() {
            let name = self.name();
            self.session.missed(format!(
                "{name} was still running when the command ended\n  `--wait-all` records it to its end"
            ));
        }
        self.session.is_closing()
    }

    /// Adds a point to the timeline, and returns the mappings that it has the resident bytes of.
    fn sample(&mut self, tid: u32, time_ns: u64) -> Option<Vec<(Mapping, u64)>> {
        let live_bytes = (self.header().heap.live_bytes.load(Relaxed) as i64).max(0) as u64;
        let (started, mappings) = (Instant::now(), procfs::resident_mappings(tid));
        let resident = mappings.as_ref().map(|mappings| mappings.iter().map(|(_, bytes)| bytes).sum());
        let point = resident.map(|resident_bytes| TimelinePoint { time_ns, live_bytes, resident_bytes });
        self.sampler.add(point, started.elapsed());
        mappings
    }

    /// The exiting thread waits meanwhile, and the process's memory is still whole.
    fn before_exit(&mut self, status: i32, signal: i32) {
        if signal == 0 {
            self.identity.status = Some(status);
        } else {
            self.identity.signal = Some(signal);
            self.session.note_killed(self.identity.pid, signal);
        }
        self.announced_end_ns = Some(self.session.now_ns());
        let own_tid = self.header().mailbox.tid.load(Relaxed);
        self.inspect(Some(Ending { own_tid, by_signal: signal != 0 }));
    }

    fn snapshot(&mut self) -> Observation {
        self.identity.end_ns = self.end_ns();
        let segment = self.segment.clone();
        let reader = harvest::Reader::new(&segment, self.segment_bytes);
        // With room in the ring, the process can get to a place where it is safe to stop.
        self.relay.catch_up(&reader);
        let _still_stopped = (!self.is_ending()).then(|| self.inspect(None));
        self.relay.catch_up(&reader);
        let accesses = harvest::Accesses::read(&reader, &self.session, &self.modules, self.relay.so_far());
        let observation = harvest::observe(self, accesses);
        // A process that ends with no scan must not show this one's result.
        if !self.is_ending() {
            (self.leaks, self.accounts) = (None, None);
        }
        observation
    }

    /// Stops the process, and takes a point of the timeline, the ledger and the leaks.
    fn inspect(&mut self, ending: Option<Ending>) -> Option<Stopped> {
        let inspected = Stopped::of(self.identity.pid, self.header(), ending).and_then(|process| {
            // The ledger comes first, since reading a page can make it resident.
            let mappings = self.sample(process.tid, self.end_ns());
            self.accounts = mappings.map(|mappings| malloc::take_ledger(self, &process, mappings));
            self.leaks = Some(leaks::scan(self, &process)?);
            Ok(process)
        });
        let warn = |error: &io::Error| {
            let name = self.name();
            let way_out = match error.kind() {
                io::ErrorKind::PermissionDenied => {
                    "\n  it has made itself undumpable or changed its user: record as root"
                }
                _ => "",
            };
            self.session.warn(format!("{name} could not be scanned for leaks: {error}{way_out}"));
        };
        inspected.inspect_err(warn).ok()
    }
}
