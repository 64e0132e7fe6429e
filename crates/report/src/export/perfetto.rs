//! A timeline in the Trace Event format, which ui.perfetto.dev opens.

use super::Export;
use memops_analysis::heap::timeline;
use memops_analysis::words;
use memops_profile::{Process, Profile};
use serde_json::{Value, json};

pub fn write(profile: &Profile) -> Export {
    let mut events = Vec::new();
    for process in &profile.processes {
        lifetime(process, &mut events);
        heap_counters(process, &mut events);
    }
    let mut heaps = profile.processes.iter().flat_map(|process| &process.heap);
    let thinned = heaps.any(|heap| heap.timeline.thinned).then(|| "the heap's timeline was thinned".to_owned());
    let trace = json!({ "displayTimeUnit": "ns", "traceEvents": events });
    Export { bytes: trace.to_string().into_bytes(), notes: thinned.into_iter().collect() }
}

/// The format counts in microseconds.
fn micros(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

fn lifetime(process: &Process, events: &mut Vec<Value>) {
    let identity = &process.identity;
    let (pid, name) = (identity.pid, words::program(&identity.command));
    events.push(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
    events.push(json!({
        "ph": "X", "cat": "process", "name": name, "pid": pid, "tid": pid,
        "ts": micros(identity.start_ns), "dur": micros(identity.end_ns.saturating_sub(identity.start_ns)),
        "args": { "command": words::shell(&identity.command), "status": identity.status, "signal": identity.signal },
    }));
}

fn heap_counters(process: &Process, events: &mut Vec<Value>) {
    for point in process.heap.iter().flat_map(|heap| timeline::of(heap).points) {
        for (name, bytes) in [("live heap", point.live_bytes), ("resident", point.resident_bytes)] {
            let (pid, time) = (process.identity.pid, micros(point.time_ns));
            events.push(json!({ "ph": "C", "name": name, "pid": pid, "ts": time, "args": { "bytes": bytes } }));
        }
    }
}
