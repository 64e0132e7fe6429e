//! The allocator's events against gdb, and the ledger against the kernel.

#[path = "../common/mod.rs"]
mod common;

use common::process::succeed;
use common::requirement::available;
use common::{Sandbox, probed_flags, probed_root};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const CC: &str = "gcc -O2 -g -fno-builtin -pthread";
const PROBED: &str = "env:PROBED_SYSROOT";

/// A C library beside the program stands in for the one with probes.
fn probed_cc() -> String {
    format!("{CC} -Wl,-rpath,$ORIGIN {}", probed_flags().join(" "))
}

fn view(sandbox: &Sandbox, mode: &str, command: &[&str]) -> Value {
    assert_eq!(sandbox.memops(&[&["record", "--mode", mode, "--"], command].concat()).status, 0);
    sandbox.json(&["report", "malloc"])
}

fn events(view: &Value) -> BTreeMap<String, u64> {
    serde_json::from_value(view["events"].clone()).unwrap()
}

/// How often gdb stops at each probe that fires.
fn counted_by_gdb(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let notes = succeed(sandbox.command("readelf").arg("-n").arg(probed_root() + "/lib64/libc.so.6")).unwrap();
    let names: BTreeSet<_> = notes.split_whitespace().filter(|word| word.starts_with("memory_")).collect();
    let mut script = "set breakpoint pending on\n".to_owned();
    for name in &names {
        script += &format!("break -probe-stap libc:{name}\ncommands\nsilent\necho fired {name}\\n\ncontinue\nend\n");
    }
    let script = sandbox.write("script", script + "run\n");
    let output = succeed(sandbox.command("gdb").args(["-batch", "-nx", "--readnever", "-x"]).arg(script).arg("events"));
    let mut counts = BTreeMap::new();
    for name in output.unwrap().lines().filter_map(|line| line.strip_prefix("fired ")) {
        *counts.entry(name.to_owned()).or_default() += 1;
    }
    counts
}

#[test]
fn probes_fire_as_often_as_gdb_stops_at_them() {
    if !available(&[PROBED, "gdb", "readelf"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile(&probed_cc(), "events.c", include_str!("events.c"));
    let expected = counted_by_gdb(&sandbox);
    assert!(expected.len() >= 18, "{expected:?}");
    for mode in ["exact", "light"] {
        assert_eq!(events(&view(&sandbox, mode, &["./events"])), expected, "{mode}");
    }
}

#[test]
fn inferred_events_are_those_that_the_probes_give() {
    if !available(&[PROBED, "objcopy"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile(&probed_cc(), "events.c", include_str!("events.c"));
    let probed = view(&sandbox, "light", &["./events"]);
    let libc = probed_root() + "/lib64/libc.so.6";
    succeed(sandbox.command("objcopy").args(["--strip-all", "-R", ".note.stapsdt", &libc, "libc.so.6"])).unwrap();
    let inferred = view(&sandbox, "light", &["./events"]);
    assert_eq!([&probed["source"], &inferred["source"]], ["probes", "inferred"]);
    let sums = |view: &Value, name: &str| {
        let causes = || view["causes"].as_array().unwrap().iter().filter(|cause| cause["name"] == name);
        ["events", "grown_bytes", "returned_bytes"].map(|key| causes().map(|c| c[key].as_u64().unwrap()).sum::<u64>())
    };
    let names = "sbrk_less heap_new heap_more heap_less heap_free arena_new mallopt mallopt_top_pad mallopt_mxfast \
                 realloc_retry calloc_retry memalign_retry";
    for name in names.split_whitespace().map(|name| format!("memory_{name}")) {
        assert!(sums(&probed, &name)[0] > 0, "{name}");
        assert_eq!(sums(&inferred, &name), sums(&probed, &name), "{name}");
    }
    assert_eq!(inferred["calls"], probed["calls"]);
}

fn check_ledger(compiler: &str, shape: &str) {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(compiler, "shapes.c", include_str!("shapes.c"));
    let native = succeed(sandbox.command(program).args([shape, "trim"])).unwrap();
    let [before, after] = [0, 1].map(|index| native.split_whitespace().nth(index).unwrap().parse::<f64>().unwrap());
    let view = view(&sandbox, "light", &["./shapes", shape]);
    let parts: BTreeMap<String, f64> = serde_json::from_value(view["ledger"].clone()).unwrap();
    let resident: f64 = parts.values().sum();
    println!("{shape}: natively {before} resident and {} trimmed; ledger {resident}, {parts:?}", before - after);
    assert_eq!(view["resident_bytes"].as_f64(), Some(resident));
    assert!((resident / before - 1.0).abs() < 0.05);
    assert!((parts["trimmable"] / (before - after) - 1.0).abs() < 0.10);
    let from_sbrk = if shape == "sparse" { f64::from(4 << 20) } else { 0.0 };
    assert!((0.0..500e3).contains(&(parts["other"] - from_sbrk)));
}

#[test]
fn the_ledger_has_what_the_kernel_counts_and_malloc_trim_returns() {
    for shape in ["mixed", "fast_bins", "sparse", "arenas"] {
        check_ledger(CC, shape);
    }
}

#[test]
fn the_ledger_reads_a_static_glibc() {
    check_ledger(&format!("{CC} -static"), "mixed");
}

#[test]
fn the_ledger_reads_another_version_of_glibc() {
    if available(&[PROBED]) {
        check_ledger(&probed_cc(), "arenas");
    }
}
