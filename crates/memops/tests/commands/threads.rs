//! Locks, shared lines and the allocator's events, in the views and exports that are not their own.

use crate::common::process::succeed;
use crate::common::requirement::available;
use crate::{Sandbox, assert_has, entry, shop};
use memops_profile::locks::{self, Lock, Locks, StackTime, Usage, Wait};
use memops_profile::malloc::{Firing, Malloc};
use memops_profile::sharing::{self, Between, Group, Part, Sharing};
use memops_profile::{Profile, StackId, TypeId};
use serde_json::{Value, json};

/// The shop with a second thread, which waits this long for a lock and falsely shares three orders.
pub fn threaded(wait_ns: u64) -> Profile {
    let mut profile = shop::profile();
    let (total, fill) = (Some(StackId(0)), Some(StackId(1)));
    let lock = |name: &str, kind, ns| {
        let mut usage = Usage::new(kind);
        usage.wait.add_group(1, ns, ns);
        (usage.futex_waits, usage.hold) = (1, Some(usage.wait.clone()));
        usage.waiters = vec![StackTime { stack: total, events: 1, ns }];
        usage.holders = vec![StackTime { stack: fill, events: 1, ns: ns / 2 }];
        Lock { name: name.into(), usage }
    };
    let (op, woken_by, runqueue_ns) = ("WAIT".into(), Some(100), Some(2000));
    let wait = Wait {
        lock: 0,
        tid: 101,
        op,
        start_ns: 5000,
        wait_ns,
        slept: true,
        result: Some(0),
        woken_by,
        runqueue_ns,
        stack: total,
    };
    let order = TypeId(profile.types.iter().position(|ty| ty.name == "order").unwrap() as u32);
    let part = |field: u32| Part {
        place: profile.place(order, &[field]),
        member: Some((order, vec![field])),
        block: None,
        writers: Some(field),
    };
    let group = Group {
        kind: sharing::Kind::False,
        between: Between::Members,
        parts: vec![part(0), part(1)],
        lines: 3,
        threads: 2,
        contended: 3000,
        transfers: 0,
        uses: Vec::new(),
    };
    let firing =
        Firing { name: "memory_arena_new".into(), time_ns: 4000, tid: 101, arguments: Vec::new(), stack: fill };
    let process = &mut profile.processes[0];
    let locks = vec![lock("book::mutex", locks::Kind::Mutex, wait_ns), lock("ready", locks::Kind::Condvar, 777_000)];
    process.locks = Some(Locks { locks, waits: vec![wait], ..Locks::default() });
    process.sharing = Some(Sharing { line_bytes: 64, threads: 2, groups: vec![group], ..Sharing::default() });
    process.malloc = Some(Malloc { firings: vec![firing], ..Malloc::default() });
    profile
}

#[test]
fn budgets_count_contention_and_no_idle_wait() {
    let sandbox = Sandbox::with(&threaded(900_000));
    for (kept, broken) in [
        ("lock_wait<=900us", "lock_wait<=899us"),
        ("lock_wait(book)<=900us", "lock_wait(book)<=899us"),
        ("false_sharing_lines<=3", "false_sharing_lines<=2"),
        ("false_sharing_lines(address)<=0", "false_sharing_lines(order)<=2"),
    ] {
        assert_eq!([kept, broken].map(|rule| sandbox.memops(&["check", rule]).status), [0, 1], "{kept}");
    }
    assert_has(&sandbox.error(&["check", "lock_wait(bok)<=1s"]), &["no lock lies in"]);
    for rule in ["lock_wait<=1s", "false_sharing_lines<=9"] {
        assert_has(&Sandbox::with(&shop::profile()).error(&["check", rule]), &["has nothing on"]);
    }
}

#[test]
fn a_diff_goes_by_lock() {
    let sandbox = Sandbox::with(&threaded(300_000));
    sandbox.save("old.data", &threaded(900_000));
    assert_has(
        &sandbox.text(&["diff", "old.data", "memops.data"]),
        &["Locks", "book::mutex wait_ns 900.0 µs 300.0 µs -66.7%"],
    );
}

#[test]
fn a_layout_marks_the_members_at_fault() {
    let sandbox = Sandbox::with(&threaded(1));
    let members = &sandbox.json(&["report", "-C", "order"])["types"][0]["members"];
    let marks = ["id", "price", "ship_to.zip"].map(|path| entry(members, "path", path)["sharing"].clone());
    assert_eq!(json!(marks), json!(["false", "false", null]));
    assert_eq!(sandbox.text_in(&[("COLUMNS", "80")], &["report", "-C", "order"]).matches("false sharing").count(), 2);
}

#[test]
fn pprof_shows_the_contention_of_the_report() {
    let sandbox = Sandbox::with(&threaded(900_000));
    let holders = sandbox.text(&["export", "folded", "--weight", "lock_holder", "-o", "-"]);
    assert_eq!(holders, "[no stack];[book::mutex] 450000\nfill;[book::mutex] 450000\n");
    if available(&["go"]) {
        sandbox.text(&["export", "pprof", "--weight", "lock_wait", "-o", "out.pb.gz"]);
        let top = succeed(sandbox.command("go").args(["tool", "pprof", "-top", "-unit=us", "out.pb.gz"])).unwrap();
        assert_has(&top, &["Type: delay", "of 900us total", "100% total"]);
    }
}

#[test]
fn the_trace_has_waits_wake_ups_and_allocator_events() {
    let trace = Sandbox::with(&threaded(900_000)).text(&["export", "perfetto", "-o", "-"]);
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let [wait, wake, woken, arena] =
        ["book::mutex", "wake", "woken", "memory_arena_new"].map(|name| entry(&trace["traceEvents"], "name", name));
    let places = [wait, wake, woken, arena].map(|event| json!([event["tid"], event["ts"], event["dur"]]));
    assert_eq!(json!(places), json!([[101, 5.0, 900.0], [100, 903.0, 0], [101, 905.0, 0], [101, 4.0, null]]));
    assert_eq!(json!([wake["flow_out"], woken["flow_in"], wake["bind_id"]]), json!([true, true, woken["bind_id"]]));
}

#[test]
fn a_threads_track_has_no_slice_that_an_open_wait_could_outlast() {
    let trace = Sandbox::with(&threaded(u64::from(u32::MAX))).text(&["export", "perfetto", "-o", "-"]);
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let program = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "process");
    assert_eq!(json!(Vec::from_iter(program.map(|event| &event["ph"]))), json!(["b", "e"]));
}

#[test]
fn the_dynamic_linkers_quiet_locks_are_shown_only_on_request() {
    let mut profile = threaded(900_000);
    let frame = profile.stacks[2].frame.index();
    profile.frames[frame].module = Some("/lib64/ld-linux-x86-64.so.2".into());
    let mut usage = Usage::new(locks::Kind::Mutex);
    usage.holds = vec![StackTime { stack: Some(StackId(2)), events: 1, ns: 1 }];
    profile.processes[0].locks.as_mut().unwrap().locks.push(Lock { name: "load_lock".into(), usage });
    let sandbox = Sandbox::with(&profile);
    let narrow = sandbox.text_in(&[("COLUMNS", "80")], &["report", "locks"]);
    assert!(!narrow.contains("load_lock") && narrow.contains("held  behind"), "{narrow}");
    assert_has(&sandbox.text(&["report", "locks", "-E"]), &["load_lock"]);
}
