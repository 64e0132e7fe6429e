//! The answers to what the agent asks through its mailbox.

use super::Watcher;
use crate::follow::{self, Attempt};
use crate::inject::{self, PAYLOAD};
use crate::modules::Loaded;
use crate::{command, malloc, procfs};
use memops_wire::Request;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, mpsc};

impl Watcher {
    pub(super) fn answer(&mut self) -> u64 {
        let mailbox = &self.header().mailbox;
        let request = Request::from_number(mailbox.request.load(Relaxed));
        let (pid, tid) = (mailbox.pid.load(Relaxed), mailbox.tid.load(Relaxed));
        let [first, second] = [0, 1].map(|index| mailbox.arguments[index].load(Relaxed));
        if self.own_pid == 0 {
            self.own_pid = pid;
        }
        if request == Some(Request::Hello) {
            self.meet(self.segment.last_user());
        }
        // In another namespace, the agent's ids are not those that are known here.
        let tid = if self.own_pid == self.identity.pid {
            tid
        } else {
            procfs::outer_id(self.identity.pid, tid).unwrap_or(self.identity.pid)
        };
        match request {
            Some(Request::Module) => return self.describe_module(tid, first).unwrap_or(0),
            Some(Request::PrepareFork) => return self.prepare_fork(tid).map_or(0, |id| id + 1),
            Some(Request::CancelFork) => {
                self.forks
                    .remove(&first)
                    .and_then(|failed| failed.upgrade())
                    .inspect(|failed| failed.store(true, Release));
            }
            Some(Request::PrepareExec) => self.prepare_exec(tid, pid == self.own_pid, first as i32, second),
            Some(Request::CancelExec) => {
                self.announced_end_ns = None;
                if let Some((attempt, _)) = self.attempts.remove(&tid) {
                    attempt.cancel();
                }
            }
            Some(Request::Exit) => self.before_exit(first as i32, second as i32),
            Some(Request::ChildKilled) => self.session.note_killed(first as u32, second as i32),
            Some(Request::Probe) => return malloc::on_probe(self, first),
            Some(Request::SharedLock) => self.shared_files.note(tid, first),
            Some(Request::Hello) | None => {}
        }
        0
    }

    fn describe_module(&mut self, tid: u32, address: u64) -> Option<u64> {
        let loaded = Loaded::at(&self.session, tid, address)?;
        self.segment.write(PAYLOAD, &loaded.payload());
        // A library that is loaded again in the same place keeps its number, and so its sites and stacks.
        let same = |known: &Loaded| Arc::ptr_eq(&known.binary, &loaded.binary) && known.bias == loaded.bias;
        let index = self.modules.iter().position(same).unwrap_or_else(|| {
            self.modules.push(loaded);
            self.modules.len() - 1
        });
        Some(index as u64 + 1)
    }

    fn prepare_fork(&mut self, tid: u32) -> Option<u64> {
        let missed = |error| self.session.missed(format!("a forked child was not recorded: {error}"));
        let segment = inject::new_segment(self.segment_bytes, tid).map_err(missed).ok()?;
        let (id, bytes) = (segment.id() as u64, self.segment_bytes);
        let (command, modules) = (self.identity.command.clone(), self.modules.clone());
        let (ready, listening) = mpsc::channel();
        self.session.spawn(move |session| {
            let watcher = Self { modules, ..Self::new(session, segment, bytes, command) };
            let _ = ready.send(Arc::downgrade(&watcher.fork_failed));
            watcher.run();
        });
        self.forks.retain(|_, failed| failed.strong_count() > 0);
        self.forks.insert(id, listening.recv().ok()?);
        Some(id)
    }

    fn prepare_exec(&mut self, tid: u32, own: bool, directory: i32, path: u64) {
        self.attempts.retain(|_, (attempt, _)| !attempt.is_over());
        self.announced_end_ns = own.then(|| self.session.now_ns()).or(self.announced_end_ns);
        let file = procfs::path_at(tid, directory, path);
        let name = || {
            file.as_ref()
                .and_then(|file| file.canonicalize().ok())
                .map_or("a program".into(), |file| file.display().to_string())
        };
        if file.as_deref().is_some_and(command::gains_privileges) {
            return follow::runs_natively(&self.session, &name(), follow::PRIVILEGED);
        }
        match Attempt::of_descendant(&self.session, tid, &self.segment) {
            Ok(attempt) => drop(self.attempts.insert(tid, (attempt, own))),
            Err(error) => {
                follow::runs_natively(&self.session, &name(), &format!("memops cannot attach to it ({error})"))
            }
        }
    }
}
