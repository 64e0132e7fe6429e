//! A timeline in the Trace Event format, which ui.perfetto.dev opens.

use super::Export;
use memops_analysis::heap::timeline;
use memops_analysis::{Query, Stack, locks, malloc, words};
use memops_profile::{Process, Profile};
use serde_json::{Value, json};

pub fn write(profile: &Profile) -> Export {
    let mut events = Vec::new();
    for process in &profile.processes {
        lifetime(process, &mut events);
        heap_counters(process, &mut events);
    }
    let mut heaps = profile.processes.iter().flat_map(|process| &process.heap);
    let mut notes =
        Vec::from_iter(heaps.any(|heap| heap.timeline.thinned).then(|| "the heap's timeline was thinned".into()));
    if let Ok(view) = locks::view(profile, &Query::default()) {
        view.waits.iter().enumerate().for_each(|(number, entry)| wait(number, entry, &mut events));
        let shorter = words::plural(view.waits_left_out, "shorter wait");
        notes.extend((view.waits_left_out > 0).then(|| format!("the recording leaves out {shorter}")));
    }
    if let Ok(view) = malloc::view(profile, &Query::default()) {
        events.extend(view.firings.iter().map(firing));
        notes.extend(view.thinned.then(|| "the recording has only the first allocator events of each kind".into()));
    }
    let trace = json!({ "displayTimeUnit": "ns", "traceEvents": events });
    Export { bytes: trace.to_string().into_bytes(), notes }
}

/// The format counts in microseconds.
fn micros(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

fn lifetime(process: &Process, events: &mut Vec<Value>) {
    let identity = &process.identity;
    let (pid, name) = (identity.pid, words::program(&identity.command));
    events.push(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
    // It has a track of its own: Perfetto drops a wait that starts inside a thread's slice and ends after it.
    for (phase, time_ns) in [("b", identity.start_ns), ("e", identity.end_ns.max(identity.start_ns))] {
        events.push(json!({
            "ph": phase, "cat": "process", "name": name, "pid": pid, "tid": pid, "ts": micros(time_ns),
            "id2": { "local": format!("{:#x}", identity.start_ns) },
            "args": { "command": words::shell(&identity.command), "status": identity.status, "signal": identity.signal },
        }));
    }
}

fn heap_counters(process: &Process, events: &mut Vec<Value>) {
    for point in process.heap.iter().flat_map(|heap| timeline::of(heap).points) {
        for (name, bytes) in [("live heap", point.live_bytes), ("resident", point.resident_bytes)] {
            let (pid, time) = (process.identity.pid, micros(point.time_ns));
            events.push(json!({ "ph": "C", "name": name, "pid": pid, "ts": time, "args": { "bytes": bytes } }));
        }
    }
}

/// The program's own first few frames.
fn callers(stack: Stack) -> String {
    const SHOWN: usize = 4;
    Vec::from_iter(stack.own_frames().iter().take(SHOWN).map(ToString::to_string)).join(" ← ")
}

/// A slice, and an arrow from the call that ended it to the moment when its thread ran again.
fn wait(number: usize, wait: &locks::Wait, events: &mut Vec<Value>) {
    let (pid, end_ns) = (wait.pid, wait.start_ns.saturating_add(wait.wait_ns));
    events.push(json!({
        "ph": "X", "cat": if wait.idle { "idle" } else { "contention" }, "name": wait.lock, "pid": pid, "tid": wait.tid,
        "ts": micros(wait.start_ns), "dur": micros(wait.wait_ns),
        "args": { "op": wait.op, "slept": wait.slept, "result": wait.result, "at": callers(wait.stack) },
    }));
    let Some(waker) = wait.woken_by else { return };
    let wake_ns = end_ns.saturating_sub(wait.runqueue_ns.unwrap_or(0));
    for (name, tid, time_ns, side) in [("wake", waker, wake_ns, "flow_out"), ("woken", wait.tid, end_ns, "flow_in")] {
        events.push(json!({
            "ph": "X", "cat": "wake-up", "name": name, "pid": pid, "tid": tid, "ts": micros(time_ns), "dur": 0,
            "bind_id": format!("{:#x}", number + 1), side: true, "args": { "lock": wait.lock },
        }));
    }
}

fn firing(firing: &malloc::Firing) -> Value {
    json!({
        "ph": "i", "s": "t", "cat": "allocator", "name": firing.name, "pid": firing.pid, "tid": firing.tid,
        "ts": micros(firing.time_ns), "args": { "arguments": firing.text, "at": callers(firing.stack) },
    })
}
