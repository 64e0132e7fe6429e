//! Locks and waits.

use crate::join::{Named, Touch};
use crate::lock;
use crate::process::ProcessNames;
use memops_observed::{CallId, Class, ClassId, Offsets, Operand, locks as observed};
use memops_profile::StackId;
use memops_profile::locks::{Kind, Lock, Locks, OpenWait, Usage, Wait};
use std::collections::{BTreeMap, BTreeSet};

/// How many frames from the futex call a library's own function may be.
const LIBRARY_DEPTH: usize = 8;
/// Blocks of unknown type with more locks than this are arrays, whose locks are not named one by one.
const FEW_OFFSETS: usize = 16;

/// What a bare futex is when a function with this in its name waits on it, and whether that wait is idle.
const WAITING_FUNCTIONS: &[(&str, Kind, bool)] = &[
    ("__lll_lock_wait", Kind::Mutex, false),
    ("std::sys::sync::mutex::", Kind::Mutex, false),
    ("std::sys::sync::rwlock::", Kind::Rwlock, false),
    ("std::sys::sync::condvar::", Kind::Condvar, true),
    ("std::sys::sync::thread_parking::", Kind::Futex, true),
    ("std::thread::park", Kind::Futex, true),
    ("__atomic_futex_unsigned", Kind::Futex, true),
    ("std::barrier<", Kind::Barrier, true),
    ("std::__tree_barrier<", Kind::Barrier, true),
    ("std::latch::", Kind::Barrier, true),
    ("std::__atomic_semaphore", Kind::Semaphore, true),
    ("std::__atomic_wait", Kind::Futex, true),
    ("barrier_wait", Kind::Barrier, true),
];

/// The functions whose first argument is a lock. A call of any other may have reached one by a jump.
pub fn is_lock_function(name: &str) -> bool {
    const FAMILIES: &str = "pthread_mutex_ pthread_rwlock_ pthread_cond_ pthread_spin_ pthread_barrier_ mtx_ cnd_ sem_";
    const SLOW_PATHS: &str = "lock_contended read_contended write_contended";
    FAMILIES.split(' ').any(|family| name.trim_start_matches('_').starts_with(family))
        || name.contains("futex") && SLOW_PATHS.split(' ').any(|path| name.contains(path))
        || name.contains("parking_lot") && (name.contains("_slow") || name.contains("wait_until_internal"))
}

impl ProcessNames<'_> {
    pub fn locks(&self) -> Option<Locks> {
        let observed = self.observation.locks.as_ref()?;
        let mut sums: BTreeMap<String, Usage> = BTreeMap::new();
        let mut names = Vec::new();
        let mut offsets: BTreeMap<ClassId, usize> = BTreeMap::new();
        observed
            .locks
            .iter()
            .filter_map(|lock| lock.spot)
            .for_each(|spot| *offsets.entry(spot.class).or_default() += 1);
        for lock in &observed.locks {
            let mut usage = Usage::new(Kind::Futex);
            usage.add(&lock.usage, |call| self.lock_stack(call));
            if usage.kind == Kind::Futex {
                (usage.kind, usage.idle) = self.kind_by_waiter(&usage).unwrap_or((Kind::Futex, false));
            }
            let name =
                self.lock_name(lock, usage.kind, lock.spot.is_some_and(|spot| offsets[&spot.class] > FEW_OFFSETS));
            sums.entry(name.clone()).or_insert_with(|| Usage::new(Kind::Futex)).add(&usage, |stack| stack);
            names.push(name);
        }
        let locks: Vec<_> = sums.into_iter().map(|(name, usage)| Lock { name, usage }).collect();
        let index = |lock: u32| locks.partition_point(|known| known.name < names[lock as usize]) as u32;
        let waits = observed.waits.iter().map(|wait| Wait {
            lock: index(wait.lock),
            tid: wait.tid,
            op: wait.op.clone(),
            start_ns: wait.start_ns,
            wait_ns: wait.wait_ns,
            slept: wait.slept,
            result: wait.result,
            woken_by: wait.woken_by,
            runqueue_ns: wait.runqueue_ns,
            stack: self.lock_stack(wait.stack),
        });
        let open_waits = observed.open_waits.iter().map(|wait| OpenWait {
            lock: index(wait.lock),
            tid: wait.tid,
            wait_ns: wait.wait_ns,
            stack: self.lock_stack(wait.stack),
            owners: wait.owners.iter().map(|&(tid, call)| (tid, self.lock_stack(call))).collect(),
        });
        Some(Locks { waits: waits.collect(), open_waits: open_waits.collect(), locks })
    }

    /// Without the frames of lock libraries, which would pass for the program's own.
    fn lock_stack(&self, call: Option<CallId>) -> Option<StackId> {
        const WRAPPERS: [&str; 4] = ["parking_lot::", "lock_api::", "__gthread_", "std::__glibcxx_rwlock"];
        let is_wrapper = |name: &str| WRAPPERS.iter().any(|start| name.trim_start_matches('<').starts_with(start));
        let innermost = self.stack(call)?;
        let tables = lock(&self.namer.tables);
        let mut stack = innermost;
        while let (frame, Some(caller)) = tables.top(stack)
            && frame.function.as_deref().is_some_and(is_wrapper)
        {
            stack = caller;
        }
        Some(stack)
    }

    fn kind_by_waiter(&self, usage: &Usage) -> Option<(Kind, bool)> {
        let stack = usage.waiters.iter().max_by_key(|waiter| waiter.ns)?.stack;
        let profile = &lock(&self.namer.tables).profile;
        let nearest = || profile.frames_of(stack).take(LIBRARY_DEPTH).filter_map(|frame| frame.function.as_deref());
        let found = WAITING_FUNCTIONS.iter().find(|(part, ..)| nearest().any(|function| function.contains(part)));
        found.map(|&(_, kind, idle)| (kind, idle))
    }

    fn lock_name(&self, lock: &observed::Lock, kind: Kind, is_one_of_many: bool) -> String {
        let Some(spot) = lock.spot else {
            return if kind == Kind::Join { "thread join" } else { "malloc arena" }.to_owned();
        };
        let named = self.place(spot).or_else(|| self.place_by_calls(&lock.calls)).or_else(|| lock.location.clone());
        named.unwrap_or_else(|| match self.class(spot.class) {
            Class::Heap { stack, .. } if is_one_of_many => {
                format!("{} array from {}", kind.name(), self.allocation_site(*stack))
            }
            Class::Heap { stack, .. } => format!("block+{:#x} from {}", spot.offset, self.allocation_site(*stack)),
            Class::Static { start } => {
                let path = start.module.map_or("", |module| &self.modules[module.index()].path);
                format!("{}+{:#x}", file_name(path), start.address.wrapping_add(spot.offset))
            }
            _ => "(unknown)".to_owned(),
        })
    }

    /// The place that the callers' own types give to a lock, unless they disagree.
    fn place_by_calls(&self, calls: &[CallId]) -> Option<String> {
        let place = |call: &CallId| {
            let code = self.observation.calls[call.index()].address;
            let testimony = self.modules[code.module?.index()].testimony(code.address, Operand::CallArgument(0));
            let Named::Members { ty, paths } = Touch { testimony, offsets: Offsets::single(0), width: 1 }.by_code()
            else {
                return None;
            };
            self.own_place(self.type_id(ty), paths.first()?)
        };
        let mut places: BTreeSet<_> = calls.iter().filter_map(place).collect();
        places.pop_first().filter(|_| places.is_empty())
    }

    /// `open_pool() pool.c:12`: the innermost frame that is no library's constructor.
    fn allocation_site(&self, call: Option<CallId>) -> String {
        const LIBRARIES: [&str; 4] = ["std::", "core::", "alloc::", "__gnu_cxx::"];
        let stack = self.allocation_stack(call);
        let profile = &lock(&self.namer.tables).profile;
        let is_library = |name: &str| LIBRARIES.iter().any(|start| name.trim_start_matches('<').starts_with(start));
        let own = profile.frames_of(stack).find(|frame| !frame.function.as_deref().is_some_and(is_library));
        let Some(frame) = own.or_else(|| profile.frames_of(stack).next()) else { return "an unknown site".to_owned() };
        match (&frame.function, frame.file.as_deref().zip(frame.line)) {
            (Some(function), Some((file, line))) => format!("{function} {}:{line}", file_name(file)),
            (Some(function), None) => function.to_string(),
            (None, _) => format!("{}+{:#x}", file_name(frame.module.as_deref().unwrap_or_default()), frame.address),
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
