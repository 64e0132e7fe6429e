//! The call or the tunable that would help.

use super::{Cause, Pin};
use crate::words::{self, total};
use memops_profile::malloc::{Allocator, Malloc, Slack};

/// Less free memory than this, or than this share of the resident size, is not worth a change.
const LEAST_BYTES: u64 = 1_000_000;
const LEAST_SHARE: f64 = 0.1;
/// Giving memory back this often, only to take it again, costs system calls and page faults that show.
const LEAST_RETURNS: u64 = 1000;

pub const TRIM: &str = "Call `malloc_trim(0)` after freeing much";
pub const SEPARATE: &str = "Keep the long-lived blocks in a pool of their own, or allocate them before the short-lived";

pub fn all(malloc: &Malloc, causes: &[Cause], pins: &[Pin]) -> Vec<String> {
    let mut advice = Vec::new();
    if let Some(ledger) = malloc.ledger {
        let matters = |bytes| bytes >= LEAST_BYTES && words::share(bytes, ledger.resident()) >= LEAST_SHARE;
        match ledger.slack {
            Some(slack) => on_slack(&mut advice, slack, pins, malloc.arenas.len(), &matters),
            None if matters(ledger.other) => advice.extend(on_other_allocator(malloc.allocator).map(String::from)),
            None => {}
        }
    }
    if malloc.allocator == Allocator::Glibc {
        on_churn(&mut advice, causes);
    }
    advice
}

pub fn on_waits(malloc: &Malloc, wait_ns: u64, duration_ns: u64) -> Option<String> {
    let cure = if malloc.arenas.iter().any(|arena| arena.threads > 1) {
        "Threads share arenas, and a higher `GLIBC_TUNABLES=glibc.malloc.arena_max=N` gives each its own"
    } else {
        "Each thread has an arena, so they meet where one frees another's blocks"
    };
    (malloc.allocator == Allocator::Glibc && words::share(wait_ns, duration_ns) >= LEAST_SHARE).then(|| {
        let waited = words::duration(wait_ns);
        format!(
            "Arena locks cost {waited}. {cure}. `glibc.malloc.tcache_count=N` has small blocks take them less often."
        )
    })
}

fn on_slack(advice: &mut Vec<String>, slack: Slack, pins: &[Pin], arenas: usize, matters: &dyn Fn(u64) -> bool) {
    if matters(slack.trimmable) {
        advice.push(format!("{TRIM}: it would return {}.", words::bytes(slack.trimmable)));
    }
    if matters(slack.pinned) {
        let worst = pins.iter().max_by_key(|pin| pin.bytes - pin.trimmable_bytes).and_then(|pin| pin.stack.origin());
        let first = worst.map(|origin| format!(" Start with those of {origin}.")).unwrap_or_default();
        advice.push(format!("{SEPARATE}: no tunable returns the {} that they pin.{first}", words::bytes(slack.pinned)));
    }
    if matters(slack.cached) && arenas > 1 {
        advice.push(format!(
            "{} arenas keep {} ready. `GLIBC_TUNABLES=glibc.malloc.arena_max=2` makes fewer of them, and \
             `glibc.malloc.trim_threshold=131072` keeps each from raising its own threshold.",
            arenas,
            words::bytes(slack.cached)
        ));
    }
    if matters(slack.overhead) {
        advice.push(format!(
            "Headers and padding take {}. Put small objects in arrays or in a pool.",
            words::bytes(slack.overhead)
        ));
    }
}

fn on_other_allocator(allocator: Allocator) -> Option<&'static str> {
    Some(match allocator {
        Allocator::Jemalloc => {
            "If `other` is free memory, `MALLOC_CONF=dirty_decay_ms:0` has jemalloc return it at once."
        }
        Allocator::Mimalloc => "If `other` is free memory, `mi_collect(true)` has mimalloc return it.",
        Allocator::Tcmalloc => {
            "If `other` is free memory, `MallocExtension_ReleaseFreeMemory()` has tcmalloc return it."
        }
        _ => return None,
    })
}

fn on_churn(advice: &mut Vec<String>, causes: &[Cause]) {
    let count = |names: &[&str]| total(causes.iter().filter(|c| names.contains(&c.name)).map(|cause| cause.events));
    let trims = count(&["memory_sbrk_less", "memory_heap_less"]);
    if trims >= LEAST_RETURNS {
        advice.push(format!(
            "The heap was cut back {} times. A higher `GLIBC_TUNABLES=glibc.malloc.trim_threshold=BYTES` keeps that memory for reuse.",
            words::exact(trims)
        ));
    }
    let unmapped = count(&["munmap"]);
    if unmapped >= LEAST_RETURNS {
        advice.push(format!(
            "{} blocks were mapped and unmapped one by one. Reuse them, or set \
             `GLIBC_TUNABLES=glibc.malloc.mmap_threshold=BYTES` above their size (at most 32 MiB).",
            words::exact(unmapped)
        ));
    }
}
