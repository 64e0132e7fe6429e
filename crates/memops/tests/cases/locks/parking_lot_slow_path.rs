// build: rustc --edition 2021 -O -g
// parking_lot sleeps on a word of the thread's own, so the lock is the argument of its slow path. This stands in for it.
// record: --mode exact
// record: --mode light
// expect: lock("Pool::free").kind == "mutex" and lock("Pool::free").contended == 1 and lock("Pool::free").futex_waits == 1
// expect: lock("Pool::free").futex_ops.WAKE == 1 and calls(lock("Pool::free").waiters[0], "main")
// expect: view("leaks").leaks == [] and "double free" not in text()
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

extern "C" {
    fn syscall(number: i64, ...) -> i64;
}

mod parking_lot {
    pub mod raw_mutex {
        use crate::*;

        thread_local!(static PARKER: Box<u32> = Box::new(1));

        pub struct RawMutex;

        impl RawMutex {
            #[inline(never)]
            pub fn lock_slow(state: &AtomicU8) {
                PARKER.with(|word| unsafe { syscall(202, &**word, 128, 1, &[0i64, 1_000_000]) });
                state.store(1, SeqCst);
            }

            #[inline(never)]
            pub fn unlock_slow(state: &AtomicU8) {
                PARKER.with(|word| unsafe { syscall(202, &**word, 129, 1) });
                state.store(0, SeqCst);
            }
        }
    }
}

struct Pool { size: u64, free: AtomicU8 }

fn main() {
    let pool = std::hint::black_box(Box::new(Pool { size: 3, free: AtomicU8::new(0) }));
    parking_lot::raw_mutex::RawMutex::lock_slow(&pool.free);
    parking_lot::raw_mutex::RawMutex::unlock_slow(&pool.free);
    println!("{}", pool.size);
}
