//! `diff`, `check` and `merge`.

use crate::{Sandbox, assert_has, entry, shop};
use memops_profile::{Mode, Profile};
use serde_json::json;

/// Another build: every address and line has moved, a miss and the leak are fixed, and the peak is 10% higher.
fn rebuilt() -> Profile {
    let mut profile = shop::profile();
    for frame in &mut profile.frames {
        frame.address += 0x1000;
        frame.line = frame.line.map(|line| line + 5);
        frame.function = frame.function.take().map(|name| name.replace("parse", "parse.constprop.0").into());
    }
    profile.processes[0].accesses[0].counts.l1_misses = 50_000;
    profile.processes[0].leaks = Some(Default::default());
    shop::first_heap(&mut profile).sites[0].stats.peak_bytes = 176_000;
    profile
}

fn both() -> Sandbox {
    let sandbox = Sandbox::with(&rebuilt());
    sandbox.save("old.data", &shop::profile());
    sandbox
}

#[test]
fn a_diff_matches_by_name_and_lists_only_changes() {
    let sandbox = both();
    let diff = sandbox.json(&["diff", "old.data", "memops.data"]);
    let only = |list: &str| match diff[list].as_array().unwrap().as_slice() {
        [only] => only["name"].clone(),
        other => panic!("{other:?}"),
    };
    assert_eq!(["members", "sites", "leaks"].map(only), ["order::price", "load_orders", "load_orders"]);
    let misses = entry(&diff["members"][0]["changes"], "metric", "l1_misses");
    assert_eq!(json!([misses["old"], misses["new"]]), json!([150_000, 50_000]));
    let text = sandbox.text(&["diff", "old.data", "memops.data"]);
    assert_has(&text, &["gone Leak:", "peak_bytes 160.0 kB 176.0 kB +10.0% worse", "150.0K 50.0K -66.7% better"]);
    assert_has(&sandbox.text(&["diff", "old.data", "old.data"]), &["No differences."]);
}

#[test]
fn a_budget_breaks_one_past_its_limit() {
    let sandbox = both();
    let status = |rule| sandbox.memops(&["check", "--baseline", "old.data", "leaked_bytes<=0", rule]).status;
    let pairs = [
        ("peak_bytes<=176kB", "peak_bytes<=175999"),
        ("peak_bytes <= +10%", "peak_bytes<=+9.99%"),
        ("peak_bytes<=+16kB", "peak_bytes<=+15999"),
        ("allocations<=21k", "allocations<=20999"),
        ("allocations(order)<=1000", "allocations(order)<=999"),
        ("l1_misses(address)<=5", "l1_misses(address)<=4"),
        ("l1_misses<=-66%", "l1_misses<=-67%"),
    ];
    for (kept, broken) in pairs {
        assert_eq!((status(kept), status(broken)), (0, 1), "{kept}");
    }
    assert_eq!(sandbox.memops(&["check", "-i", "old.data", "leaked_bytes<=1919"]).status, 1);
}

#[test]
fn a_rule_that_cannot_be_judged_is_an_error() {
    let error = |change: fn(&mut Profile), rule| {
        let mut profile = shop::profile();
        change(&mut profile);
        Sandbox::with(&profile).error(&["check", rule])
    };
    assert_has(&error(|p| p.run.cache = None, "l1_misses<=1G"), &["no cache was modelled"]);
    assert_has(&error(|p| p.run.mode = Mode::Light, "l1_misses<=1G"), &["--mode exact"]);
    assert_has(&error(|p| p.processes[0].leaks = None, "leaked_bytes<=1G"), &["no leak scan"]);
    assert_has(&error(|p| p.processes[0].heap = None, "peak_bytes<=1G"), &["no allocator"]);
    assert_has(&error(|p| p.run.complete = false, "peak_bytes<=1G"), &["--allow-incomplete"]);
    assert_has(&error(|_| (), "peak_bytes<=+5%"), &["--baseline"]);
    assert_has(&error(|_| (), "l1_misses(ordr)<=5"), &["similar: order"]);
    assert_has(&error(|_| (), "peak<=5"), &["names no metric", "peak_bytes"]);
    assert_has(&error(|_| (), "peak_bytes<=lots"), &["no valid limit"]);
}

#[test]
fn merging_adds_up_by_name_and_does_not_grow() {
    let sandbox = both();
    sandbox.text(&["merge", "old.data", "memops.data", "-o", "two.data"]);
    let many = [&["merge", "-o", "many.data"], &["two.data"; 50][..]].concat();
    sandbox.text(&many);
    let view = |name| sandbox.json(&["report", name, "-i", "many.data"]);
    let (types, heap) = (view("types"), view("heap"));
    let price = entry(&entry(&types["types"], "name", "order")["members"], "path", "price");
    assert_eq!(json!([price["reads"], price["l1_misses"]]), json!([100 * 200_000, 50 * 200_000]));
    assert_eq!(json!([heap["totals"]["blocks"], heap["totals"]["peak_bytes"]]), json!([100 * 21_000, 50 * 336_000]));
    assert_eq!(entry(&view("leaks")["leaks"], "kind", "definite")["blocks"], 500);
    assert_eq!(view("summary")["processes"].as_array().unwrap().len(), 100);
    let entries = |name| memops_profile::file::open(&sandbox.path(name)).unwrap().processes[0].accesses.len();
    assert_eq!(entries("many.data"), entries("two.data"));
}

#[test]
fn a_failed_merge_names_the_file_and_writes_nothing() {
    let mut light = shop::profile();
    light.run.mode = Mode::Light;
    let sandbox = both();
    sandbox.save("light.data", &light);
    assert_has(&sandbox.error(&["merge", "old.data", "light.data", "-o", "sum.data"]), &["light.data", "one mode"]);
    assert!(!sandbox.path("sum.data").exists());
}

#[test]
fn a_merged_summary_offers_no_process_to_pick() {
    let sandbox = Sandbox::with(&shop::profile());
    sandbox.text(&["merge", "memops.data", "memops.data", "-o", "sum.data"]);
    let summary = sandbox.text(&["report", "-i", "sum.data"]);
    assert!(summary.contains("merged into one sum") && !summary.contains("--process"), "{summary}");
}
