//! One timeline for all the processes.

use super::sites::life;
use crate::words::total;
use memops_profile::{Heap, Profile, Timeline, TimelinePoint};

const MAX_POINTS: usize = 2000;

/// A process's timeline with a point at its peak, which may lie between the recorded ones.
pub fn of(heap: &Heap) -> Timeline {
    let mut timeline = heap.timeline.clone();
    let live_bytes = total(heap.sites.iter().map(|site| site.stats.peak_bytes));
    let after = timeline.points.partition_point(|point| point.time_ns < heap.peak_ns);
    if let Some(&near) = timeline.points.get(after).or(timeline.points.last())
        && timeline.points.iter().all(|point| point.live_bytes < live_bytes)
    {
        timeline.points.insert(after, TimelinePoint { time_ns: heap.peak_ns, live_bytes, ..near });
    }
    timeline
}

pub fn combined(profile: &Profile) -> Timeline {
    let timelines: Vec<_> = profile.processes.iter().filter_map(|p| Some((of(p.heap.as_ref()?), life(p).1))).collect();
    if let [(only, _)] = &timelines[..] { only.clone() } else { sum(&timelines) }
}

/// Each timeline holds a point until its next one, and its last point until the end that is given with it.
pub fn sum(timelines: &[(Timeline, u64)]) -> Timeline {
    let mut changes = Vec::new();
    for (timeline, end_ns) in timelines {
        let last_ns = timeline.points.last().map_or(0, |point| point.time_ns);
        let end = TimelinePoint { time_ns: last_ns.saturating_add(1).max(*end_ns), live_bytes: 0, resident_bytes: 0 };
        let mut before = (0, 0);
        for point in timeline.points.iter().chain((end.time_ns < u64::MAX).then_some(&end)) {
            let now = (i128::from(point.live_bytes), i128::from(point.resident_bytes));
            changes.push((point.time_ns, now.0 - before.0, now.1 - before.1));
            before = now;
        }
    }
    changes.sort_by_key(|change| change.0);
    let bytes = |sum: i128| u64::try_from(sum.max(0)).unwrap_or(u64::MAX);
    let points = changes.into_iter().scan((0, 0), |sum, (time_ns, live, resident)| {
        *sum = (sum.0 + live, sum.1 + resident);
        Some(TimelinePoint { time_ns, live_bytes: bytes(sum.0), resident_bytes: bytes(sum.1) })
    });
    thin(Timeline { points: points.collect(), thinned: timelines.iter().any(|(timeline, _)| timeline.thinned) })
}

/// Keeps the highest of each run of neighbours, so that the peak stays.
fn thin(timeline: Timeline) -> Timeline {
    if timeline.points.len() <= MAX_POINTS {
        return timeline;
    }
    let runs = timeline.points.chunks(timeline.points.len().div_ceil(MAX_POINTS));
    let points = runs.filter_map(|run| run.iter().max_by_key(|point| point.live_bytes)).copied().collect();
    Timeline { points, thinned: true }
}
