//! Debug info in each place where it may live.

use crate::support::{Folder, lacks, place, section};
use memops_debuginfo::{Finder, Module, Operand};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

/// Whether types, variable locations and lines are all there for `flow.c`.
fn is_complete(folder: &Folder, module: &Module) -> bool {
    let mut code = section(&folder.path("program"), ".text");
    let is_named = |address| {
        let pointees = module.evidence(address, Operand::Memory).pointees;
        pointees.iter().any(|found| found.inside && place(module, found.ty, found.offset as u64) == "job.owner")
    };
    let frames = code.find(|&address| is_named(address)).map(|address| module.frames(address)).unwrap_or_default();
    frames.first().is_some_and(|frame| frame.line.is_some()) && module.find_types("vertex").len() == 1
}

fn open(folder: &Folder, finder: &Finder) -> Module {
    Module::open(&folder.path("program"), finder).unwrap()
}

fn assert_found(folder: &Folder, finder: &Finder, case: &str) {
    let module = open(folder, finder);
    assert!(is_complete(folder, &module), "{case}: {:?}", module.warnings());
    assert_eq!(module.warnings(), [""; 0], "{case}");
}

fn assert_refused(folder: &Folder, finder: &Finder, warning: &str) {
    let module = open(folder, finder);
    assert!(!is_complete(folder, &module));
    assert!(module.warnings().iter().any(|text| text.contains(warning)), "{:?}", module.warnings());
}

/// A stripped `program`, with its debug info in `symbols`.
fn stripped(flags: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("gcc -O2 -g {flags} @flow.c -o program"));
    folder.run("objcopy --only-keep-debug program symbols");
    folder.run("strip program");
    folder
}

fn move_to(folder: &Folder, from: &str, to: &str) {
    fs::create_dir_all(folder.path(to).parent().unwrap()).unwrap();
    fs::rename(folder.path(from), folder.path(to)).unwrap();
}

fn in_store(folder: &Folder) -> Finder {
    Finder { debug_dirs: vec![folder.path("store")], ..Finder::default() }
}

const BUILD_ID: &str = "-Wl,--build-id=0x0123456789abcdef";

#[test]
fn compressed_sections() {
    for format in ["zlib", "zlib-gnu", "zstd"] {
        let folder = Folder::new();
        folder.run("gcc -O2 -g @flow.c -o program");
        folder.run(&format!("objcopy --compress-debug-sections={format} program"));
        assert_found(&folder, &Finder::default(), format);
    }
}

#[test]
fn by_build_id_in_a_debug_dir() {
    let folder = stripped(BUILD_ID);
    move_to(&folder, "symbols", "store/.build-id/01/23456789abcdef.debug");
    assert!(!open(&folder, &Finder::default()).has_debug_info());
    assert_found(&folder, &in_store(&folder), "build id");
}

#[test]
fn by_debug_link_unless_it_is_of_another_build() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let folder = stripped(flags);
        folder.run("objcopy --add-gnu-debuglink=symbols program");
        assert_found(&folder, &Finder::default(), flags);
        move_to(&folder, "symbols", "store/symbols");
        assert_found(&folder, &in_store(&folder), flags);
        folder.run(&format!("gcc -O1 -g {flags} @flow.c -o store/symbols"));
        assert_refused(&folder, &in_store(&folder), "does not match");
    }
}

#[test]
fn shared_by_dwz() {
    if lacks("dwz") {
        return;
    }
    ["dwz", "dwz --dwarf-5"].into_iter().for_each(share);
}

fn share(dwz: &str) {
    let folder = Folder::new();
    folder.run("gcc -O2 -g @flow.c -o program");
    folder.run("gcc -O1 -g @flow.c -o sibling");
    folder.run(&format!("{dwz} -m common program sibling"));
    assert_found(&folder, &Finder::default(), "beside");
    move_to(&folder, "common", "store/common");
    assert_found(&folder, &in_store(&folder), "moved");
    assert_refused(&folder, &Finder::default(), "not found");
}

#[test]
fn split_into_dwo_files_and_packages() {
    for line in ["gcc", "gcc -gdwarf-4", "gcc -gdwarf-4 -fdebug-types-section", "gcc -fdebug-types-section", "clang"] {
        if lacks(line.split(' ').next().unwrap()) {
            continue;
        }
        let folder = Folder::new();
        folder.run(&format!("{line} -O2 -g -gsplit-dwarf -c @flow.c"));
        folder.run("gcc flow.o -o program");
        assert_found(&folder, &Finder::default(), line);
        // The dwp of binutils predates DWARF 5.
        if line.contains("-gdwarf-4") {
            folder.run("dwp -e program -o packed");
        }
        move_to(&folder, "flow.dwo", "store/flow.dwo");
        assert_found(&folder, &in_store(&folder), line);
        folder.run(&format!("{line} -O2 -g -gsplit-dwarf -c @layouts.c -o flow.o"));
        assert_refused(&folder, &Finder::default(), "flow.dwo is missing or from another build");
        if folder.path("packed").exists() {
            move_to(&folder, "packed", "program.dwp");
            assert_found(&folder, &Finder::default(), line);
        }
    }
}

/// Answers one request on loopback, and gives the line that was asked.
fn serve(status: &'static str, body: Vec<u8>) -> (String, std::thread::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let answer = move || {
        let (mut stream, _) = listener.accept().unwrap();
        let request: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
        stream.write_all(&body).unwrap();
        request[0].clone()
    };
    (url, std::thread::spawn(answer))
}

#[test]
fn from_debuginfod_and_then_from_its_cache() {
    if lacks("curl") {
        return;
    }
    let folder = stripped(BUILD_ID);
    let finder = |urls: &[&str]| Finder {
        debuginfod_urls: urls.iter().map(|&url| url.into()).collect(),
        debuginfod_cache: Some(folder.path("cache")),
        ..Finder::default()
    };
    folder.run("gcc -g @flow.c -o other");
    let (wrong, _) = serve("200 OK", fs::read(folder.path("other")).unwrap());
    assert_refused(&folder, &finder(&[&wrong]), "does not match");
    let (broken, _) = serve("500 Internal Server Error", Vec::new());
    assert_refused(&folder, &finder(&[&broken]), "no debug info from");
    assert!(!folder.path("cache/0123456789abcdef").exists());

    let (empty, _) = serve("404 Not Found", Vec::new());
    let (full, request) = serve("200 OK", fs::read(folder.path("symbols")).unwrap());
    assert_found(&folder, &finder(&[&empty, &full]), "download");
    assert_eq!(request.join().unwrap(), "GET /buildid/0123456789abcdef/debuginfo HTTP/1.1");
    let (unasked, _) = serve("500 Internal Server Error", Vec::new());
    assert_found(&folder, &finder(&[&unasked]), "cache");
}
