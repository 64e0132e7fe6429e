// build: rustc --edition 2021 -O -g
// A hash table and a raw `Arc` are held by pointers into their middles, and are no leaks. A cycle of `Rc` is one.
// record: --mode light
// expect: sorted(leak.kind for leak in view("leaks").leaks) == ["definite", "indirect"]
// expect: all(calls(leak, "lose_cycle") for leak in view("leaks").leaks)
use std::cell::RefCell;
use std::collections::HashMap;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

static TABLES: OnceLock<Vec<HashMap<u32, String>>> = OnceLock::new();
static SHARED: AtomicPtr<[u64; 4]> = AtomicPtr::new(std::ptr::null_mut());

struct Node(RefCell<Option<Rc<Node>>>);

#[inline(never)]
fn lose_cycle() {
    let first = black_box(Rc::new(Node(RefCell::new(None))));
    let second = black_box(Rc::new(Node(RefCell::new(Some(first.clone())))));
    *first.0.borrow_mut() = Some(second);
}

fn main() {
    let table = |size| (0..size).map(|key: u32| (key, key.to_string())).collect();
    black_box(TABLES.get_or_init(|| [1, 3, 7, 14, 1000].into_iter().map(table).collect()));
    black_box(&SHARED).store(Arc::into_raw(Arc::new([7; 4])).cast_mut(), Ordering::Relaxed);
    std::thread::spawn(|| black_box(std::thread::current().id())).join().unwrap();
    lose_cycle();
}
