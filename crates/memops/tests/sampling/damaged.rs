//! Cut and corrupted perf.data.

use crate::synthetic::{L1_HIT, Program};
use crate::writer::{Form, Sample, Writer};
use memops_profile::Run;
use memops_sample::{Error, ImportOptions};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const SAMPLES: u64 = 40;
const FORMS: [Form; 4] = [Form::File, Form::Pipe, Form::Compressed(81), Form::Compressed(83)];

fn recording(program: &Program) -> Writer {
    let mut writer = program.mapped(Writer::default());
    (0..SAMPLES)
        .for_each(|weight| writer.sample(&Sample { source: L1_HIT, weight, ..program.sample_at("second_load") }));
    writer
}

fn read(program: &Program, bytes: &[u8]) -> Result<Run, Error> {
    memops_sample::import(&program.sandbox.write("perf.data", bytes), &ImportOptions::default())
        .map(|capture| capture.run)
}

fn samples(run: &Run) -> u64 {
    run.sampling.as_ref().unwrap().samples()
}

/// Overwrites a few bytes or words of `intact`, many times over. No result is wrong but a panic or a hang.
pub fn corrupt(intact: &[u8], cases: u32, mut check: impl FnMut(&[u8])) {
    let word = prop_oneof![Just(0), Just(u64::MAX), Just(1 << 63), 0..0x1_0000u64, any::<u64>()];
    let edits = vec((any::<Index>(), word, prop_oneof![Just(1), Just(8usize)]), 1..8);
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    for _ in 0..cases {
        let mut bytes = intact.to_vec();
        for (at, word, size) in edits.new_tree(&mut runner).unwrap().current() {
            let at = at.index(bytes.len() / size) * size;
            bytes[at..at + size].copy_from_slice(&word.to_le_bytes()[..size]);
        }
        check(&bytes);
    }
}

#[test]
fn a_cut_file_gives_every_whole_sample_and_a_warning() {
    let program = Program::new();
    let writer = recording(&program);
    let sample_size = (writer.records.len() - program.mapped(Writer::default()).records.len()) / SAMPLES as usize;
    let bytes = writer.finish(Form::File);
    let first_sample = bytes.len() - 32 - sample_size * SAMPLES as usize;
    for length in (0..bytes.len()).step_by(7) {
        match read(&program, &bytes[..length]) {
            Ok(run) => {
                assert_eq!(samples(&run), SAMPLES.min((length.saturating_sub(first_sample) / sample_size) as u64));
                assert!(!run.complete && run.warnings[0].contains("truncated"), "at {length}");
            }
            Err(error) => assert!(length < 184, "at {length}: {error}"),
        }
    }
}

#[test]
fn a_cut_stream_and_a_file_that_perf_never_closed_keep_their_samples() {
    let program = Program::new();
    let writer = recording(&program);
    for form in FORMS {
        let bytes = writer.finish(form);
        let run = read(&program, &bytes[..bytes.len() * 3 / 4 + 1]).unwrap();
        assert!(!run.complete && (SAMPLES / 4..SAMPLES).contains(&samples(&run)), "{form:?}: {run:?}");
    }
    let mut unclosed = writer.finish(Form::File);
    unclosed.truncate(unclosed.len() - 32);
    unclosed[48..56].fill(0);
    let run = read(&program, &unclosed).unwrap();
    assert_eq!((samples(&run), run.complete), (SAMPLES, false));
}

#[test]
fn corruption_never_panics_or_invents_samples() {
    let program = Program::new();
    let writer = recording(&program);
    for form in FORMS {
        let mut readable = 0;
        corrupt(&writer.finish(form), 400, |bytes| {
            if let Ok(run) = read(&program, bytes) {
                readable += 1;
                assert!(samples(&run) <= 2 * SAMPLES);
            }
        });
        assert!(readable > 100, "{form:?}");
    }
}
