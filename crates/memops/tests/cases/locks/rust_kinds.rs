// build: rustc --edition 2021 -O -g
// Rust's inlined locks show their slow paths, and what they hide is null. Channels and condvars are idle.
// record: --mode exact
// record: --mode light
// expect: lock("Store::rows").kind == "rwlock" and lock("Store::rows").contended == 1 and lock("Store::rows").slept == 1
// expect: lock("Store::rows").acquisitions is None and lock("Store::rows").hold_ns is None
// expect: calls(lock("Store::rows").waiters[0], "insert") and calls(lock("Store::rows").holders[0], "scan")
// expect: lock("Store::changed").kind == "condvar" and lock("Store::changed").idle and lock("Store::changed").timeouts == 1
// expect: [l.name for l in view("locks").locks if l.wait_ns > 0 and not l.idle] == ["rust_kinds::Store::rows"]
use std::sync::{Condvar, Mutex, RwLock, mpsc};
use std::{thread, time::Duration};

struct Store { rows: RwLock<Vec<u32>>, dirty: Mutex<bool>, changed: Condvar }

static STORE: Store = Store { rows: RwLock::new(Vec::new()), dirty: Mutex::new(false), changed: Condvar::new() };

#[inline(never)]
fn insert(store: &Store) { store.rows.write().unwrap().push(1) }

#[inline(never)]
fn scan(store: &'static Store) -> thread::JoinHandle<()> {
    let rows = store.rows.read().unwrap();
    let writer = thread::spawn(|| insert(store));
    // A waiting writer keeps new readers out.
    while store.rows.try_read().is_ok() {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(200));
    drop(rows);
    std::hint::black_box(writer)
}

fn main() {
    scan(&STORE).join().unwrap();
    drop(STORE.changed.wait_timeout(STORE.dirty.lock().unwrap(), Duration::from_millis(5)));
    let (_sender, receiver) = mpsc::channel::<u8>();
    println!("{:?}", receiver.recv_timeout(Duration::from_millis(50)));
}
