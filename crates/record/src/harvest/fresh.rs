//! The code and the variables that a running process has reached so far.

use super::Reader;
use super::ids::{offset_in_class, operand_of};
use super::reserve::Reserve;
use crate::watcher::Watcher;
use memops_observed::Reached;
use memops_wire::{ClassKind, class_of};
use std::time::{Duration, Instant};

/// What the sink has not heard of by the end of the process delays the recording.
const SHORTEST_PAUSE: Duration = Duration::from_millis(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Fresh {
    next_site: u32,
    next_call: u32,
    next_point: u32,
    reserve: Reserve,
    /// How long the next look can wait. It grows while the process reaches no new code and makes no new counters.
    pause: Duration,
    due: Instant,
}

impl Fresh {
    pub fn new() -> Self {
        Self {
            next_site: 0,
            next_call: 0,
            next_point: 0,
            reserve: Reserve::default(),
            pause: SHORTEST_PAUSE,
            due: Instant::now(),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// Tells the sink of what is new since the last time.
    pub fn announce(&mut self, watcher: &mut Watcher) {
        let relayed = watcher.relay.new_statics();
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        let (reader, mut by_module) = (Reader::of(watcher), vec![Reached::default(); watcher.modules.len()]);
        if self.reserve.keep_up(&reader) {
            self.pause = SHORTEST_PAUSE;
        }
        let locate = |module: u32, address: u64| {
            let index = (module as usize).checked_sub(1)?;
            Some((index, address.wrapping_sub(watcher.modules.get(index)?.bias)))
        };
        for site in reader.records_from(|tables| &tables.sites, self.next_site) {
            (self.next_site, self.pause) = (self.next_site + 1, SHORTEST_PAUSE);
            if let (Some((module, address)), Some(operand)) = (locate(site.module, site.pc), operand_of(&site)) {
                by_module[module].code.push((address, operand));
            }
        }
        for call in reader.records_from(|tables| &tables.calls, self.next_call) {
            self.next_call += 1;
            if let Some((module, address)) = locate(call.module, call.pc) {
                by_module[module].calls.push((address, call.interrupted == 0));
            }
        }
        let points = reader.records_from(|tables| &tables.points, self.next_point).inspect(|_| self.next_point += 1);
        for cell in points.map(|point| point.cell).chain(relayed) {
            if let Some(class) = reader.record(|tables| &tables.classes, class_of(cell))
                && class.kind == ClassKind::Static as u32
                && let Some((module, start)) = locate(class.owner, class.value)
            {
                by_module[module].data.push(start.wrapping_add(offset_in_class(cell)));
            }
        }
        self.due = Instant::now() + self.pause;
        for (loaded, reached) in watcher.modules.iter().zip(by_module) {
            if !(reached.code.is_empty() && reached.calls.is_empty() && reached.data.is_empty()) {
                watcher.session.sink.reached(&loaded.binary.module, reached);
            }
        }
    }
}
