//! Records generated programs whose counts are known, and compares.
//!
//! `MEMOPS_TEST_SEEDS=0..200 cargo test --test generated -- --nocapture` runs more of them and prints the totals.
//! `MEMOPS_TEST_SOURCES=FOLDER` keeps their sources.

#[path = "../common/mod.rs"]
mod common;
mod program;
mod random;
mod structs;

use program::{Expected, Program};
use std::collections::BTreeSet;
use std::ops::Range;

/// Both compilers at -O2, -O0 and -O3.
const DEFAULT_SEEDS: Range<u64> = 0..6;
/// Programs with loops that are hard to follow: wrapped, unrolled, and started beyond a table's first element.
const HARD_SEEDS: [u64; 8] = [61, 65, 135, 405, 426, 565, 807, 989];

#[derive(Default)]
struct Score {
    /// Counts above the truth: accesses that got another member's name.
    wrong: Vec<String>,
    /// Counts below the truth: accesses that stayed unknown, or were credited only to an embedded struct.
    short: Vec<String>,
    members: u64,
}

#[test]
fn every_member_has_its_exact_count() {
    if !common::requirement::available(&["gcc", "clang"]) {
        return;
    }
    let mut score = Score::default();
    let seeds: Vec<_> =
        common::chosen_seeds().map_or_else(|| DEFAULT_SEEDS.chain(HARD_SEEDS).collect(), Vec::from_iter);
    for &seed in &seeds {
        let program = Program::new(seed);
        if let Some(folder) = std::env::var_os("MEMOPS_TEST_SOURCES") {
            std::fs::write(std::path::Path::new(&folder).join(format!("{seed}.c")), &program.source).unwrap();
        }
        let sandbox = common::Sandbox::new();
        sandbox.compile(&program.compiler.join(" "), "program.c", &program.source);
        let (label, found) = (format!("seed {seed} ({})", program.compiler.join(" ")), record(&sandbox, &[]));
        assert!(found == record(&sandbox, &["--no-log"]), "{label}: inline counts differ from the log's");
        score.add(&label, &program.expected, &found);
    }
    let (members, high, low) = (score.members, score.wrong.len(), score.short.len());
    println!("{} programs: {members} members accessed, {high} too high, {low} too low", seeds.len());
    assert!(score.wrong.is_empty(), "{}", score.wrong.join("\n"));
    assert!(score.short.is_empty(), "{}", score.short.join("\n"));
}

impl Score {
    fn add(&mut self, label: &str, expected: &Expected, found: &Expected) {
        for key in expected.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
            let [truth, counted] = [expected, found].map(|counts| counts.get(key).copied().unwrap_or_default());
            let line = format!("{label}: {}::{} has {counted:?} reads and writes, not {truth:?}", key.0, key.1);
            if counted[0] > truth[0] || counted[1] > truth[1] {
                self.wrong.push(line);
            } else if counted != truth {
                self.short.push(line);
            }
            self.members += u64::from(truth != [0, 0]);
        }
    }
}

fn record(sandbox: &common::Sandbox, flags: &[&str]) -> Expected {
    let outcome = sandbox.memops(&[&["record", "-q", "--no-cache-model"], flags, &["--", "./program"]].concat());
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let report = sandbox.json(&["report", "types"]);
    let mut found = Expected::new();
    for ty in report["types"].as_array().unwrap() {
        let name = ty["name"].as_str().unwrap();
        if name.strip_prefix('s').is_none_or(|number| number.parse::<u32>().is_err()) {
            continue;
        }
        for member in ty["members"].as_array().unwrap() {
            let path = member["path"].as_str().unwrap().replace("[]", "");
            let steps: Vec<_> = path.split('.').collect();
            // A member's name starts with that of its struct, which is how an embedded struct gets its share.
            for (depth, step) in steps.iter().enumerate() {
                let owner = step.split('_').next().unwrap();
                let total = found.entry((owner.to_owned(), steps[depth..].join("."))).or_default();
                total[0] += member["reads"].as_u64().unwrap();
                total[1] += member["writes"].as_u64().unwrap();
            }
        }
    }
    found
}
