//! Frames, static variables and compiler data.

use crate::support::{Program, section, source};
use memops_debuginfo::{Error, Finder, Frame, Module, Static};

fn line_of(comment: &str) -> Option<u32> {
    let text = std::fs::read_to_string(source("layouts.c")).unwrap();
    text.lines().zip(1..).find(|(line, _)| line.ends_with(comment)).map(|(_, number)| number)
}

#[test]
fn frames_include_inlined_calls() {
    for line in [
        "gcc -O2",
        "gcc -O2 -gdwarf-4 -gsplit-dwarf",
        "gcc -O2 -flto -rdynamic",
        "clang -O2",
        "clang -O2 -gsplit-dwarf",
    ] {
        let Some(program) = Program::build(&format!("{line} -g @layouts.c")) else { continue };
        let frame = |function: &str, comment| Frame {
            function: Some(function.to_owned().into()),
            file: source("layouts.c").to_str().map(|file| file.to_owned().into()),
            line: line_of(comment),
        };
        let wanted = [frame("bump", "the inlined line"), frame("visit", "the calling line")];
        let mut code = program.symbols("visit").into_iter().flatten();
        assert!(
            code.any(|address| program.module.frames(address) == wanted && program.module.describes(address)),
            "{line}"
        );
    }
}

#[test]
fn methods_are_qualified_with_and_without_debug_info() {
    for line in ["g++ -g", "g++", "clang++ -g"] {
        let Some(program) = Program::build(&format!("{line} @flow.cpp")) else { continue };
        let frames = program.module.frames(program.symbol("_ZN4Tile4areaEv").start);
        assert_eq!(frames[0].function.as_deref(), Some("Tile::area"), "{line}");
        assert_eq!(program.module.static_at(program.symbol("_ZTV4Tile").start + 16), Static::CompilerData, "{line}");
    }
}

#[test]
fn data_addresses_name_their_variables() {
    for line in ["gcc -g", "gcc -g -gsplit-dwarf", "clang -g", "gcc"] {
        let Some(program) = Program::build(&format!("{line} @layouts.c")) else { continue };
        let (module, visits) = (&program.module, program.symbol("visits"));
        let Static::Variable(variable) = module.static_at(visits.start + 12) else { panic!("{line}") };
        assert_eq!((&*variable.name, variable.address, variable.size), ("visits", visits.start, 24), "{line}");
        assert_eq!(
            variable.ty.map(|id| module.ty(id).name.as_str()),
            line.contains("-g").then_some("point[3]"),
            "{line}"
        );

        let cursor = module.thread_local_at(4).unwrap();
        assert_eq!((&*cursor.name, cursor.ty.is_some()), ("cursor", line.contains("-g")), "{line}");
        for name in [".rodata", ".got"] {
            assert_eq!(
                module.static_at(section(&program.folder.path("program"), name).end - 1),
                Static::CompilerData,
                "{line}"
            );
        }
        assert_eq!(module.static_at(1 << 40), Static::Unknown);
    }
}

#[test]
fn a_stretch_of_compiler_data_ends_before_anything_else_starts() {
    for line in [
        "gcc -g @layouts.c",
        "g++ -g -O2 @flow.cpp",
        "g++ @flow.cpp",
        "rustc -g --edition 2021 --crate-type cdylib @flow.rs",
    ] {
        let Some(program) = Program::build(line) else { continue };
        let (module, mut longest) = (&program.module, 0);
        let said = |address| (module.static_at(address), module.table_at(address));
        let (mut stretch, mut first) = (0..0, said(0));
        let bytes = |name| section(&program.folder.path("program"), name);
        for address in bytes(".rodata").take(20_000).chain(bytes(".init_array").start..bytes(".bss").end) {
            if stretch.contains(&address) {
                assert_eq!(said(address), first, "{line}: {address:#x} in {stretch:#x?}");
            } else if module.static_at(address) == Static::CompilerData {
                (stretch, first) = (address..module.compiler_data_end(address), said(address));
                longest = longest.max(stretch.end - address);
            }
        }
        assert!(longest > 100, "{line}");
    }
}

#[test]
fn other_files_are_refused() {
    let open = |name| Module::open(&source(name), &Finder::default()).err().unwrap();
    assert!(matches!(open("layouts.c"), Error::Unsupported { .. }));
    assert!(matches!(open(""), Error::Unsupported { .. }));
    assert!(matches!(open("absent"), Error::Unreadable { .. }));
}
