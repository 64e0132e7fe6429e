//! Builds the test programs and reads what the tests need from them.

use memops_debuginfo::{Finder, Module, Shape, TypeId};
use object::{Object, ObjectSection, ObjectSymbol};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

/// Whether the test must skip for want of a tool, which it may not in CI.
pub fn lacks(tool: &str) -> bool {
    let is_missing = Command::new(tool).arg("--version").output().is_err();
    if is_missing {
        assert!(std::env::var_os("CI").is_none(), "{tool} is not installed");
        eprintln!("skipped: {tool} is not installed");
    }
    is_missing
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a command line here, in which `@NAME` is a test program's source, and returns its output.
    pub fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace().map(|word| word.strip_prefix('@').map_or(word.into(), source));
        let mut command = Command::new(words.next().unwrap());
        let output = command.args(words).current_dir(self.0.path()).env_remove("DEBUGINFOD_URLS").output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn open(&self, name: &str) -> Module {
        Module::open(&self.path(name), &Finder::default()).unwrap()
    }
}

pub struct Program {
    pub folder: Folder,
    pub module: Module,
}

impl Program {
    /// `None` when the compiler is missing.
    pub fn build(line: &str) -> Option<Self> {
        (!lacks(line.split(' ').next().unwrap())).then(|| {
            let folder = Folder::new();
            folder.run(&format!("{line} -o program"));
            Self { module: folder.open("program"), folder }
        })
    }

    /// The addresses of the symbols whose names include `part`.
    pub fn symbols(&self, part: &str) -> Vec<Range<u64>> {
        let bytes = std::fs::read(self.folder.path("program")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let found = file.symbols().filter(|symbol| symbol.size() > 0 && symbol.name().unwrap().contains(part));
        found.map(|symbol| symbol.address()..symbol.address() + symbol.size()).collect()
    }

    pub fn symbol(&self, part: &str) -> Range<u64> {
        self.symbols(part).pop().unwrap_or_else(|| panic!("no symbol {part}"))
    }
}

pub fn section(program: &Path, name: &str) -> Range<u64> {
    let bytes = std::fs::read(program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let section = file.section_by_name(name).unwrap();
    section.address()..section.address() + section.size()
}

pub fn only_type(module: &Module, name: &str) -> TypeId {
    match module.find_types(name)[..] {
        [id] => id,
        ref found => panic!("{} types named {name}; {:?}", found.len(), module.warnings()),
    }
}

/// The name of a type, followed by the members that lead to an offset in it. It stops at a union.
pub fn place(module: &Module, id: TypeId, mut offset: u64) -> String {
    let (mut ty, mut parts) = (module.ty(id), Vec::new());
    loop {
        match &ty.shape {
            Shape::Array { element, .. } => {
                ty = module.ty(*element);
                offset %= ty.size;
            }
            shape => {
                if parts.is_empty() {
                    parts.push(ty.name.as_str());
                }
                let is_union = matches!(shape, Shape::Record { kind: memops_debuginfo::RecordKind::Union, .. });
                let Some(field) = ty.fields().iter().rfind(|field| field.offset <= offset && !is_union) else { break };
                parts.extend(Some(field.name.as_str()).filter(|name| !name.is_empty()));
                (ty, offset) = (module.ty(field.ty), offset - field.offset);
            }
        }
    }
    parts.join(".")
}
