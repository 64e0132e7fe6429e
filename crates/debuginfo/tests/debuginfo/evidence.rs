//! Each line of a test program that ends in `// is: PLACE...` must have instructions that point into those places, and
//! none that points into another member. `// not: TYPE` says that no instruction of the line points into that type.

use crate::support::{Program, place, source};
use memops_debuginfo::{Operand, OperandKind, Shape, Source};
use std::collections::{BTreeMap, BTreeSet};

/// For each line, the places that its instructions point into, leaving out the frame's scalars.
fn places_by_line(program: &Program, file: &str) -> BTreeMap<u32, Vec<Vec<String>>> {
    let (module, mut lines) = (&program.module, BTreeMap::<_, Vec<_>>::new());
    for address in program.symbols("case_").into_iter().flatten() {
        let pointees = module.evidence(address, Operand::Memory).pointees;
        let inside = pointees.iter().filter(|pointee| pointee.inside);
        let places: Vec<String> = inside.map(|pointee| place(module, pointee.ty, pointee.offset as u64)).collect();
        let frames = if places.is_empty() { Vec::new() } else { module.frames(address) };
        for frame in frames.iter().filter(|frame| frame.file.as_ref().is_some_and(|path| path.ends_with(file))) {
            lines.entry(frame.line.unwrap_or(0)).or_default().push(places.clone());
        }
    }
    lines
}

fn check(compiler: &str, file: &str, variants: &[&str]) {
    let text = std::fs::read_to_string(source(file)).unwrap();
    let mut faults = Vec::new();
    for variant in variants {
        let Some(program) = Program::build(&format!("{compiler} -g {variant} @{file}")) else { return };
        let found = places_by_line(&program, file);
        for (line, number) in text.lines().zip(1..) {
            let instructions = found.get(&number).map_or(&[][..], Vec::as_slice);
            let all: BTreeSet<&str> = instructions.iter().flatten().map(String::as_str).collect();
            let is_right = if let Some((_, wanted)) = line.split_once("// is: ") {
                let wanted: BTreeSet<&str> = wanted.split(' ').collect();
                let is_ours =
                    |place: &&String| wanted.iter().any(|own| own.split('.').next() == place.split('.').next());
                let mut named = instructions.iter().flatten().filter(is_ours);
                all.is_superset(&wanted) && named.all(|place| wanted.contains(place.as_str()))
            } else if let Some((_, banned)) = line.split_once("// not: ") {
                all.iter().all(|place| *place != banned && !place.starts_with(&format!("{banned}.")))
            } else {
                true
            };
            if !is_right {
                faults.push(format!("{compiler} {variant}: {file}:{number}: {}\n    found {all:?}", line.trim()));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

const LEVELS: [&str; 7] =
    ["-O0", "-O1 -gdwarf-4", "-O2", "-O2 -gdwarf-4 -fno-pie -no-pie", "-O2 -fPIC -shared", "-O3 -gsplit-dwarf", "-Os"];

#[test]
fn c_from_gcc() {
    check("gcc", "flow.c", &LEVELS);
}

#[test]
fn c_from_clang() {
    check("clang", "flow.c", &LEVELS);
}

#[test]
fn cpp_from_gcc() {
    check("g++", "flow.cpp", &["-O0", "-O2", "-O2 -gdwarf-4 -fdebug-types-section"]);
}

#[test]
fn cpp_from_clang() {
    check("clang++", "flow.cpp", &["-O0", "-O2", "-O2 -fdebug-types-section"]);
}

#[test]
fn rust() {
    check("rustc --edition 2021 --crate-type cdylib", "flow.rs", &["-O"]);
}

#[test]
fn allocations_take_the_type_of_their_use() {
    for line in ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"] {
        let Some(program) = Program::build(&format!("{line} -g @flow.c")) else { continue };
        let module = &program.module;
        let call = |function, callee: &str| {
            let code = program.symbol(function);
            (code.start..=code.end).find(|&address| module.callee(address).as_deref() == Some(callee)).unwrap()
        };
        let result = |address| module.call_result(address).first().map(|found| module.ty(found.ty).name.as_str());
        let (inner, outer) = (call("checked_alloc", "malloc"), call("case_fresh", "checked_alloc"));
        assert_eq!((result(inner), module.returns_call_result(inner)), (None, Some(0)), "{line}");
        assert_eq!((result(outer), module.returns_call_result(outer)), (Some("edge"), None), "{line}");
        assert_eq!(result(call("case_either", "checked_alloc")), None, "{line}");

        let buffer = &module.evidence(call("case_buffer", "fill"), Operand::CallArgument(0)).pointees[0];
        assert_eq!(place(module, buffer.ty, buffer.offset as u64), "table.name", "{line}");
    }
}

#[test]
fn operands_tell_the_arms_of_a_union_apart() {
    for line in ["gcc -O2", "clang -O2"] {
        let Some(program) = Program::build(&format!("{line} -g @flow.c")) else { continue };
        let evidence = |address| program.module.evidence(address, Operand::Memory);
        let kind =
            |function| program.symbol(function).map(evidence).find(|found| !found.pointees.is_empty()).unwrap().kind;
        assert_eq!(
            ["as_real", "as_whole", "as_pointer"].map(kind),
            [OperandKind::Float, OperandKind::Integer, OperandKind::Pointer],
            "{line}"
        );
    }
}

#[test]
fn a_vtable_store_gives_the_dynamic_type() {
    for line in ["g++ -O2", "clang++ -O2 -fno-pie -no-pie"] {
        let Some(program) = Program::build(&format!("{line} -g @flow.cpp")) else { continue };
        let module = &program.module;
        let pointees =
            program.symbol("make_boxed").flat_map(|address| module.evidence(address, Operand::Memory).pointees);
        let classes = pointees.filter(|found| found.source == Source::Vtable).map(|found| module.ty(found.ty));
        let classes: Vec<_> = classes.collect();
        assert!(!classes.is_empty(), "{line}");
        assert!(
            classes.iter().all(|ty| ty.name.starts_with("Boxed<") && matches!(ty.shape, Shape::Record { .. })),
            "{line}"
        );
    }
}
