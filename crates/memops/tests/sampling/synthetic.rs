//! Imports of files whose every sample is known.

use crate::common::Sandbox;
use crate::writer::{Form, KERNEL, Sample, USER, Writer};
use crate::{compile, import, member, samples_in, warned};
use object::{Object, ObjectSymbol};
use serde_json::json;
use std::fs;

const BASE: u64 = 0x5555_0000_0000;
const HEAP: u64 = 0x7000_0000_0000;
// As Intel's driver encodes them.
pub const L1_HIT: u64 = 0x2_6810_0142;
const FROM_RAM: u64 = 0x1a_6820_1042;
const L3_HITM: u64 = 0x6_6880_0842;
const STORE_TO_L1: u64 = 0x144;

/// `second_load` is the address of the instruction after the one that loads `balance`.
const PROGRAM: &str = r#"
struct account { long id, balance, limit; } vault;
__attribute__((noipa)) long audit(struct account *account) {
    long balance, limit;
    __asm__("first_load: mov %2, %0; second_load: mov %3, %1"
            : "=&r"(balance), "=&r"(limit) : "m"(account->balance), "m"(account->limit));
    return balance + limit;
}
__asm__(".text; _stext: nop");
int main(void) { return audit(&vault); }
"#;

pub struct Program {
    pub sandbox: Sandbox,
    bytes: Vec<u8>,
}

impl Program {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let bytes = fs::read(compile(&sandbox, "bank.c", PROGRAM)).unwrap();
        Self { sandbox, bytes }
    }

    fn address(&self, symbol: &str) -> u64 {
        object::File::parse(&*self.bytes).unwrap().symbol_by_name(symbol).unwrap().address()
    }

    fn build_id(&self) -> &[u8] {
        object::File::parse(&*self.bytes).unwrap().build_id().unwrap().unwrap()
    }

    pub fn mapped(&self, mut writer: Writer) -> Writer {
        writer.map(USER, [BASE, 0x2000, 0], self.sandbox.path("bank").to_str().unwrap(), self.build_id());
        writer
    }

    pub fn sample_at(&self, symbol: &str) -> Sample {
        let ip = BASE + self.address(symbol);
        Sample { ip, chain: vec![-512i64 as u64, ip, BASE + self.address("main") + 1], ..Sample::default() }
    }

    fn import(&self, writer: &Writer, form: Form, flags: &[&str]) -> serde_json::Value {
        self.sandbox.write("perf.data", writer.finish(form));
        import(&self.sandbox, &[&["perf.data"], flags].concat())
    }
}

#[test]
fn memory_samples_give_levels_and_latency_in_every_form() {
    let program = Program::new();
    let mut writer = program.mapped(Writer { precise: true, ..Writer::default() });
    for (source, weight, times) in [(L1_HIT, 5, 6), (FROM_RAM, 300, 3), (L3_HITM, 90 | 7 << 32, 1)] {
        let sample = Sample { address: HEAP + 16, source, weight, ..program.sample_at("second_load") };
        (0..times).for_each(|_| writer.sample(&sample));
    }
    for form in [Form::File, Form::Pipe, Form::Compressed(81), Form::Compressed(83)] {
        let summary = program.import(&writer, form, &[]);
        assert_eq!(
            (&summary["samples"], &summary["complete"], &summary["warnings"]),
            (&json!(10), &json!(true), &json!([]))
        );
        let level = |level, samples, latency, hitm| json!({"level": level, "samples": samples, "latency": latency, "hitm": hitm});
        assert_eq!(
            summary["sampling"]["levels"],
            json!([level("l1", 6, 30, 0), level("l3", 1, 90, 1), level("ram", 3, 900, 0)])
        );
        let limit = member(&program.sandbox, "account::limit");
        let counts = ["samples", "l1_misses", "ll_misses", "transfers", "latency"].map(|key| limit[key].as_u64());
        assert_eq!(counts, [10, 4, 3, 1, 1020].map(Some), "{form:?}");
    }
    assert_eq!(program.sandbox.json(&["report", "types"])["miss_source"], "hardware");
    assert_eq!(samples_in(&program.sandbox, "main"), 10);
}

#[test]
fn lines_that_were_modified_elsewhere_are_shared_falsely_or_truly() {
    let program = Program::new();
    let mut writer = program.mapped(Writer { precise: true, ..Writer::default() });
    let (balance, limit) = (("first_load", 8), ("second_load", 16));
    let mut add = |line: u64, thread, (code, offset): (&str, u64), source, times| {
        let sample = Sample { address: HEAP + 64 * line + offset, thread, source, ..program.sample_at(code) };
        (0..times).for_each(|_| writer.sample(&sample));
    };
    add(0, 1, balance, STORE_TO_L1, 5);
    add(0, 2, limit, L3_HITM, 30);
    add(1, 1, limit, STORE_TO_L1, 5);
    add(1, 2, limit, L3_HITM, 20);
    // Two threads use this line too, but it never moves.
    add(2, 1, balance, STORE_TO_L1, 50);
    add(2, 2, limit, L1_HIT, 50);
    program.import(&writer, Form::File, &[]);
    let view = program.sandbox.json(&["report", "sharing"]);
    let brief = |line: &serde_json::Value| json!([line["kind"], line["evidence"], line["members"], line["transfers"]]);
    assert_eq!(
        view["lines"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>(),
        [
            json!(["false", "observed", ["account::balance", "account::limit"], 30]),
            json!(["true", "observed", ["account::limit"], 20])
        ]
    );
}

#[test]
fn a_process_outlives_its_other_threads_and_may_outlive_its_first() {
    let sandbox = Sandbox::new();
    let end_after = |exits: &[u32]| {
        let mut writer = Writer::default();
        writer.sample(&Sample::default());
        exits.iter().for_each(|&thread| writer.exit(thread));
        // The recording goes on for 1 µs after the last of them.
        writer.sample(&Sample { thread: 9, ..Sample::default() });
        let file = sandbox.write("perf.data", writer.finish(Form::File));
        memops_sample::import(&file, &Default::default()).unwrap().observations[0].identity.end_ns
    };
    assert_eq!([end_after(&[1]), end_after(&[1, 0]), end_after(&[0, 1])], [2000, 2000, 2000]);
}

#[test]
fn only_an_imprecise_sample_is_moved_back() {
    let program = Program::new();
    for (precise, place) in [(true, "account::limit"), (false, "account::balance")] {
        let mut writer = program.mapped(Writer { precise, ..Writer::default() });
        writer.sample(&program.sample_at("second_load"));
        program.import(&writer, Form::File, &[]);
        let counts = member(&program.sandbox, place);
        assert_eq!((&counts["samples"], &counts["l1_misses"]), (&json!(1), &json!(null)), "{place}");
    }
}

#[test]
fn a_memory_sample_that_skidded_from_an_unknown_place_has_no_name() {
    let program = Program::new();
    let mut writer = program.mapped(Writer::default());
    writer.sample(&Sample { address: HEAP, source: FROM_RAM, ..program.sample_at("first_load") });
    let coverage = &program.import(&writer, Form::File, &[])["coverage"];
    assert_eq!((&coverage["accesses"], &coverage["unknown"]), (&json!(1), &json!(1)));
}

#[test]
fn a_binary_is_found_by_build_id_and_a_rebuilt_one_is_not_used() {
    let program = Program::new();
    let sandbox = &program.sandbox;
    let mut writer = program.mapped(Writer::default());
    writer.sample(&program.sample_at("second_load"));
    fs::create_dir(sandbox.path("kept")).unwrap();
    fs::rename(sandbox.path("bank"), sandbox.path("kept/bank")).unwrap();
    compile(sandbox, "bank.c", &PROGRAM.replace("balance + limit", "balance - limit"));

    let summary = program.import(&writer, Form::File, &[]);
    assert!(warned(&summary, "missing or have changed"), "{summary}");
    assert_eq!(samples_in(sandbox, &format!("bank+{:#x}", program.address("second_load"))), 1);
    assert_eq!(samples_in(sandbox, "audit"), 0);

    program.import(&writer, Form::File, &["--debug-dir", "kept"]);
    assert_eq!(member(sandbox, "account::balance")["samples"], 1);
}

#[test]
fn another_architecture_gets_functions_but_no_types() {
    let program = Program::new();
    let mut foreign = program.bytes.clone();
    foreign[18] = object::elf::EM_AARCH64 as u8;
    program.sandbox.write("bank", foreign);
    for big_endian in [false, true] {
        let mut writer =
            program.mapped(Writer { machine: Some("aarch64"), precise: true, big_endian, ..Writer::default() });
        writer.sample(&Sample {
            address: BASE + program.address("vault"),
            source: L1_HIT,
            ..program.sample_at("first_load")
        });
        let summary = program.import(&writer, Form::File, &[]);
        assert!(warned(&summary, "not x86-64"), "{summary}");
        assert_eq!(samples_in(&program.sandbox, "audit"), 1);
        assert_eq!((&summary["coverage"]["accesses"], &summary["coverage"]["unknown"]), (&json!(1), &json!(1)));
    }
}

#[test]
fn a_kernel_is_slid_back_and_another_build_is_refused() {
    const SLIDE: u64 = 0xffff_ffff_9a20_0000;
    let program = Program::new();
    let recording = |build_id: &[u8]| {
        let (mut writer, text) = (Writer::default(), SLIDE + program.address("_stext"));
        writer.map(KERNEL, [text, 0x2000, text], "[kernel.kallsyms]_stext", build_id);
        writer.sample(&Sample { kernel: true, ip: SLIDE + program.address("second_load"), ..Sample::default() });
        writer
    };
    program.import(&recording(program.build_id()), Form::File, &["--vmlinux", "bank"]);
    assert_eq!(member(&program.sandbox, "account::balance")["samples"], 1);
    assert!(warned(&program.import(&recording(program.build_id()), Form::File, &[]), "--vmlinux"));

    program.sandbox.write("perf.data", recording(&[0xab; 20]).finish(Form::File));
    let refused = program.sandbox.memops(&["import", "perf.data", "--vmlinux", "bank", "-o", "new.data"]);
    assert!(refused.status == 2 && refused.stderr.contains("the sampled kernel has abab"), "{refused:?}");
    assert!(!program.sandbox.path("new.data").exists());
}

#[test]
fn what_is_no_perf_data_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.write("stub", "PERFILE2h");
    sandbox.write("valid", Writer::default().finish(Form::File));
    for (arguments, message) in [
        (&["empty"][..], "not a perf.data file"),
        (&["stub"], "before its list of events"),
        (&["absent"], "cannot read absent"),
        (&["."], "is a folder"),
        (&["valid", "-o", "valid"], "would replace"),
        (&["valid", "--event", "misses"], "the file has: cycles"),
        (&["valid", "--vmlinux", "stub"], "not an ELF kernel image"),
    ] {
        let outcome = sandbox.memops(&[&["import"], arguments].concat());
        assert!(outcome.status == 2 && outcome.stderr.contains(message), "{outcome:?}");
    }
    assert!(!sandbox.path("memops.data").exists());
}
