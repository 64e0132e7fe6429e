//! Damaged files give fewer answers, and never a panic or a hang.

use crate::support::{Folder, lacks, section};
use memops_debuginfo::{Finder, Module, Operand, Shape, TypeId};
use object::{Object, ObjectSection};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::fs;
use std::ops::Range;

fn file_range(bytes: &[u8], name: &str) -> Option<Range<usize>> {
    let (start, size) = object::File::parse(bytes).unwrap().section_by_name(name)?.file_range()?;
    Some(start as usize..(start + size) as usize)
}

fn check_type(module: &Module, id: TypeId) {
    let ty = module.ty(id);
    assert!(ty.align.is_power_of_two());
    assert!(ty.fields().iter().all(|field| field.ty < id && field.offset <= ty.size && field.align.is_power_of_two()));
    assert!(!matches!(ty.shape, Shape::Array { element, .. } if element >= id));
    let _ = (module.aliases(id), module.type_arguments(id), module.pointee(id));
}

fn ask_everything(module: &Module, code: Range<u64>, data: Range<u64>) {
    module.prefetch();
    module.type_names().iter().flat_map(|name| module.find_types(name)).for_each(|id| check_type(module, id));
    for address in code {
        module.evidence(address, Operand::Memory).pointees.iter().for_each(|found| check_type(module, found.ty));
        if module.callee(address).is_some() {
            let _ = (module.frames(address), module.call_result(address), module.returns_call_result(address));
            module.evidence(address, Operand::CallArgument(0));
        }
    }
    data.step_by(32).for_each(|address| _ = (module.static_at(address), module.thread_local_at(address % 64)));
}

fn survives(line: &str, cases: u32) {
    if lacks(line.split(' ').next().unwrap()) {
        return;
    }
    let folder = Folder::new();
    folder.run(&format!("{line} -o program"));
    let bytes = fs::read(folder.path("program")).unwrap();
    let names = [
        ".debug_info",
        ".debug_info",
        ".debug_abbrev",
        ".debug_loclists",
        ".debug_rnglists",
        ".debug_line",
        ".text",
        ".symtab",
    ];
    let mut parts: Vec<_> = names.into_iter().filter_map(|name| file_range(&bytes, name)).collect();
    parts.extend([0..0x800, bytes.len() - 0x800..bytes.len()]);
    let (code, data) = (section(&folder.path("program"), ".text"), section(&folder.path("program"), ".bss"));
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff), Just(0x80)];
    let edits = (any::<Index>(), prop::collection::vec((any::<Index>(), byte, 1..3usize), 1..24));
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&edits, |(part, edits)| {
        let (mut damaged, part) = (bytes.clone(), part.get(&parts));
        for (at, byte, count) in edits {
            damaged[part.start + at.index(part.len())..].iter_mut().take(count).for_each(|own| *own = byte);
        }
        // An earlier case still has the old file mapped.
        let _ = fs::remove_file(folder.path("damaged"));
        fs::write(folder.path("damaged"), damaged).unwrap();
        if let Ok(module) = Module::open(&folder.path("damaged"), &Finder::default()) {
            ask_everything(&module, code.clone(), data.clone());
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn c_with_random_damage() {
    survives("gcc -O2 -g @flow.c", 400);
}

#[test]
fn cpp_with_random_damage() {
    survives("clang++ -O2 -g -fstandalone-debug @layouts.cpp", 200);
}

#[test]
fn a_damaged_unit_costs_only_its_own_types() {
    let folder = Folder::new();
    folder.run("gcc -g @other_unit.c @layouts.c -o program");
    let mut bytes = fs::read(folder.path("program")).unwrap();
    let start = file_range(&bytes, ".debug_info").unwrap().start;
    bytes[start + 12..start + 80].fill(0xfe);
    fs::write(folder.path("damaged"), bytes).unwrap();
    let module = folder.open("damaged");
    assert_eq!((module.find_types("hidden").len(), module.find_types("shapes").len()), (0, 1));
    assert!(module.warnings()[0].contains("damaged"));
}

#[test]
fn units_after_a_damaged_header_are_found() {
    let folder = Folder::new();
    folder.run("gcc -g @other_unit.c @layouts.c -o program");
    let whole = fs::read(folder.path("program")).unwrap();
    let start = file_range(&whole, ".debug_info").unwrap().start;
    for (case, at, byte) in [("short", 0, 0x11), ("long", 1, 0x01), ("endless", 3, 0x7f), ("version", 4, 0x63)] {
        let mut bytes = whole.clone();
        bytes[start + at] = byte;
        fs::write(folder.path(case), bytes).unwrap();
        let module = folder.open(case);
        assert_eq!(module.find_types("shapes").len(), 1, "{case}");
        assert!(module.warnings()[0].contains("damaged"), "{case}");
    }
}
