//! Where a recording goes.

use memops_profile::{Identity, Output, Process, Profile, file};
use std::fs;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::path::Path;

fn profile(pid: u32) -> Profile {
    let process = Process { identity: Identity { pid, ..Identity::default() }, ..Process::default() };
    Profile { processes: vec![process], ..Profile::default() }
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn nothing_shows_until_the_commit_and_the_last_recording_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("é run.data");
    let output = Output::create(&path).unwrap();
    assert_eq!(names_in(folder.path()), [""; 0]);
    output.commit(&profile(1)).unwrap();
    for pid in [2, 3] {
        Output::create(&path).unwrap().commit(&profile(pid)).unwrap();
    }
    assert_eq!(names_in(folder.path()), ["é run.data", "é run.data.old"]);
    assert_eq!(
        [&path, &path.with_extension("data.old")].map(|path| file::open(path).unwrap()),
        [profile(3), profile(2)]
    );
}

#[test]
fn a_path_that_cannot_be_written_is_found_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    for name in ["missing/out", "file/out", ".", "missing/", "%z", "%q{HOME"] {
        assert!(Output::create(&folder.path().join(name)).is_err(), "{name}");
    }
}

#[test]
fn a_link_stays_and_its_target_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("latest");
    std::os::unix::fs::symlink("target", &link).unwrap();
    Output::create(&link).unwrap().commit(&profile(1)).unwrap();
    assert!(link.is_symlink());
    assert_eq!(file::open(&folder.path().join("target")).unwrap(), profile(1));
}

#[test]
fn a_pipe_or_a_device_is_written_to() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    Output::create(format!("/dev/fd/{}", writer.as_raw_fd()).as_ref()).unwrap().commit_bytes(b"through").unwrap();
    drop(writer);
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert_eq!(text, "through");
    let full = Output::create("/dev/full".as_ref()).unwrap().commit(&profile(1)).unwrap_err();
    assert!(full.to_string().contains("the disk is full"), "{full}");
}

#[test]
fn the_name_expands() {
    let folder = tempfile::tempdir().unwrap();
    let path =
        Output::create(&folder.path().join("%q{CARGO_PKG_NAME}.%p.%h.100%%")).unwrap().commit(&profile(42)).unwrap();
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(path, folder.path().join(format!("memops-profile.42.{}.100%", host.trim())));
    assert!(path.is_file());
}
