//! Each source of debug info, through `memops record`, in a folder whose name has a space and an accent.

mod common;

use common::process::succeed;
use common::requirement::available;
use common::{MEMOPS, Sandbox};
use object::{Object, ObjectSection};
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

const FOLDER: &str = "mon café";

const MAIN: &str = "
#include <stdlib.h>
#include <string.h>
struct order { long id; int price; char note[20]; };
void count(void);
volatile unsigned long length = 5;
__attribute__((noinline)) int price(volatile struct order *order) { return order->price; }
int main(void) {
    struct order *order = (struct order *)calloc(1, sizeof *order);
    for (int i = 0; i < 1000; i++) price(order), count();
    memset(order->note, 1, length);
    return price(order);
}";

const COUNT: &str = "struct ledger { long total; } ledger; void count(void) { ledger.total++; }";

const STRIPPED: &str = "gcc -O2 -g -Wl,--build-id=0x0123456789abcdef main.c count.c -o program
    objcopy --only-keep-debug program symbols; strip program";

struct Project(Sandbox);

struct Recording {
    members: Value,
    /// On one line.
    warnings: String,
}

impl Project {
    fn new(script: &str) -> Self {
        let project = Self(Sandbox::new());
        fs::create_dir(project.0.path(FOLDER)).unwrap();
        project.0.write(&format!("{FOLDER}/main.c"), MAIN);
        project.0.write(&format!("{FOLDER}/count.c"), COUNT);
        project.run(script);
        project
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.0.command(program);
        command.current_dir(self.0.path(FOLDER)).env("DEBUGINFOD_CACHE_PATH", self.0.path("downloads"));
        command
    }

    fn run(&self, script: &str) {
        succeed(self.command("sh").args(["-ec", script])).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path(FOLDER).join(name)).unwrap()
    }

    fn record(&self, flags: &[&str]) -> Recording {
        self.record_with(&[], flags)
    }

    fn record_with(&self, environment: &[(&str, &str)], flags: &[&str]) -> Recording {
        let mut command = self.command(MEMOPS);
        command.envs(environment.iter().copied()).args(["record", "-q", "-o", "../memops.data"]);
        succeed(command.args(flags).args(["--", "./program"])).unwrap();
        let warnings = self.0.json(&["report"])["warnings"].to_string();
        Recording { members: self.0.json(&["report", "members"])["members"].take(), warnings }
    }
}

impl Recording {
    fn count(&self, place: &str, key: &str) -> Option<u64> {
        self.members.as_array().unwrap().iter().find(|member| member["place"] == place)?[key].as_u64()
    }

    /// The reads of a member from each unit.
    fn reads(&self) -> [Option<u64>; 2] {
        ["order::price", "ledger::total"].map(|place| self.count(place, "reads"))
    }

    #[track_caller]
    fn assert_named(&self) {
        assert_eq!((self.reads(), self.warnings.as_str()), ([Some(1001), Some(1000)], "[]"));
    }

    #[track_caller]
    fn assert_refused(&self, warning: &str) {
        assert_eq!(self.reads(), [None, None]);
        assert!(self.warnings.contains(warning), "{}", self.warnings);
    }
}

#[test]
fn sections_compressed_with_zlib_and_zstd() {
    for format in ["zlib", "zstd"] {
        let script =
            format!("gcc -O2 -g main.c count.c -o program; objcopy --compress-debug-sections={format} program");
        Project::new(&script).record(&[]).assert_named();
    }
}

#[test]
fn type_units() {
    if available(&["g++"]) {
        Project::new("g++ -O2 -g -fdebug-types-section main.c count.c -o program").record(&[]).assert_named();
    }
}

#[test]
fn by_build_id_in_a_debug_dir() {
    let project = Project::new(STRIPPED);
    project.run("mkdir -p 'débug dir/.build-id/01'; mv symbols 'débug dir/.build-id/01/23456789abcdef.debug'");
    project.record(&["--debug-dir", "débug dir"]).assert_named();
    project.record(&["--debug-dir", "débug"]).assert_refused("débug is not a folder");
}

#[test]
fn by_debug_link_unless_it_is_cut_or_of_another_build() {
    let project = Project::new(STRIPPED);
    project.run("objcopy --add-gnu-debuglink=symbols program");
    project.record(&[]).assert_named();
    project.run("truncate -s 3000 symbols");
    project.record(&[]).assert_refused("mon café/symbols is ignored: it is damaged");
    project.run("gcc -O2 -g main.c count.c -o symbols");
    project.record(&[]).assert_refused("mon café/symbols is ignored: its build id");
}

#[test]
fn shared_by_dwz() {
    if available(&["dwz"]) {
        let project = Project::new("gcc -O2 -g main.c count.c -o program; cp program twin; dwz -m common program twin");
        project.record(&[]).assert_named();
        project.run("rm common");
        project.record(&[]).assert_refused("mon café/program keeps some of its types in common");
    }
}

#[test]
fn split_into_dwo_files_and_a_package() {
    if available(&["clang", "llvm-dwp"]) {
        let project = Project::new("clang -O2 -g -gsplit-dwarf -c main.c count.c; gcc main.o count.o -o program");
        project.record(&[]).assert_named();
        project.run("llvm-dwp -e program -o packed; rm *.dwo");
        project.record(&[]).assert_refused("count.dwo and 1 more are missing");
        project.run("objcopy --only-keep-debug program program.debug; strip program; mv packed program.debug.dwp");
        project.record(&[]).assert_named();
    }
}

/// A server on loopback that has one debug file.
fn serve(debug_file: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://user:secret@{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let has_it = request.iter().any(|line| line.starts_with("GET /buildid/0123456789abcdef/debuginfo "));
            let (status, body) = if has_it { ("200 OK", &debug_file[..]) } else { ("404 Not Found", &[][..]) };
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn from_debuginfod() {
    if available(&["curl"]) {
        let project = Project::new(STRIPPED);
        project.run("gcc -O2 -g main.c count.c -o other");
        let record = |name| project.record_with(&[("DEBUGINFOD_URLS", &serve(project.read(name)))], &[]);
        let refused = record("other");
        refused.assert_refused("0123456789abcdef/debuginfo is ignored: its build id");
        assert!(!refused.warnings.contains("secret"));
        record("symbols").assert_named();
        // The file is in the cache now, so the server is not asked.
        record("other").assert_named();
    }
}

#[test]
fn damage_costs_only_what_it_describes() {
    let project = Project::new("gcc -O2 -g count.c main.c -o program");
    let whole = project.read("program");
    for (section, reads) in [(".debug_info", [Some(1001), None]), (".debug_line", [Some(1001), Some(1000)])] {
        let range = object::File::parse(&*whole).unwrap().section_by_name(section).unwrap().file_range();
        let mut bytes = whole.clone();
        bytes[range.unwrap().0 as usize..][..32].fill(0xfe);
        project.0.write(&format!("{FOLDER}/program"), bytes);
        let recording = project.record(&[]);
        assert_eq!(recording.reads(), reads, "{section}");
        assert!(recording.warnings.contains("mon café/program is damaged"), "{section}: {}", recording.warnings);
    }
}

#[test]
fn a_libc_with_no_debug_info() {
    // With no build id and no link, the copy leads to no debug file.
    let project = Project::new(
        r#"gcc -O2 -g main.c count.c -o program -Wl,-rpath,'$ORIGIN'; cp "$(gcc -print-file-name=libc.so.6)" ."#,
    );
    let mut libc = project.read("libc.so.6");
    let file = object::File::parse(&*libc).unwrap();
    let ranges = [".note.gnu.build-id", ".gnu_debuglink"].map(|name| file.section_by_name(name)?.file_range());
    ranges.into_iter().flatten().for_each(|(start, size)| libc[start as usize..][..size as usize].fill(0));
    project.0.write(&format!("{FOLDER}/libc.so.6"), libc);
    let recording = project.record(&[]);
    recording.assert_named();
    assert_eq!(
        [("order::note", "writes"), ("order::price", "writes")].map(|(place, key)| recording.count(place, key)),
        [Some(1), Some(0)]
    );
}
