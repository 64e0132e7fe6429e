//! What is kept for later runs never changes an answer.

use crate::support::{Folder, section};
use memops_debuginfo::{Finder, Module, Operand, Pointee, Shape, Static, Variable};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const TYPES: usize = 3000;

/// A `program` with enough debug info to be worth keeping.
fn build(folder: &Folder, prefix: &str) {
    let define = |at| format!("struct {prefix}{at} {{ int a, b, c, d, e; }} variable{at};\n");
    let last = format!("typedef struct {prefix}0 {prefix}0_t; int main() {{ {prefix}0_t unused; }}");
    fs::write(folder.path("many.c"), (0..TYPES).map(define).collect::<String>() + &last).unwrap();
    folder.run("gcc -g -gz -Wl,--build-id=0x01020304 many.c -o program");
}

fn answers(folder: &Folder, store: Option<&Path>) -> (Vec<String>, Vec<String>) {
    let finder = Finder { store: store.map(Into::into), ..Finder::default() };
    let module = Module::open(&folder.path("program"), &finder).unwrap();
    let typed = |address| match module.static_at(address) {
        Static::Variable(variable) => Some(format!("{} {}", module.ty(variable.ty?).name, variable.name)),
        _ => None,
    };
    let variables: Vec<_> = section(&folder.path("program"), ".bss").step_by(1024).filter_map(typed).collect();
    assert_eq!(module.warnings(), [""; 0]);
    let names = module.type_names();
    assert_eq!(module.aliases(module.find_types(&names[0])[0]), [names[0].clone() + "_t"]);
    (names, variables)
}

/// Each with its inode.
fn entries(store: &Path) -> Vec<(PathBuf, u64)> {
    let files = fs::read_dir(store).unwrap().map(Result::unwrap);
    let mut entries: Vec<_> = files.map(|file| (file.path(), file.metadata().unwrap().ino())).collect();
    entries.sort();
    entries
}

#[test]
fn answers_are_the_same_whatever_the_store_holds() {
    let folder = Folder::new();
    build(&folder, "old");
    let (store, expected) = (folder.path("store"), answers(&folder, None));
    assert!(expected.0.len() == TYPES + 1 && expected.1.len() > 10);
    let check = |case| assert!(answers(&folder, Some(&store)) == expected, "{case}");

    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| check("filled at the same time"))));
    let kept = entries(&store);
    assert_eq!(kept.len(), 3, "a section, the catalog and the typedefs");
    check("filled");
    assert_eq!(entries(&store), kept, "nothing is made again");

    let contents: Vec<_> = kept.iter().map(|(path, _)| fs::read(path).unwrap()).collect();
    let flipped = |bytes: &[u8]| [&bytes[..8], &[0x55; 8], &bytes[16..]].concat();
    type Damage<'a> = &'a dyn Fn(usize) -> Vec<u8>;
    let damages: [(&str, Damage); 4] = [
        ("changed", &|at| flipped(&contents[at])),
        ("cut", &|at| contents[at][..contents[at].len() / 2].to_vec()),
        ("empty", &|_| Vec::new()),
        ("swapped", &|at| contents[(at + 1) % 3].clone()),
    ];
    for (case, damage) in damages {
        for (at, (path, _)) in kept.iter().enumerate() {
            // Earlier modules still have the old file mapped.
            fs::remove_file(path).unwrap();
            fs::write(path, damage(at)).unwrap();
        }
        check(case);
    }
    assert!(answers(&folder, Some(&folder.path("many.c/not a folder"))) == expected);

    build(&folder, "new");
    assert!(answers(&folder, Some(&store)).0.iter().all(|name| name.starts_with("new")), "rebuilt with the same id");
}

/// All that the code says at every `step`th address.
fn what_the_code_says(folder: &Folder, store: Option<&Path>, step: usize) -> Vec<String> {
    let finder = Finder { store: store.map(Into::into), ..Finder::default() };
    let module = Module::open(&folder.path("program"), &finder).unwrap();
    let name = |id| module.ty(id).name.clone();
    let describe = |pointees: Vec<Pointee>| -> Vec<_> {
        let parts = |Pointee { ty, offset, index, in_array, inside, source, variable, .. }| {
            (name(ty), offset, index, in_array, inside, source, variable)
        };
        pointees.into_iter().map(parts).collect()
    };
    let at = |address| {
        let operands = [Operand::Memory, Operand::CallArgument(0)].map(|operand| {
            let found = module.evidence(address, operand);
            (describe(found.pointees), found.kind, found.value_pointee.map(name), found.displacement)
        });
        let result = (describe(module.call_result(address)), module.returns_call_result(address));
        format!("{operands:?} {result:?} {} {:?}", module.describes(address), module.frames(address))
    };
    let said = section(&folder.path("program"), ".text").step_by(step).map(at).collect();
    module.keep_answers();
    said
}

#[test]
fn kept_answers_equal_fresh_ones_and_grow_with_the_questions() {
    let folder = Folder::new();
    build(&folder, "old");
    folder.run("gcc -O2 -g -Dmain=unused -c many.c");
    folder.run("gcc -O2 -g many.o @flow.c -o program");
    let (store, expected) = (folder.path("store"), what_the_code_says(&folder, None, 1));
    for part in ["vertex", "own_slot", "stride: 16", "Some(0)", "true [Frame", "false [Frame", "flow.c"] {
        assert!(expected.iter().any(|answer| answer.contains(part)), "{part}");
    }
    what_the_code_says(&folder, Some(&store), 3);
    let partial = entries(&store);
    assert!(what_the_code_says(&folder, Some(&store), 1) == expected, "partly kept");
    let whole = entries(&store);
    assert_ne!(whole, partial);
    assert!(what_the_code_says(&folder, Some(&store), 1) == expected, "all kept");
    assert_eq!(entries(&store), whole, "nothing is analysed again");

    folder.run("gcc -O1 -g many.o @flow.c -o program");
    assert!(what_the_code_says(&folder, Some(&store), 1) == what_the_code_says(&folder, None, 1), "rebuilt");
}

#[test]
fn a_type_is_read_from_another_unit_only_where_it_is_the_same() {
    let folder = Folder::new();
    build(&folder, "old");
    for (name, member) in [("first", "int x"), ("second", "int x"), ("third", "int y")] {
        let source = format!("typedef struct twin {{ {member}; }} {name}_t; {name}_t {name} = {{1}};");
        fs::write(folder.path(&format!("{name}.c")), source).unwrap();
    }
    folder.run("gcc -g many.c first.c second.c third.c -o program");
    let addresses = section(&folder.path("program"), ".data");
    let variables = |addresses: &mut dyn Iterator<Item = u64>| {
        let finder = Finder { store: Some(folder.path("store")), ..Finder::default() };
        let module = Module::open(&folder.path("program"), &finder).unwrap();
        module.prefetch();
        let describe = |address| {
            let Static::Variable(Variable { name, ty: Some(ty), .. }) = module.static_at(address) else { return None };
            let Shape::Record { fields, .. } = &module.ty(ty).shape else { return None };
            Some(format!("{name}.{} {}", fields[0].name, module.aliases(ty).join(" ")))
        };
        let found: BTreeSet<_> = addresses.filter_map(describe).collect();
        module.keep_answers();
        Vec::from_iter(found)
    };
    let expected = ["first.x first_t second_t", "second.x first_t second_t", "third.y third_t"];
    assert_eq!(variables(&mut addresses.clone()), expected);
    let kept = entries(&folder.path("store"));
    assert_eq!(kept.len(), 3, "the catalog, the typedefs and the copies");
    assert_eq!(variables(&mut addresses.rev()), expected);
    assert_eq!(entries(&folder.path("store")), kept, "nothing is made again");
}
