//! The file: what is written is read back, and damage is never silent.

use memops_profile::file::{self, ReadError};
use memops_profile::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde::Serialize;

/// Two processes, written by the first memops. It must open for as long as the format's version 1 is read.
const VERSION_1: &[u8] = include_bytes!("fixtures/version-1.data");
/// The same holds for this `exact` recording of the demo, which leaves out all that a file may.
const VERSION_1_DEMO: &[u8] = include_bytes!("fixtures/version-1-demo.data");
const HEADER_BYTES: usize = 16;

fn read(mut bytes: &[u8]) -> Result<Profile, ReadError> {
    file::read(&mut bytes)
}

fn written(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    file::write(profile, &mut bytes).unwrap();
    bytes
}

fn sealed(header: &[u8]) -> Vec<u8> {
    [header, &crc32fast::hash(header).to_le_bytes()].concat()
}

/// A chunk as `docs/file-format.md` describes it.
fn chunk(tag: &[u8; 4], content: &[u8]) -> Vec<u8> {
    let stored = zstd::encode_all(content, 1).unwrap();
    let words = [stored.len() as u32, content.len() as u32, crc32fast::hash(&stored)].map(u32::to_le_bytes);
    [sealed(&[tag, words.as_flattened()].concat()), stored].concat()
}

fn packed(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).unwrap()
}

fn file_of(chunks: &[Vec<u8>]) -> Vec<u8> {
    [&VERSION_1[..HEADER_BYTES], &chunks.concat()].concat()
}

/// Damage gives an error, or whole processes of the original and a warning.
fn assert_not_silent(damaged: &[u8], original: &Profile) -> bool {
    let Ok(profile) = read(damaged) else { return false };
    assert!(!profile.run.complete && profile.run.warnings[0].contains("damaged"));
    assert!(
        !profile.processes.is_empty() && profile.processes.iter().all(|process| original.processes.contains(process))
    );
    assert_eq!(
        (&profile.types, &profile.frames, &profile.stacks),
        (&original.types, &original.frames, &original.stacks)
    );
    true
}

#[test]
fn version_1_still_opens_and_survives_a_round_trip() {
    let profile = read(VERSION_1).unwrap();
    assert!(profile.run.complete);
    let access = &profile.processes[1].accesses[0];
    let Subject::Members { ty, paths } = &access.subject else { panic!("{access:?}") };
    assert_eq!((profile.place(*ty, &paths[0]).as_str(), access.counts.reads), ("order::price", 200_000));
    assert_eq!(profile.processes[0].heap.as_ref().unwrap().sites[0].stats.peak_bytes, 160_000);
    assert_eq!(read(&written(&profile)).unwrap(), profile);
}

#[test]
fn a_whole_recording_of_version_1_loses_no_part() {
    let profile = read(VERSION_1_DEMO).unwrap();
    let [process] = &profile.processes[..] else { panic!("{} processes", profile.processes.len()) };
    let reads_of = |place| {
        let is_there = |access: &&Access| match &access.subject {
            Subject::Members { ty, paths } => paths.iter().any(|path| profile.place(*ty, path) == place),
            _ => false,
        };
        process.accesses.iter().filter(is_there).map(|access| access.counts.reads).sum::<u64>()
    };
    assert_eq!((process.accesses.len(), reads_of("stats::sent"), reads_of("flow::next")), (2299, 2_000_001, 983_040));
    let usages = process.heap.iter().flat_map(|heap| &heap.sites).flat_map(|site| &site.usage);
    let runs = usages.flat_map(|usage| usage.histogram.iter().flatten());
    assert_eq!(runs.map(|run| run.length * run.reads).sum::<u64>(), 38_054);
    assert_eq!(process.leaks.as_ref().unwrap().groups.iter().map(|group| group.bytes).sum::<u64>(), 1_204_640);
    assert_eq!(process.advice.as_ref().unwrap().windows[3].accesses().len(), 5461);
    assert!(process.locks.is_some() && process.malloc.is_some() && process.sharing.is_some());
    assert_eq!(read(&written(&profile)).unwrap(), profile);
}

#[test]
fn every_cut_and_every_damaged_byte_is_noticed() {
    let original = read(VERSION_1).unwrap();
    let partial_cuts =
        (0..VERSION_1.len()).filter(|&length| assert_not_silent(&VERSION_1[..length], &original)).count();
    let flip = |at: usize| {
        let mut bytes = VERSION_1.to_vec();
        bytes[at] ^= 1 << (at % 8);
        assert_not_silent(&bytes, &original)
    };
    assert!(partial_cuts > 100 && (0..VERSION_1.len()).filter(|&at| flip(at)).count() > 100, "nothing was salvaged");
}

#[test]
fn a_newer_format_names_both_versions() {
    let message = read(&sealed(b"\x89MEMOPS\n\x07\0\0\0")).unwrap_err().to_string();
    assert!(
        message.contains("version 7") && message.contains(&format!("version {}", file::FORMAT_VERSION)),
        "{message}"
    );
}

#[test]
fn unknown_fields_and_chunks_are_passed_over() {
    #[derive(Serialize)]
    struct Later<'a> {
        novelty: Vec<(u8, &'a str)>,
        #[serde(flatten)]
        process: &'a Process,
    }
    let mut profile = read(VERSION_1).unwrap();
    profile.processes.truncate(1);
    let later = Later { novelty: vec![(1, "new")], process: &profile.processes[0] };
    let chunks = [
        chunk(b"TABL", &packed(&profile)),
        chunk(b"NEW!", b"?"),
        chunk(b"PROC", &packed(&later)),
        chunk(b"END.", &[1]),
    ];
    assert_eq!(read(&file_of(&chunks)).unwrap(), profile);
}

#[test]
fn a_broken_invariant_is_named() {
    let error = |change: fn(&mut Profile)| {
        let mut profile = read(VERSION_1).unwrap();
        profile.processes.truncate(1);
        change(&mut profile);
        read(&written(&profile)).unwrap_err().to_string()
    };
    let messages = [
        (error(|p| p.stacks[0].caller = Some(StackId(0))), "after its caller"),
        (error(|p| p.stacks[0].frame = FrameId(999)), "frame 999"),
        (error(|p| p.types[0].shape = Shape::Array { element: TypeId(0), count: None }), "types that it contains"),
        (error(|p| p.types[0].size = u64::MAX), "larger than any address space"),
        (error(|p| p.processes[0].leaks.as_mut().unwrap().groups[0].ty = Some(TypeId(999))), "type 999"),
        (
            error(|p| p.processes[0].accesses[0].subject = Subject::Members { ty: TypeId(0), paths: [vec![0]].into() }),
            "not have",
        ),
    ];
    for (message, cause) in messages {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn contents_that_claim_too_much_are_refused() {
    let four_billion_types = b"\x81\xa5types\xdd\xff\xff\xff\xff".to_vec();
    let nested = [b"\x81\xa1x".as_slice(), &[0x91; 100_000]].concat();
    for content in [four_billion_types, nested] {
        assert!(matches!(read(&file_of(&[chunk(b"TABL", &content)])), Err(ReadError::Damaged(_))));
    }
}

#[test]
fn noise_behind_valid_checksums_never_panics() {
    let profile = read(VERSION_1).unwrap();
    let contents = [packed(&profile), packed(&profile.processes[0])];
    let config = Config { cases: 2000, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift));
    let changes = prop::collection::vec((0..2usize, any::<Index>(), any::<u8>()), 1..4);
    let outcome = runner.run(&changes, |changes| {
        let mut contents = contents.clone();
        changes.into_iter().for_each(|(which, at, byte)| *at.get_mut(&mut contents[which]) = byte);
        if let Ok(profile) =
            read(&file_of(&[chunk(b"TABL", &contents[0]), chunk(b"PROC", &contents[1]), chunk(b"END.", &[1])]))
        {
            for access in &profile.processes[0].accesses {
                prop_assert!(profile.frames_of(access.code).take(10_000).count() <= profile.stacks.len());
            }
        }
        Ok(())
    });
    outcome.unwrap();
}
