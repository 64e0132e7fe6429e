//! Which functions are those of locks.

use memops_wire::locks::Action::*;
use memops_wire::locks::Function;
use memops_wire::locks::Kind::*;

/// The number that the agent knows a function by.
pub fn function(name: &str) -> Option<u8> {
    c_library(name).or_else(|| rust(name)).map(Function::number)
}

/// Whether a lock's function ends by calling this one, which frees blocks and so must run in plain sight.
pub fn escapes(name: &str) -> bool {
    name == "_dl_deallocate_tls"
}

fn c_library(name: &str) -> Option<Function> {
    Some(match name.strip_prefix("pthread_").unwrap_or(name) {
        "mtx_lock" => Function(Mutex, Lock),
        "mtx_timedlock" => Function(Mutex, Take),
        "mtx_trylock" => Function(Mutex, Try),
        "mtx_unlock" => Function(Mutex, Release),
        "cnd_wait" | "cnd_timedwait" => Function(Condvar, Take),
        "cnd_signal" | "cnd_broadcast" => Function(Condvar, Wake),
        "sem_wait" | "sem_timedwait" | "sem_clockwait" => Function(Semaphore, Take),
        "sem_trywait" => Function(Semaphore, Try),
        "sem_post" => Function(Semaphore, Wake),
        "thrd_join" => Function(Join, Take),
        _ if !name.starts_with("pthread_") => return None,
        "mutex_lock" => Function(Mutex, Lock),
        "mutex_timedlock" | "mutex_clocklock" => Function(Mutex, Take),
        "mutex_trylock" | "spin_trylock" => Function(Mutex, Try),
        "mutex_unlock" => Function(Mutex, Release),
        "spin_unlock" => Function(Mutex, EndSpin),
        "spin_lock" => Function(Mutex, Spin),
        "rwlock_rdlock" | "rwlock_wrlock" => Function(RwLock, Lock),
        "rwlock_timedrdlock" | "rwlock_clockrdlock" => Function(RwLock, Take),
        "rwlock_timedwrlock" | "rwlock_clockwrlock" => Function(RwLock, Take),
        "rwlock_tryrdlock" | "rwlock_trywrlock" => Function(RwLock, Try),
        "rwlock_unlock" => Function(RwLock, Release),
        "cond_wait" | "cond_timedwait" | "cond_clockwait" => Function(Condvar, Take),
        "cond_signal" | "cond_broadcast" => Function(Condvar, Wake),
        "barrier_wait" => Function(Barrier, Take),
        "join" | "timedjoin_np" | "clockjoin_np" => Function(Join, Take),
        "tryjoin_np" => Function(Join, Try),
        _ => return None,
    })
}

/// The slow paths of Rust's locks, by the crate and the last two parts of their path in either mangling.
#[rustfmt::skip]
const RUST: &[(&str, &str, Function)] = &[
    ("3std", "5Mutex14lock_contended", Function(Mutex, SlowTake)),
    ("3std", "6RwLock14read_contended", Function(RwLock, SlowTake)),
    ("3std", "6RwLock15write_contended", Function(RwLock, SlowTake)),
    ("11parking_lot", "8RawMutex9lock_slow", Function(Mutex, SlowTake)),
    ("11parking_lot", "8RawMutex11unlock_slow", Function(Mutex, SlowWake)),
    ("11parking_lot", "9RawRwLock19lock_exclusive_slow", Function(RwLock, SlowTake)),
    ("11parking_lot", "9RawRwLock16lock_shared_slow", Function(RwLock, SlowTake)),
    ("11parking_lot", "9RawRwLock20lock_upgradable_slow", Function(RwLock, SlowTake)),
    ("11parking_lot", "9RawRwLock12upgrade_slow", Function(RwLock, SlowTake)),
    ("11parking_lot", "9RawRwLock21unlock_exclusive_slow", Function(RwLock, SlowWake)),
    ("11parking_lot", "9RawRwLock18unlock_shared_slow", Function(RwLock, SlowWake)),
    ("11parking_lot", "9RawRwLock22unlock_upgradable_slow", Function(RwLock, SlowWake)),
    ("11parking_lot", "9RawRwLock14downgrade_slow", Function(RwLock, SlowWake)),
    ("11parking_lot", "7Condvar19wait_until_internal", Function(Condvar, SlowTake)),
    ("11parking_lot", "7Condvar15notify_one_slow", Function(Condvar, SlowWake)),
    ("11parking_lot", "7Condvar15notify_all_slow", Function(Condvar, SlowWake)),
];

fn rust(symbol: &str) -> Option<Function> {
    // A closure's symbol has its function's path inside it, and a generic function's has those of its arguments.
    let symbol = symbol.split(".llvm.").next()?;
    let path = match symbol.strip_prefix("_ZN") {
        Some(legacy) => legacy.split_at_checked(legacy.len().checked_sub("17h0123456789abcdefE".len())?)?.0,
        None => symbol.strip_prefix("_RNv")?,
    };
    RUST.iter().find(|(library, end, _)| path.ends_with(end) && path.contains(library)).map(|known| known.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_paths_are_found_in_both_manglings() {
        let slow = Some(Function(Mutex, SlowTake));
        assert_eq!(rust("_ZN11parking_lot9raw_mutex8RawMutex9lock_slow17h0123456789abcdefE"), slow);
        assert_eq!(rust("_RNvMNtNtNtNtCs1_3std3sys4sync5mutex5futexNtB2_5Mutex14lock_contended.llvm.7"), slow);
        assert_eq!(rust("_RNCNvMs1_NtCs1_11parking_lot9raw_mutexNtB7_8RawMutex9lock_slow0B9_"), None);
        assert_eq!(rust("_ZN4mine5Mutex14lock_contended17h0123456789abcdefE"), None);
    }

    #[test]
    fn only_the_c_librarys_names_are_its_functions() {
        assert_eq!(c_library("pthread_join"), Some(Function(Join, Take)));
        assert_eq!([c_library("join"), c_library("mutex_lock"), c_library("pthread_once")], [None; 3]);
    }
}
