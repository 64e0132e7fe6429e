//! What the threads of one recording share.

use crate::clock::{Clock, Origin};
use crate::modules::Files;
use crate::{Options, Outcome, Sink};
use memops_observed::Observation;
use memops_sys::shared::{self, Segment};
use memops_wire::Header;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// A watcher's stack, on which a process is also named.
const WATCHER_STACK: usize = 8 << 20;
/// How many finished processes may be waiting for their names before the program is held at its next fork or `exec`.
const LONGEST_BACKLOG: usize = 32;

pub struct Session {
    pub options: Options,
    pub sink: Arc<dyn Sink>,
    /// Has a reference for each observation that the sink is working on.
    backlog: Arc<()>,
    pub files: Files,
    origin: Origin,
    /// The recording is over, whatever is still running.
    closing: AtomicBool,
    state: Mutex<State>,
    watcher_ended: Condvar,
}

#[derive(Default)]
struct State {
    watchers: usize,
    segments: Vec<Weak<Segment>>,
    incomplete: bool,
    warnings: Vec<String>,
    killed: Vec<(u32, i32)>,
}

/// Wakes a segment's watcher, so that it looks at its process.
pub fn ring(segment: &Segment) {
    let doorbell = &segment.head::<Header>().mailbox.doorbell;
    doorbell.fetch_add(1, Ordering::Release);
    shared::wake(doorbell);
}

impl Session {
    pub fn new(options: Options, sink: Arc<dyn Sink>) -> Arc<Self> {
        Arc::new(Self {
            options,
            sink,
            backlog: Arc::default(),
            files: Files::default(),
            origin: Origin::now(),
            closing: AtomicBool::new(false),
            state: Mutex::default(),
            watcher_ended: Condvar::new(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now_ns(&self) -> u64 {
        self.origin.elapsed_ns()
    }

    pub fn clock(&self) -> Clock {
        self.origin.clock()
    }

    /// Gives the sink the observation of a process that has ended.
    pub fn hand_in(&self, observation: Observation) {
        let _counted = self.backlog.clone();
        self.sink.observed(observation);
    }

    pub fn warn(&self, warning: String) {
        let warnings = &mut self.state().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Warns that part of the run went unobserved.
    pub fn missed(&self, warning: String) {
        self.state().incomplete = true;
        self.warn(warning);
    }

    pub fn note_killed(&self, pid: u32, signal: i32) {
        self.state().killed.push((pid, signal));
    }

    pub fn register(&self, segment: &Arc<Segment>) {
        let segments = &mut self.state().segments;
        segments.retain(|segment| segment.strong_count() > 0);
        segments.push(Arc::downgrade(segment));
    }

    /// Runs `watch` on a thread that the recording waits for. If none can be had, it is dropped.
    pub fn spawn(self: &Arc<Self>, watch: impl FnOnce(&Arc<Self>) + Send + 'static) {
        struct Counted(Arc<Session>);
        impl Drop for Counted {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.missed("a fault in memops lost the record of one process\n  please report it".into());
                }
                self.0.state().watchers -= 1;
                self.0.watcher_ended.notify_all();
            }
        }
        let room = self.watcher_ended.wait_while(self.state(), |_| Arc::strong_count(&self.backlog) > LONGEST_BACKLOG);
        room.unwrap_or_else(PoisonError::into_inner).watchers += 1;
        let counted = Counted(self.clone());
        let thread = std::thread::Builder::new().name("watcher".into()).stack_size(WATCHER_STACK);
        if let Err(error) = thread.spawn(move || watch(&{ counted }.0)) {
            self.missed(format!("a process was not recorded, for want of a thread: {error}\n  raise `ulimit -u`"));
        }
    }

    pub fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Acquire)
    }

    pub fn has_watchers(&self) -> bool {
        self.state().watchers > 0
    }

    /// The outcome if the recording ended now.
    pub fn so_far(&self) -> Outcome {
        let State { incomplete, warnings, killed, .. } = &*self.state();
        let (warnings, killed) = (warnings.clone(), killed.clone());
        Outcome { status: 0, duration_ns: self.now_ns(), complete: !incomplete, warnings, killed }
    }

    /// Has every watcher hand in what it has, and waits for them.
    pub fn close(&self, status: u8) -> Outcome {
        let duration_ns = self.now_ns();
        self.closing.store(true, Ordering::Release);
        let mut state = self.state();
        while state.watchers > 0 {
            state.segments.iter().filter_map(Weak::upgrade).for_each(|segment| ring(&segment));
            state = self
                .watcher_ended
                .wait_timeout(state, Duration::from_millis(50))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        let State { incomplete, warnings, killed, .. } = std::mem::take(&mut *state);
        Outcome { status, duration_ns, complete: !incomplete, warnings, killed }
    }
}
