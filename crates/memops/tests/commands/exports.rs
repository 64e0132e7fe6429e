//! Each export, read by its real consumer.

use crate::common::process::succeed;
use crate::common::requirement::available;
use crate::{Sandbox, assert_has, shop};
use serde_json::Value;

/// Runs the viewer's own script on a file, against the least of a page that it needs, and prints what it shows.
const RUN_DH_VIEW: &str = r#"
const [viewer, data] = process.argv.slice(1).map(path => require("fs").readFileSync(path, "utf8"));
const shown = [];
const element = () => ({
  childNodes: [], selectedIndex: 0, classList: { add() {}, remove() {}, toggle() {}, contains: () => false },
  appendChild(child) { this.childNodes.push(child); child.parentNode = this; return child; },
  replaceChild() {}, cloneNode: element, set textContent(text) { shown.push(text); },
});
const createTextNode = text => { shown.push(text); return {}; };
const document = { body: element(), createElement: element, createTextNode, location: { search: "" } };
const script = viewer + "; onLoad(); gFilename = 'x'; gData = JSON.parse(data); buildTree(); displayTree(0, 0, 0);";
require("vm").runInNewContext(script, { document, data, performance, URLSearchParams });
console.log(shown.join(""));
"#;

#[test]
fn dhats_viewer_shows_the_totals_of_the_report() {
    if !available(&["node", "valgrind"]) {
        return;
    }
    let mut profile = shop::profile();
    // The viewer refuses a stack that stands twice, as it does here with two types.
    let sites = &mut shop::first_heap(&mut profile).sites;
    sites.push(memops_profile::HeapSite { ty: sites[0].ty, ..sites[1].clone() });
    let sandbox = Sandbox::with(&profile);
    assert_has(&sandbox.memops(&["export", "dhat", "-o", "dhat.json"]).stderr, &["capped at 65,535"]);
    let viewer = "/usr/libexec/valgrind/dh_view.js";
    let shown = succeed(sandbox.command("node").args(["-e", RUN_DH_VIEW, viewer, "dhat.json"])).unwrap();
    assert_has(
        &shown,
        &["Total: 2,720,000 bytes", "in 41,000 blocks", "At t-gmax: 160,000 bytes", "load_orders (shop.c:12)", "∞"],
    );
}

#[test]
fn pprof_shows_the_totals_of_the_report() {
    if !available(&["go"]) {
        return;
    }
    let sandbox = Sandbox::with(&shop::profile());
    let top = |weight| {
        sandbox.text(&["export", "pprof", "--weight", weight, "-o", "out.pb.gz"]);
        succeed(sandbox.command("go").args(["tool", "pprof", "-top", "-lines", "-unit=B", "out.pb.gz"])).unwrap()
    };
    assert_has(&top("bytes"), &["Type: alloc_space", "of 1440000B total", "160000B 11.11% load_orders /src/shop.c:12"]);
    assert_has(&top("leaked"), &["of 1920B total"]);
    assert_has(&top("l1_misses"), &["Type: l1_misses", "of 151005"]);
}

#[test]
fn folded_stacks_start_at_the_root() {
    let sandbox = Sandbox::with(&shop::profile());
    let folded = |weight| sandbox.text(&["export", "folded", "--weight", weight, "-o", "-"]);
    assert_eq!(folded("bytes"), "main;load_orders;xmalloc 160000\nmain;parse;xmalloc 1280000\n");
    assert_eq!(
        folded("l1_misses"),
        "fill;[order::id] 1000\nlabel;[order::ship_to.street] 5\ntotal;[order::price] 150000\n"
    );
}

#[test]
fn the_trace_has_the_heaps_timeline() {
    let trace = Sandbox::with(&shop::profile()).text(&["export", "perfetto", "-o", "-"]);
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let live = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "live heap");
    let points: Vec<_> =
        live.map(|event| (event["ts"].as_f64().unwrap(), event["args"]["bytes"].as_u64().unwrap())).collect();
    assert_eq!(points, [(0.0, 0), (900.0, 160_000), (2000.0, 2400)]);
}
