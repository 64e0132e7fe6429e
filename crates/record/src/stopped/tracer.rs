//! Stopping every thread of a process for a while.

use super::x86::{Midway, Processor};
use super::{ProcessMemory, Stat};
use memops_sys::trace::{Stop, Tracee};
use rustc_hash::FxHashSet;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

const POLL: Duration = Duration::from_micros(100);
/// A thread in an uninterruptible sleep may be waiting for a `vfork` child, which may be waiting for the recorder.
const PATIENCE_WITH_SLEEPERS: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(10);
/// How often a thread is let go a little further, to get it out of the agent.
const NUDGES: u32 = 20;
/// The same for a `realloc`, which adds up to two seconds. The thread starts no other.
const NUDGES_IN_RESIZE: u32 = 200;

pub struct Held {
    pub tid: u32,
    /// `None` for a thread that did not stop.
    pub processor: Option<Processor>,
    /// It is not traced, so it may be running.
    pub loose: bool,
}

/// A thread of its own is the tracer, since only the end of that lets go of a tracee which never stopped.
pub struct Tracer(Option<(Sender<()>, JoinHandle<()>)>);

impl Tracer {
    pub fn stop(pid: u32, memory: ProcessMemory) -> io::Result<(Self, Vec<Held>)> {
        let ((release, released), (report, stopped)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("tracer".into()).spawn(move || {
            let (traced, loose) = stop_all(pid, &memory);
            let held =
                traced.iter().map(|one| Held { tid: one.tracee.tid(), processor: one.processor(), loose: false });
            let loose = loose.into_iter().map(|tid| Held { tid, processor: None, loose: true });
            let _ = report.send(held.chain(loose).collect());
            let _ = released.recv();
            for Traced { tracee, stop } in traced {
                let _ = stop.map(|stop| tracee.detach(stop));
            }
        })?;
        Ok((Self(Some((release, thread))), stopped.recv().map_err(io::Error::other)?))
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        if let Some((release, thread)) = self.0.take() {
            drop(release);
            let _ = thread.join();
        }
    }
}

struct Traced {
    tracee: Tracee,
    stop: Option<Stop>,
}

impl Traced {
    fn processor(&self) -> Option<Processor> {
        self.stop?;
        Some(Processor { general: self.tracee.registers().ok()?, vectors: self.tracee.vector_registers().ok()? })
    }

    fn wait(&mut self, asked: Instant) {
        loop {
            self.stop = self.tracee.poll_own();
            let is_asleep = || {
                asked.elapsed() > PATIENCE_WITH_SLEEPERS
                    && Stat::of(self.tracee.tid()).is_some_and(|stat| stat.state == 'D')
            };
            if self.stop.is_some() || is_asleep() || !is_live(self.tracee.tid()) || asked.elapsed() > PATIENCE {
                return;
            }
            thread::sleep(POLL);
        }
    }
}

fn interrupt(threads: &mut [&mut Traced]) {
    threads.iter().for_each(|thread| drop(thread.tracee.interrupt()));
    let asked = Instant::now();
    threads.iter_mut().for_each(|thread| thread.wait(asked));
}

/// Gives the threads that are traced, and the ids of those that cannot be.
fn stop_all(pid: u32, memory: &ProcessMemory) -> (Vec<Traced>, Vec<u32>) {
    let (mut traced, mut loose, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    let mut nudges = 0;
    loop {
        let known = traced.len();
        for tid in live_threads(pid).into_iter().filter(|&tid| seen.insert(tid)) {
            match Tracee::seize(tid) {
                Ok(tracee) => traced.push(Traced { tracee, stop: None }),
                Err(_) => loose.extend(is_live(tid).then_some(tid)),
            }
        }
        if traced.len() > known {
            // They may start others before they stop.
            interrupt(&mut traced[known..].iter_mut().collect::<Vec<_>>());
            continue;
        }
        let is_midway = |thread: &&mut Traced| {
            let midway = thread.processor().and_then(|processor| processor.midway(memory));
            let allowed = midway.map_or(0, |midway| match midway {
                Midway::Agent => NUDGES,
                Midway::Resize => NUDGES_IN_RESIZE,
            });
            thread.stop != Some(Stop::Group) && nudges < allowed
        };
        let mut midway: Vec<_> = traced.iter_mut().filter(is_midway).collect();
        if midway.is_empty() {
            return (traced, loose);
        }
        nudges += 1;
        midway.iter().for_each(|thread| drop(thread.stop.map(|stop| thread.tracee.resume(stop, false))));
        thread::sleep(POLL * nudges);
        interrupt(&mut midway);
    }
}

pub fn is_live(tid: u32) -> bool {
    Stat::of(tid).is_some_and(|stat| !matches!(stat.state, 'Z' | 'X'))
}

pub fn live_threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&tid| is_live(tid)).collect()
}
