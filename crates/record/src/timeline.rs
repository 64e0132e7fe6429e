//! A process's live heap and resident size over time, in a bounded number of points.

use memops_profile::{Timeline, TimelinePoint};
use std::time::{Duration, Instant};

const MOST_POINTS: usize = 512;
const FIRST_INTERVAL: Duration = Duration::from_millis(10);
/// Reading the resident size holds up the program's mapping calls, so it takes at most this share of the time.
const DUTY: u32 = 100;

pub struct Sampler {
    pub timeline: Timeline,
    interval: Duration,
    due: Instant,
}

impl Sampler {
    pub fn new() -> Self {
        Self { timeline: Timeline::default(), interval: FIRST_INTERVAL, due: Instant::now() + FIRST_INTERVAL }
    }

    pub fn time_left(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// `measuring` is how long it took to get the point.
    pub fn add(&mut self, point: Option<TimelinePoint>, measuring: Duration) {
        let points = &mut self.timeline.points;
        points.extend(point);
        if points.len() >= MOST_POINTS {
            // Keeping the higher of each pair keeps the peaks.
            *points =
                points.chunks(2).filter_map(|pair| pair.iter().max_by_key(|point| point.live_bytes).copied()).collect();
            self.timeline.thinned = true;
            self.interval *= 2;
        }
        self.due = Instant::now() + self.interval.max(measuring * DUTY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_peak_in_few_points() {
        let mut sampler = Sampler::new();
        for time_ns in 0..10_000 {
            let live_bytes = if time_ns == 77 { 9 } else { 1 };
            sampler.add(Some(TimelinePoint { time_ns, live_bytes, resident_bytes: 0 }), Duration::ZERO);
        }
        assert!(sampler.timeline.thinned && sampler.timeline.points.len() < MOST_POINTS);
        assert!(sampler.timeline.points.iter().any(|point| (point.time_ns, point.live_bytes) == (77, 9)));
    }
}
