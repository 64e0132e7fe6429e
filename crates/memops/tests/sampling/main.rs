//! Sampling and `memops import`, beyond what the cases in `cases/sample` can say.

#[path = "../common/mod.rs"]
mod common;
mod damaged;
mod from_perf;
mod live;
mod synthetic;
mod writer;

use common::Sandbox;
use serde_json::Value;

/// Builds a program that may use `FOR_MILLISECONDS`.
fn compile(sandbox: &Sandbox, name: &str, source: &str) -> std::path::PathBuf {
    sandbox.write("burn.h", include_str!("../cases/sample/burn.h"));
    sandbox.compile("cc -O2 -g -pthread -Wl,--build-id", name, source)
}

/// The entry of a list in a view whose `key` is `name`, or null.
fn entry(list: &Value, key: &str, name: &str) -> Value {
    list.as_array().unwrap().iter().find(|entry| entry[key] == name).cloned().unwrap_or_default()
}

/// The total samples of a function in `memops.data`.
fn samples_in(sandbox: &Sandbox, function: &str) -> u64 {
    entry(&sandbox.json(&["report", "cpu"])["functions"], "function", function)["total"].as_u64().unwrap_or(0)
}

/// The counts of a place in `memops.data`, or null.
fn member(sandbox: &Sandbox, place: &str) -> Value {
    entry(&sandbox.json(&["report", "members"])["members"], "place", place)
}

fn warned(summary: &Value, text: &str) -> bool {
    summary["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(text))
}

/// Imports to `memops.data`, and gives its summary.
fn import(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let mut command = sandbox.command(common::MEMOPS);
    common::process::succeed(command.env("HOME", sandbox.path("")).arg("import").args(arguments)).unwrap();
    sandbox.json(&["report"])
}
