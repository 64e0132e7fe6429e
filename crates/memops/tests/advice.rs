//! The definitions that `report advice` prints compile, and do what it says.

mod common;

use common::Sandbox;
use serde_json::Value;

const C: &str = r#"#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct item item;
@
int main(void) {
    volatile item *items = aligned_alloc(64, 4096 * sizeof *items);
    for (int i = 0; i < 20 * 4096; i++) {
        volatile item *it = &items[i * 1237 % 4096];
        it->key = it->number = i, it->live = 1;
    }
    printf("%d %zu\n", items[1].number, sizeof items->grid + sizeof items->range.low + sizeof items->compare(0, 0));
}"#;

const C_ITEM: &str = "struct item {
    uint64_t key;
    int (*compare)(const void *, const void *);
    const char *const names[7];
    union { int number; float real; };
    short grid[4][9];
    struct { char low, high; } range;
    _Alignas(16) char buffer[32];
    unsigned live : 1, colour : 3;
};";

const CPP: &str = "#include <map>
#include <memory>
#include <string>
#include <vector>
struct Base { virtual ~Base() {} int id; };
@
int main() {
    std::vector<item> items(4096);
    for (int i = 0; i < 20 * 4096; i++) {
        volatile item &it = items[i * 1237 % 4096];
        it.key = it.weight = i, it.live = true;
    }
    return items[1].name.size() + items[1].id;
}";

const CPP_ITEM: &str = "class item : public Base {
public:
    long key;
    std::string name;
    std::map<std::string, int> index;
    int weight;
    std::unique_ptr<item> next;
    char buffer[80];
    bool live;
};";

const RUST: &str = r#"#![allow(warnings)]
use std::{collections::HashMap, sync::atomic::AtomicU64};
enum Kind { Plain, Fancy }
@
#[inline(never)]
fn touch(it: &mut item, i: usize) { it.key += i as u64; it.weight += 1; it.live = true; }
fn main() {
    let new = |_| item {
        key: 0, names: vec![], index: HashMap::new(), weight: 0, next: None, label: "", kind: Kind::Plain,
        hits: AtomicU64::new(0), buffer: [0; 80], live: false,
    };
    let mut items: Vec<_> = (0..4096).map(new).collect();
    (0..40 * 4096).for_each(|i| touch(&mut items[i * 1237 % 4096], i));
    std::hint::black_box(&items);
}"#;

const RUST_ITEM: &str = "#[repr(C)] struct item {
    key: u64, names: Vec<String>, index: HashMap<u32, Vec<u8>>, weight: u32, next: Option<Box<Kind>>,
    label: &'static str, kind: Kind, hits: AtomicU64, buffer: [u8; 80], live: bool,
}";

fn record(sandbox: &Sandbox, compiler: &str, file: &str, source: &str) -> Value {
    let program = sandbox.compile(compiler, file, source);
    assert_eq!(sandbox.memops(&["record", "-q", "--", program.to_str().unwrap()]).status, 0);
    sandbox.json(&["report", "advice", "-C", "item"])["advice"][0].clone()
}

fn follow_advice(compiler: &str, file: &str, program: &str, item: &str) {
    let sandbox = Sandbox::new();
    let advice = record(&sandbox, compiler, file, &program.replace('@', item));
    let proposal = &advice["proposals"][0];
    assert_eq!(proposal["kind"], "reorder", "{advice}");
    let then = record(&sandbox, compiler, file, &program.replace('@', proposal["definition"].as_str().unwrap()));
    assert_eq!((&then["size"], &then["order"]), (&proposal["size"], &advice["order"]));
    let error = then["l1_misses_before"].as_f64().unwrap() / advice["l1_misses_after"].as_f64().unwrap() - 1.0;
    assert!(error.abs() < 0.2, "{advice}\n{then}");
}

#[test]
fn a_c_definition_is_ready_to_paste() {
    follow_advice("cc -O2 -g", "items.c", C, C_ITEM);
}

#[test]
fn a_cpp_definition_is_ready_to_paste() {
    follow_advice("c++ -O2 -g", "items.cpp", CPP, CPP_ITEM);
}

#[test]
fn a_rust_definition_is_ready_to_paste() {
    follow_advice("rustc --edition=2021 -Copt-level=1 -g", "items.rs", RUST, RUST_ITEM);
}

#[test]
fn the_advice_on_the_demo_ends_its_false_sharing() {
    let sandbox = Sandbox::new();
    let kinds = |source: &str| {
        sandbox.compile("cc -O2 -g -pthread", "demo.c", source);
        assert_eq!(sandbox.memops(&["record", "-q", "--", "./demo"]).status, 0);
        let findings = sandbox.json(&["report"])["findings"].as_array().unwrap().clone();
        findings.iter().map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let source = sandbox.memops(&["demo", "--source"]).stdout;
    let found = kinds(&source);
    assert!(
        ["false_sharing", "layout", "never_read"].iter().all(|kind| found.contains(&kind.to_string())),
        "{found:?}"
    );

    let advice = sandbox.json(&["report", "advice", "-C", "stats"]);
    let definition = advice["advice"][0]["proposals"][0]["definition"].as_str().unwrap();
    let renamed = source.replace("struct stats {", &format!("{definition}struct old_stats {{"));
    assert!(!kinds(&renamed).contains(&"false_sharing".to_owned()));
}
