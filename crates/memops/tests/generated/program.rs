//! A random C program, and how often it reads and writes each member.
//!
//! Every access to a member is volatile, so the counts hold at every level of optimisation.

use crate::random::Random;
use crate::structs::{Leaf, Structs};
use std::collections::BTreeMap;

const PRELUDE: &str = "\
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
static char *pool;
static volatile long none;
__attribute__((noinline)) void *carve(size_t size) { size = (size + 7) & ~7ul; return (pool += size) - size; }
__attribute__((noinline)) void *wrapped(size_t size) { void *block = calloc(1, size); if (!block) abort(); return block; }
";

const LINKAGES: &[&str] = &[
    "__attribute__((noinline))",
    "static __attribute__((noinline))",
    "static inline __attribute__((always_inline))",
    "static",
];

/// Reads and writes by struct name and dotted path. An embedded struct counts under its own name as well.
pub type Expected = BTreeMap<(String, String), [u64; 2]>;

pub struct Program {
    pub compiler: Vec<&'static str>,
    pub source: String,
    pub expected: Expected,
}

/// Objects of one struct, which `main` makes and hands to the functions that access them.
struct Objects {
    ty: usize,
    count: usize,
    name: String,
    /// `name` is an array of pointers to the objects, rather than an array of them.
    scattered: bool,
}

impl Objects {
    fn pointer(&self) -> String {
        format!("{}{}[i]", if self.scattered { "" } else { "&" }, self.name)
    }
}

struct Writer {
    random: Random,
    structs: Structs,
    functions: String,
    main: String,
    names: usize,
    expected: Expected,
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let seed_index = seed as usize;
        let compiler = vec![
            ["gcc", "clang"][seed_index % 2],
            ["-O2", "-O0", "-O3", "-O1", "-Os"][seed_index / 2 % 5],
            ["-gdwarf-5", "-gdwarf-4"][(seed_index / 10 + seed_index / 2) % 2],
        ];
        let mut random = Random(seed);
        let structs = Structs::new(&mut random);
        let mut writer = Writer {
            random,
            structs,
            functions: String::new(),
            main: String::new(),
            names: 0,
            expected: Expected::new(),
        };
        let objects: Vec<_> = (0..writer.random.between(4, 8)).map(|_| writer.objects()).collect();
        for objects in &objects {
            for _ in 0..writer.random.between(1, 3) {
                writer.visit(objects);
            }
        }
        let source = format!(
            "{PRELUDE}{}{}int main(void) {{\n  long sum = 0;\n  \
             pool = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);\n\
             {}  printf(\"%ld\\n\", sum);\n}}\n",
            writer.structs.definitions(),
            writer.functions,
            writer.main
        );
        Self { compiler, source, expected: writer.expected }
    }
}

impl Writer {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn objects(&mut self) -> Objects {
        let ty = self.random.between(0, self.structs.count() - 1);
        let name = self.name("objects");
        let count = self.random.pick(&[1, 2, 5, 37, 300]);
        let size = format!("sizeof(struct s{ty})");
        let allocate = self.random.pick(&["calloc(1, ", "wrapped(", "carve("]);
        let kind = self.random.between(0, 4);
        match kind {
            0 => self.functions += &format!("{}struct s{ty} {name}[{count}];\n", self.random.pick(&["", "static "])),
            1 | 2 => self.main += &format!("  struct s{ty} *{name} = {allocate}{count} * {size});\n"),
            _ => {
                self.functions += &format!("struct s{ty} *{name}[{count}];\n");
                self.main += &format!("  for (long i = 0; i < {count} + none; i++) {name}[i] = {allocate}{size});\n");
            }
        }
        Objects { ty, count, name, scattered: kind > 2 }
    }

    /// Writes a function that accesses the objects in one of several styles, and the loop that calls it.
    fn visit(&mut self, objects: &Objects) {
        let rounds = self.random.between(1, 40);
        let times = (rounds * objects.count) as u64;
        let (function, linkage) = (self.name("visit"), self.random.pick(LINKAGES));
        let (ty, count) = (objects.ty, format!("{} + none", objects.count));
        let each = |argument: String| format!("for (long i = 0; i < {count}; i++) sum += {function}({argument}, i);");
        let all = format!("sum += {function}({}, {count});", objects.name);
        let embedded = self.structs.embedded(&mut self.random, ty);
        let (parameter, body, call) = match (self.random.between(0, 6), embedded) {
            (0 | 1, Some(inner)) => {
                let body = self.accesses("p->", inner.ty, Some((ty, &inner.name)), times);
                (
                    format!("struct s{} *p, long i", inner.ty),
                    body,
                    each(format!("&({})->{}", objects.pointer(), inner.name)),
                )
            }
            (2, Some(inner)) => {
                let outer = format!("struct s{ty} *p = (void *)((char *)q - offsetof(struct s{ty}, {})); ", inner.name);
                let body = outer + &self.accesses("p->", ty, None, times);
                (
                    format!("struct s{} *q, long i", inner.ty),
                    body,
                    each(format!("&({})->{}", objects.pointer(), inner.name)),
                )
            }
            (0 | 3, _) if objects.scattered => {
                let body = format!("for (long i = 0; i < n; i++) {{ {} }}", self.accesses("p[i]->", ty, None, times));
                (format!("struct s{ty} **p, long n"), body, all)
            }
            (0 | 3, _) => {
                let body = format!("for (long i = 0; i < n; i++) {{ {} }}", self.accesses("p[i].", ty, None, times));
                (format!("struct s{ty} *p, long n"), body, all)
            }
            (1 | 4, _) if !objects.scattered => {
                let accesses = self.accesses("p->", ty, None, times);
                let body = format!("long i = 0; for (struct s{ty} *end = p + n; p != end; p++, i++) {{ {accesses} }}");
                (format!("struct s{ty} *p, long n"), body, all)
            }
            (5, _) => {
                let body = self.accesses(&format!("((struct s{ty} *)p)->"), ty, None, times);
                ("void *p, long i".to_owned(), body, each(objects.pointer()))
            }
            _ => (format!("struct s{ty} *p, long i"), self.accesses("p->", ty, None, times), each(objects.pointer())),
        };
        self.functions +=
            &format!("{linkage} long {function}({parameter}) {{\n  long sum = 0;\n  {body}\n  return sum;\n}}\n");
        self.main += &format!("  for (long round = 0; round < {rounds} + none; round++) {call}\n");
    }

    /// Statements that each run `times` times. `within` is the struct and member in which the accessed struct lies.
    fn accesses(&mut self, object: &str, ty: usize, within: Option<(usize, &str)>, times: u64) -> String {
        let mut text = String::new();
        for _ in 0..self.random.between(1, 4) {
            let mut leaf = self.structs.leaf(&mut self.random, ty);
            let member = format!("ONCE({object}{})", leaf.expression);
            let (statement, counts) = match self.random.between(0, 3) {
                0 => (format!("{member} = i & 63; "), [0, times]),
                1 => (format!("{member} += 1; "), [times, times]),
                _ => (format!("sum += {member}; "), [times, 0]),
            };
            text += &statement;
            if let Some((outer, name)) = within {
                leaf.steps.insert(0, (outer, name.to_owned()));
            }
            self.expect(&leaf, counts);
        }
        text
    }

    fn expect(&mut self, leaf: &Leaf, counts: [u64; 2]) {
        for (depth, (ty, _)) in leaf.steps.iter().enumerate() {
            let path: Vec<_> = leaf.steps[depth..].iter().map(|(_, name)| name.as_str()).collect();
            let total = self.expected.entry((format!("s{ty}"), path.join("."))).or_default();
            *total = [total[0] + counts[0], total[1] + counts[1]];
        }
    }
}
