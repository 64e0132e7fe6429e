//! Random instruction sequences must end in the same state natively and under the translator.
//!
//! `MEMOPS_TEST_SEEDS=100..200 cargo test --test translator` tries other seeds.

mod common;
mod random_code;

use std::ops::Range;

use common::process::{run, succeed};
use common::requirement::available;
use common::{MEMOPS, Sandbox};
use random_code::Program;

/// Both layouts have fixed addresses, so that a pointer in a register is the same in every run.
const LOW: &[&str] = &["-no-pie"];
/// Out of reach of a 32-bit displacement, from address zero and from any other mapping.
const HIGH: &[&str] = &["-pie", "-Wl,-Ttext-segment=0x234500000000"];

const RECORDINGS: [&[&str]; 4] =
    [&["--mode", "light"], &["--mode", "exact"], &["--no-log", "--no-cache-model"], &["--no-log"]];

#[test]
fn at_low_addresses() {
    seeds(0..2).for_each(|seed| compare(seed, LOW, &[]));
}

#[test]
fn at_high_addresses() {
    seeds(2..4).for_each(|seed| compare(seed, HIGH, &[]));
}

#[test]
fn under_a_stream_of_signals() {
    seeds(4..5).for_each(|seed| compare(seed, HIGH, &["interrupted"]));
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    common::chosen_seeds().unwrap_or(usual)
}

fn compare(seed: u64, layout: &[&str], arguments: &[&str]) {
    if !available(&["cc"]) {
        return;
    }
    let (sandbox, program) = (Sandbox::new(), Program::generate(seed));
    sandbox.write("sequences.s", program.assembly());
    sandbox.write("driver.c", include_str!("random_code/driver.c"));
    succeed(sandbox.command("cc").args(["-O2", "-g", "-fPIE", "driver.c", "sequences.s", "-o", "random"]).args(layout))
        .unwrap();

    let native = succeed(sandbox.command(sandbox.path("random")).args(arguments)).unwrap();
    assert_eq!(native.lines().count(), program.sequences.len());
    let again = run(sandbox.command(sandbox.path("random")).args(arguments)).unwrap();
    assert_same(&program, &native, &again.stdout, &format!("seed {seed}, a second native run"));

    for flags in RECORDINGS {
        let recorded =
            run(sandbox.command(MEMOPS).arg("record").args(flags).args(["--", "./random"]).args(arguments)).unwrap();
        let context = format!("seed {seed}, {}, status {}\n{}", flags.join(" "), recorded.status, recorded.stderr);
        assert_same(&program, &native, &recorded.stdout, &context);
        assert_eq!(recorded.status, 0, "{context}");
        assert_eq!(sandbox.json(&["report"])["complete"], true, "{context}");
    }
}

/// The driver prints one line for each sequence, and starts each from a fresh state.
fn assert_same(program: &Program, native: &str, other: &str, context: &str) {
    let mut lines = other.lines();
    for (expected, sequence) in native.lines().zip(&program.sequences) {
        let found = lines.next().unwrap_or("nothing");
        assert!(found == expected, "{context}\n{sequence}\nnative: {expected}\nfound:  {found}");
    }
}
