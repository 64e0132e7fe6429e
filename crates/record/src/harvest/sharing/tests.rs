//! Schedules that a real run cannot be made to follow.

use super::party::{Object, Sample};
use super::rivalry::judge;
use super::side::Rules;
use memops_profile::sharing::Kind::{self, False, True};
use memops_wire::{LineUse, ThreadRecord};
use std::ops::Range;

fn read(thread: u32, word: u64, ticks: Range<u64>) -> Sample {
    let (address, first, last) = (0x1000 + 8 * word, ticks.start, ticks.end);
    let record = LineUse { address, first, last, accesses: 100_000, transfers: 2, thread, ..LineUse::default() };
    Sample { record, object: Object::Static, bytes: 0xff << (8 * word), writes: false, is_atomic: false }
}

fn write(thread: u32, word: u64, ticks: Range<u64>) -> Sample {
    Sample { writes: true, ..read(thread, word, ticks) }
}

fn with(mut sample: Sample, change: impl Fn(&mut LineUse)) -> Sample {
    change(&mut sample.record);
    sample
}

fn in_block(sample: Sample, words: Range<u64>, life: u32) -> Sample {
    Sample { object: Object::Block { start: 0x1000 + 8 * words.start, end: 0x1000 + 8 * words.end, life }, ..sample }
}

/// The first thread creates all the others at tick 10.
fn verdicts(samples: &[Sample]) -> Vec<(Kind, Vec<usize>)> {
    let threads = vec![ThreadRecord { created: 10, ..ThreadRecord::default() }; 501];
    let mut verdicts = judge(samples, &Rules::new(&threads, 1000, true), &mut Default::default());
    verdicts.iter_mut().for_each(|verdict| verdict.at_fault.sort_unstable());
    verdicts.into_iter().map(|verdict| (verdict.kind, verdict.at_fault)).collect()
}

#[test]
fn separate_bytes_are_falsely_shared_whatever_the_schedule() {
    assert_eq!(verdicts(&[write(1, 0, 20..30), read(2, 1, 40..50)]), [(False, vec![0, 1])]);
    assert_eq!(verdicts(&[read(1, 0, 20..30), read(2, 1, 20..30)]), []);
}

#[test]
fn creation_and_waking_order_threads() {
    assert_eq!(verdicts(&[write(0, 0, 1..9), write(1, 1, 20..30)]), []);
    assert_eq!(verdicts(&[write(1, 0, 20..30), with(write(2, 1, 40..50), |record| record.ready = 35)]), []);
}

#[test]
fn only_concurrent_accesses_count_towards_the_threshold() {
    let rare = with(write(0, 0, 20..30), |record| record.accesses = 300);
    assert_eq!(verdicts(&[write(0, 0, 1..9), rare, write(1, 1, 20..30)]), []);
}

#[test]
fn the_same_bytes_are_truly_shared_unless_they_are_handed_over() {
    assert_eq!(verdicts(&[write(1, 0, 20..45), read(2, 0, 40..50)]), [(True, vec![0, 1])]);
    assert_eq!(verdicts(&[write(1, 0, 20..30), read(2, 0, 40..50), write(2, 1, 40..50)]), []);
    assert_eq!(verdicts(&[write(1, 0, 20..30), read(1, 0, 20..50), read(2, 0, 40..50), read(2, 1, 40..50)]), []);
    let atomic = |sample| Sample { is_atomic: true, ..sample };
    assert_eq!(verdicts(&[atomic(write(1, 0, 20..30)), atomic(write(2, 0, 40..50))]), [(True, vec![0, 1])]);
}

#[test]
fn data_beside_a_lock_is_at_fault_only_for_a_thread_that_does_not_take_it() {
    let holders = || [write(1, 0, 20..50), read(1, 5, 20..50), write(2, 0, 20..50), read(2, 5, 20..50)];
    assert_eq!(verdicts(&holders()), [(True, vec![0, 2])]);
    let all: Vec<_> = holders().into_iter().chain([read(3, 6, 20..50)]).collect();
    assert_eq!(verdicts(&all), [(False, vec![0, 2, 4]), (True, vec![0, 2])]);
}

#[test]
fn bytes_that_pass_back_and_forth_only_when_they_are_cold_are_not_shared() {
    let cold = |thread| with(write(thread, 0, 20..50), |record| record.transfers = 0);
    assert_eq!(verdicts(&[cold(1), cold(2)]), []);
}

#[test]
fn sparse_samples_of_two_sweeps_are_not_separate_bytes() {
    let light = |thread, word| with(write(thread, word, 20..50), |record| record.accesses = 250);
    let interlaced: Vec<_> = (0..8).map(|word| light(1 + word as u32 % 2, word)).collect();
    assert_eq!(verdicts(&interlaced), []);
    let halves: Vec<_> = (0..8).map(|word| light(1 + word as u32 / 4, word)).collect();
    assert_eq!(verdicts(&halves), [(False, (0..8).collect())]);
}

#[test]
fn reused_addresses_are_not_shared() {
    let first = || in_block(write(1, 0, 20..30), 0..2, 1);
    assert_eq!(verdicts(&[first(), in_block(write(2, 1, 40..50), 0..2, 2)]), []);
    let later = || in_block(write(2, 4, 40..50), 4..6, 1);
    assert_eq!(verdicts(&[first(), later()]), []);
    assert_eq!(verdicts(&[first(), with(later(), |record| record.occupied = 1)]), [(False, vec![0, 1])]);
}

#[test]
fn every_one_of_many_threads_is_found() {
    let samples: Vec<_> = (1..=500).map(|n| write(n as u32, n % 8, 20 * n..20 * n + 10)).collect();
    assert_eq!(verdicts(&samples), [(False, (0..500).collect())]);
}
