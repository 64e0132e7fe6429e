// build: rustc -Copt-level=2 -g
// Places stop at the atomic, and skip the `Arc` around the program's type.
// expect: shared("false") == [{"scoped_threads::Stats::sent", "scoped_threads::Stats::received"}]
// expect: "#[repr(align(64))]" in text("sharing") and "#[repr(C" in text("advice")
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
#[repr(align(16))]
struct Stats {
    sent: AtomicU64,
    received: AtomicU64,
}

#[inline(never)]
fn work(stats: &Stats, sends: bool) {
    for _ in 0..50_000 {
        if sends { stats.sent.fetch_add(1, Relaxed) } else { stats.received.fetch_add(1, Relaxed) };
    }
}

fn main() {
    let stats = Arc::new(Stats::default());
    std::thread::scope(|scope| {
        scope.spawn(|| work(&stats, true));
        scope.spawn(|| work(&stats, false));
    });
}
