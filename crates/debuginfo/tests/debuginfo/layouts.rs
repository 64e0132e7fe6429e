//! Layouts, against goldens, against the compiler's own offsets and against pahole.

use crate::support::{Folder, Program, lacks, only_type};
use memops_debuginfo::{Field, FieldRole, Finder, Module, RecordKind, Shape};
use std::path::Path;
use std::process::Command;

fn outline(module: &Module, name: &str) -> Vec<String> {
    let ty = module.ty(only_type(module, name));
    let line = |field: &Field| {
        let bits = field.bits.map(|bits| format!(":{}+{}", bits.offset, bits.size)).unwrap_or_default();
        format!("{}{bits} {} {}{}", field.offset, field.spelling.0, field.name, field.spelling.1)
    };
    [format!("{} size {} align {}", ty.name, ty.size, ty.align)]
        .into_iter()
        .chain(ty.fields().iter().map(line))
        .collect()
}

const SHAPES: [&str; 11] = [
    "shapes size 80 align 8",
    "0 const char *const label",
    "8 int (* compare)(const void *, int)",
    "16 char (* row)[8]",
    "24 int16_t grid[2][3]",
    "40 union {...} ",
    "48 point corner",
    "56 enum {...} state",
    "64 struct hidden * secret",
    "72 volatile int users",
    "76 char tail[]",
];

#[test]
fn c_layouts_are_the_same_from_every_compiler() {
    for line in
        ["gcc", "gcc -gdwarf-4", "gcc -gdwarf-2", "gcc -fdebug-types-section", "gcc -c", "clang", "clang -gdwarf-4"]
    {
        let Some(Program { module, .. }) = Program::build(&format!("{line} -g @layouts.c")) else { continue };
        assert_eq!(outline(&module, "shapes_t"), SHAPES, "{line}");
        let flags = [
            "flags size 16 align 8",
            "0 char tag",
            "0:8+1 uint32_t ready",
            "0:9+5 uint32_t level",
            "0:14+40 uint64_t wide",
            "8:0+3 int16_t last",
        ];
        assert_eq!(outline(&module, "flags"), flags, "{line}");
        assert_eq!(
            outline(&module, "wire"),
            ["wire size 7 align 1", "0 char kind", "1 uint32_t length", "5 uint16_t port"],
            "{line}"
        );
        assert_eq!(outline(&module, "padded"), ["padded size 128 align 64", "0 char first", "64 int hot"], "{line}");
        assert_eq!(outline(&module, "point")[0], "point size 8 align 4", "{line}");
        let shapes = only_type(&module, "shapes");
        assert_eq!(module.aliases(shapes), ["shapes_t"], "{line}");
        assert!(
            matches!(module.ty(module.ty(shapes).fields()[9].ty).shape, Shape::Array { count: None, .. }),
            "{line}"
        );
    }
}

#[test]
fn units_lend_each_other_definitions_and_keep_their_own() {
    let Some(Program { module, .. }) = Program::build("gcc -g @layouts.c @other_unit.c") else { return };
    let secret = module.ty(only_type(&module, "shapes")).fields()[7].ty;
    assert_eq!(module.pointee(secret), Some(only_type(&module, "hidden")));
    let sizes: Vec<u64> = module.find_types("wire").into_iter().map(|id| module.ty(id).size).collect();
    assert_eq!(sizes, [7, 8]);
    assert_eq!(module.type_names(), ["flags", "hidden", "padded", "point", "shapes", "shapes_t", "wire"]);
}

#[test]
fn bases_lie_where_the_compiler_puts_them() {
    for line in ["g++", "g++ -gdwarf-4 -fdebug-types-section", "clang++ -fstandalone-debug"] {
        let Some(Program { module, folder }) = Program::build(&format!("{line} -g @layouts.cpp")) else { continue };
        let printed = folder.run(folder.path("program").to_str().unwrap());
        assert_eq!(printed.lines().count(), 10);
        for fact in printed.lines() {
            let [class, base, offset] = fact.split(' ').collect::<Vec<_>>()[..] else { panic!("{fact}") };
            let fields = module.ty(only_type(&module, class)).fields().iter();
            let offsets: Vec<_> =
                fields.filter(|field| module.ty(field.ty).name == base).map(|field| field.offset.to_string()).collect();
            assert_eq!(offsets, [offset], "{line}: {fact}");
        }
        let roles = |id| module.ty(id).fields().iter().map(|field| field.role).collect::<Vec<_>>();
        let duck = only_type(&module, "Duck");
        assert_eq!(
            roles(duck),
            [FieldRole::Base, FieldRole::Base, FieldRole::Member, FieldRole::VirtualBase, FieldRole::VirtualBase],
            "{line}"
        );
        assert_eq!(roles(module.ty(duck).fields()[0].ty), [FieldRole::VtablePointer, FieldRole::Member], "{line}");

        let storage = only_type(&module, "__aligned_membuf<zoo::Tagged>");
        let tagged = only_type(&module, "zoo::Tagged");
        assert_eq!(
            (module.ty(storage).fields()[0].ty, module.type_arguments(storage)),
            (tagged, vec![Some(tagged)]),
            "{line}"
        );
    }
}

#[test]
fn rust_fields_are_reordered_and_enums_have_arms() {
    let Some(Program { module, .. }) = Program::build("rustc -g --crate-type cdylib @layouts.rs") else { return };
    assert_eq!(
        outline(&module, "Mixed"),
        ["layouts::Mixed size 16 align 8", "0 u64 large", "8 (u16, [u8; 3]) pair", "14 u8 small"]
    );
    let arms = |name| {
        let ty = module.ty(only_type(&module, name));
        assert!(matches!(ty.shape, Shape::Record { kind: RecordKind::Enum, .. }));
        ty.fields().iter().map(|field| format!("{:?} {}", field.role, field.name)).collect::<Vec<_>>()
    };
    assert_eq!(arms("layouts::Event"), ["Tag tag", "Variant Key", "Variant Move", "Variant Quit"]);
    assert_eq!(arms("layouts::Chain"), ["Variant Next", "Variant End"]);
    assert_eq!(outline(&module, "layouts::Event::Key")[1], "4 u32 0");
}

/// Compares the size of every struct that pahole prints, and the offset, first bit and size of each member of those
/// and of the unions. Returns how many there are.
fn compare_with_pahole(binary: &Path) -> usize {
    let module = Module::open(binary, &Finder::default()).unwrap();
    let printed =
        String::from_utf8(Command::new("pahole").args(["-F", "dwarf"]).arg(binary).output().unwrap().stdout).unwrap();
    let numbers = |text: &str| {
        text.split(|found: char| !found.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect::<Vec<u64>>()
    };
    let structs: Vec<_> =
        format!("\n{printed}").replace("\nunion ", "\nstruct ").split("\nstruct ").skip(1).map(str::to_owned).collect();
    for text in &structs {
        let name = text.split(' ').next().unwrap();
        let body = text
            .split("\n}")
            .next()
            .unwrap()
            .lines()
            .filter(|line| line.starts_with('\t') && !line.starts_with("\t\t"));
        let members: Vec<_> = body
            .clone()
            .filter_map(|line| Some(numbers(line.split_once(';')?.1)))
            .filter(|found| !found.is_empty())
            .collect();
        let size = body.filter_map(|line| line.strip_prefix("\t/* size: ")).map(|rest| numbers(rest)[0]).next();
        let own = |field: &Field| {
            [Some(field.offset), field.bits.map(|bits| bits.offset.into()), Some(module.ty(field.ty).size)]
                .into_iter()
                .flatten()
                .collect()
        };
        let layouts: Vec<(u64, Vec<Vec<u64>>)> = module
            .find_types(name)
            .into_iter()
            .map(|id| (module.ty(id).size, module.ty(id).fields().iter().map(own).collect()))
            .collect();
        assert!(
            layouts.iter().any(|own| own.1 == members && size.is_none_or(|size| size == own.0)),
            "struct {name}: pahole has {size:?} {members:?}, and we {layouts:?}"
        );
    }
    structs.len()
}

#[test]
fn pahole_agrees() {
    if lacks("pahole") || lacks("gcc") {
        return;
    }
    let folder = Folder::new();
    folder.run("gcc -g -fno-eliminate-unused-debug-types -include netinet/tcp.h -include netinet/ip.h -include pthread.h -include signal.h @layouts.c -o program");
    assert!(compare_with_pahole(&folder.path("program")) > 40);
}

#[test]
fn pahole_agrees_on_sqlite() {
    if lacks("pahole") || lacks("gcc") {
        return;
    }
    // The benchmark depends on the crate that holds SQLite's source.
    let metadata =
        Command::new(env!("CARGO")).args(["metadata", "--locked", "--format-version", "1"]).output().unwrap();
    let metadata = String::from_utf8(metadata.stdout).unwrap();
    let manifest = metadata.split('"').find(|text| text.contains("/libsqlite3-sys") && text.ends_with("/Cargo.toml"));
    let folder = Folder::new();
    std::fs::copy(Path::new(manifest.unwrap()).with_file_name("sqlite3/sqlite3.c"), folder.path("sqlite3.c")).unwrap();
    // In a whole program with no `main` every function is unused, so the compiler describes the types and makes no code.
    folder.run("gcc -O1 -g -w -fno-eliminate-unused-debug-types -fwhole-program -c sqlite3.c");
    assert!(compare_with_pahole(&folder.path("sqlite3.o")) > 200);
}

#[test]
#[ignore = "compares the C program that the variable BINARY names"]
fn pahole_agrees_on_a_real_program() {
    let count = compare_with_pahole(std::env::var_os("BINARY").expect("set BINARY").as_ref());
    assert!(count > 0);
    println!("{count} structs agree");
}
