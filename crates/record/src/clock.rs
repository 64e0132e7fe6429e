//! The agent's clock, which counts ticks of the processor, in nanoseconds.

use std::time::Instant;

fn ticks() -> u64 {
    memops_sys::time_stamp() >> memops_wire::TICK_SHIFT
}

/// The start of a recording, by both clocks.
pub struct Origin {
    instant: Instant,
    tick: u64,
}

impl Origin {
    pub fn now() -> Self {
        Self { instant: Instant::now(), tick: ticks() }
    }

    pub fn elapsed_ns(&self) -> u64 {
        self.instant.elapsed().as_nanos() as u64
    }

    pub fn clock(&self) -> Clock {
        let (now, elapsed) = (ticks(), self.elapsed_ns());
        Clock { started: self.tick, now, ns_per_tick: elapsed as f64 / (now - self.tick).max(1) as f64 }
    }
}

/// The agent's clock at one moment, and its rate until then.
#[derive(Clone, Copy)]
pub struct Clock {
    started: u64,
    pub now: u64,
    ns_per_tick: f64,
}

impl Clock {
    pub fn span_ns(&self, ticks: u64) -> u64 {
        (ticks as f64 * self.ns_per_tick) as u64
    }

    /// From the start of the recording.
    pub fn time_ns(&self, tick: u64) -> u64 {
        self.span_ns(tick.saturating_sub(self.started))
    }
}
