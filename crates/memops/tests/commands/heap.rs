//! `report heap` and `leaks`, and their findings in the summary.

use crate::{Sandbox, assert_has, entry, shop};
use memops_profile::{Identity, Process, Profile};
use serde_json::json;

/// The shop, and a second process like it that lives from `start_ns`.
fn with_second_process(start_ns: u64) -> Profile {
    let mut profile = shop::profile();
    let first = &profile.processes[0];
    let identity = Identity { pid: 101, start_ns, end_ns: start_ns + 1000, ..first.identity.clone() };
    profile.processes.push(Process { identity, ..first.clone() });
    profile
}

#[test]
fn sites_add_up_over_processes_and_peaks_only_while_both_live() {
    for (start_ns, peak) in [(1000, 320_000), (2_000_000, 160_000)] {
        let sandbox = Sandbox::with(&with_second_process(start_ns));
        let view = sandbox.json(&["report", "heap"]);
        let orders = entry(&view["sites"], "type", "order");
        assert_eq!(
            json!([view["totals"]["blocks"], view["totals"]["peak_bytes"], orders["peak_bytes"]]),
            json!([42_000, peak, peak])
        );
        assert_eq!(orders["histogram"][1], json!({"offset": 8, "length": 8, "reads": 400_000, "writes": 2000}));
        assert_eq!(sandbox.json(&["report", "heap", "--process", "101"])["totals"]["blocks"], 21_000);
    }
}

#[test]
fn sites_can_be_sorted_filtered_and_charged_to_callers() {
    let sandbox = Sandbox::with(&shop::profile());
    let callers = |flags: &[&str]| {
        let view = sandbox.json(&[&["report", "heap", "--skip", "x*lloc"], flags].concat());
        Vec::from_iter(view["sites"].as_array().unwrap().iter().map(|site| site["stack"][0]["function"].clone()))
    };
    assert_eq!(callers(&[]), ["parse", "load_orders"]);
    assert_eq!(callers(&["--sort", "peak"]), ["load_orders", "parse"]);
    assert_eq!(callers(&["--filter", "load_"]), ["load_orders"]);
    assert_eq!(callers(&["-C", "order"]), ["load_orders"]);
}

#[test]
fn a_tree_of_callers_splits_a_wrapper() {
    let sandbox = Sandbox::with(&shop::profile());
    let tree = |direction| sandbox.json(&["report", "heap", "--tree", direction])["tree"].clone();
    let node = |node: &serde_json::Value| json!([node["depth"], node["function"], node["total"]]);
    assert_eq!(
        [0, 1, 3].map(|n| node(&tree("callers")[n])),
        [json!([0, "xmalloc", 1_440_000]), json!([1, "parse", 1_280_000]), json!([1, "load_orders", 160_000])]
    );
    assert_eq!(node(&tree("top-down")[0]), json!([0, "main", 1_280_000]));
}

#[test]
fn findings_are_ranked_and_a_healthy_program_has_none() {
    let mut profile = shop::profile();
    let sandbox = Sandbox::with(&profile);
    let findings = &sandbox.json(&["report"])["findings"];
    let kind_and_subject = |n: usize| json!([findings[n]["kind"], findings[n]["subject"]]);
    assert_eq!([0, 1].map(kind_and_subject), [json!(["temporary_allocations", "parse"]), json!(["leak", "order"])]);
    let evidence = "1.6 kB in 10 blocks of order from load_orders() shop.c:12, and 320 B more lost indirectly";
    assert_has(&sandbox.text(&["report", "-i", "./memops.data"]), &[evidence, "memops report leaks -i ./memops.data"]);

    shop::first_heap(&mut profile).sites.pop();
    profile.processes[0].leaks = Some(Default::default());
    let calm = Sandbox::with(&profile).text(&["report"]);
    assert_has(&calm, &["No findings.", "no leaks"]);
    assert!(calm.lines().count() < 15, "{calm}");
}

#[test]
fn reachable_memory_is_no_leak_and_shows_what_holds_it() {
    let sandbox = Sandbox::with(&shop::profile());
    let view = sandbox.json(&["report", "leaks"]);
    assert_eq!(
        ["definite", "indirect", "possible"].map(|kind| entry(&view["leaks"], "kind", kind)["bytes"].clone()),
        [1600, 320, 160]
    );
    assert_eq!(view["reachable_bytes"], 320);
    assert_has(&sandbox.text(&["report", "leaks"]), &["held by g_cache.head -> node::next"]);
}

#[test]
fn no_scan_and_no_allocator_are_not_zero() {
    let mut profile = shop::profile();
    (profile.processes[0].heap, profile.processes[0].leaks) = (None, None);
    let sandbox = Sandbox::with(&profile);
    let (leaks, heap) = (sandbox.json(&["report", "leaks"]), sandbox.json(&["report", "heap"]));
    assert_eq!(json!([leaks["leaks"], leaks["reachable_bytes"], heap["totals"]]), json!([null, null, null]));
    assert_has(&sandbox.text(&["report", "heap"]), &["no allocator was found"]);
}

#[test]
fn suppressions_match_as_leak_sanitizers_do() {
    let sandbox = Sandbox::with(&shop::profile());
    let left_by = |file: &str| {
        sandbox.write("lsan.supp", file);
        sandbox.json(&["report", "leaks", "--suppressions", "lsan.supp"])["leaks"].as_array().unwrap().len()
    };
    let saved_on_windows = "\u{feff}# known\r\n\r\n  Leak: load_orders \r\n";
    for file in ["leak:d_ord", "leak:^load*s$", "leak:shop.c", "leak:/bin/shop$", saved_on_windows] {
        assert_eq!(left_by(file), 0, "{file}");
    }
    for file in ["leak:^orders", "leak:load$", "leak:parse", ""] {
        assert_eq!(left_by(file), 3, "{file}");
    }
    sandbox.write("lsan.supp", "leak:xmalloc\nleak:gone\n");
    let text = sandbox.text(&["report", "leaks", "--suppressions", "lsan.supp"]);
    assert_has(&text, &["leak:xmalloc suppressed 2.1 kB in 13 blocks", "leak:gone matched nothing"]);
    sandbox.write("lsan.supp", "leak:a\nload_orders\n");
    assert_has(
        &sandbox.error(&["report", "leaks", "--suppressions", "lsan.supp"]),
        &["lsan.supp: line 2", "leak:PATTERN"],
    );
}
