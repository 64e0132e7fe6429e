//! Imports of files that perf itself makes here.

use crate::common::process::succeed;
use crate::common::requirement::available;
use crate::common::{MEMOPS, Sandbox};
use crate::{compile, damaged, import, member, samples_in, warned};
use memops_sample::ImportOptions;
use std::fs;

const PROGRAM: &str = r#"
#include "burn.h"
struct meter { long ticks; volatile long limit; } meter;
__attribute__((noipa)) void tick(struct meter *meter) {
    for (int i = 0; i < 100000; i++) __atomic_fetch_add(&meter->ticks, 1, __ATOMIC_RELAXED), (void)meter->limit;
}
int main(void) { FOR_MILLISECONDS(150) tick(&meter); }
"#;

fn shell(sandbox: &Sandbox, script: &str) -> String {
    succeed(sandbox.command("sh").env("HOME", sandbox.path("")).env("MEMOPS", MEMOPS).args(["-c", script])).unwrap()
}

fn record(sandbox: &Sandbox, flags: &str) {
    shell(sandbox, &format!("perf record -q --no-bpf-event -F 999 -e cpu-clock:u -o perf.data {flags} ./meter"));
}

fn with_program() -> Option<Sandbox> {
    available(&["perf"]).then(Sandbox::new).inspect(|sandbox| _ = compile(sandbox, "meter.c", PROGRAM))
}

#[test]
fn every_form_gives_perfs_total_and_the_stalled_member() {
    let Some(sandbox) = with_program() else { return };
    for flags in ["", "-z --call-graph dwarf,2048", "-o - >perf.data -g -d -W --sample-cpu", "-e page-faults:u -d"] {
        record(&sandbox, flags);
        let summary = import(&sandbox, &["perf.data"]);
        assert_eq!(summary["samples"], shell(&sandbox, "perf script -G -F ip -i perf.data").lines().count(), "{flags}");
        let count = |place| member(&sandbox, place)["samples"].as_u64().unwrap_or(0);
        assert!(count("meter::ticks") > 20 + 2 * count("meter::limit"), "{flags}");
        assert!(!flags.contains("dwarf") || samples_in(&sandbox, "main") > 20);
    }
    let summary = import(&sandbox, &["perf.data", "--event", "page-faults"]);
    assert_eq!(summary["samples"], shell(&sandbox, "perf script -F event -i perf.data").matches("page-faults").count());
}

#[test]
fn a_pipe_is_read_from_standard_input() {
    let Some(sandbox) = with_program() else { return };
    shell(&sandbox, r#"perf record -q --no-bpf-event -F 999 -e cpu-clock:u -z -o - ./meter | "$MEMOPS" import -"#);
    assert!(samples_in(&sandbox, "tick") > 20);
}

#[test]
fn a_deleted_binary_comes_from_perfs_cache() {
    let Some(sandbox) = with_program() else { return };
    record(&sandbox, "");
    fs::remove_file(sandbox.path("meter")).unwrap();
    import(&sandbox, &["perf.data"]);
    assert!(samples_in(&sandbox, "tick") > 20);
    fs::remove_dir_all(sandbox.path(".debug")).unwrap();
    assert!(warned(&import(&sandbox, &["perf.data"]), "missing"));
}

#[test]
fn corrupt_registers_and_stacks_never_panic() {
    let Some(sandbox) = with_program() else { return };
    record(&sandbox, "-F 100 --call-graph dwarf,256");
    let mut readable = 0;
    damaged::corrupt(&fs::read(sandbox.path("perf.data")).unwrap(), 400, |bytes| {
        readable +=
            u32::from(memops_sample::import(&sandbox.write("bad.data", bytes), &ImportOptions::default()).is_ok());
    });
    assert!(readable > 100);
}
