//! Locks and waits. `S` names a stack, so that an observation can use these types before its stacks have names.

use crate::StackId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Locks {
    /// One for each name.
    pub locks: Vec<Lock>,
    /// The longest futex waits, by their start.
    pub waits: Vec<Wait>,
    pub open_waits: Vec<OpenWait>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub name: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Mutex,
    Rwlock,
    Condvar,
    Semaphore,
    Barrier,
    Join,
    Arena,
    Futex,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["mutex", "rwlock", "condvar", "semaphore", "barrier", "join", "arena", "futex"][self as usize]
    }

    /// Whether its waiters wait for something to happen, and not for their turn.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Condvar | Self::Semaphore | Self::Barrier | Self::Join)
    }
}

/// What all the instances of a lock went through. `None` is what cannot be seen for its kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage<S = StackId> {
    pub kind: Kind,
    pub idle: bool,
    pub acquisitions: Option<u64>,
    pub contended: Option<u64>,
    pub failed_trylocks: Option<u64>,
    pub futex_waits: u64,
    pub slept: u64,
    /// `None` when no wake-up was seen.
    pub runqueue_ns: Option<u64>,
    pub wait: Durations,
    pub hold: Option<Durations>,
    /// How many of the holds have an estimated length.
    pub untimed_holds: u64,
    pub futex_ops: BTreeMap<String, u64>,
    pub futex_errors: BTreeMap<String, u64>,
    pub waiters: Vec<StackTime<S>>,
    /// The waiting that each acquiring stack caused.
    pub holders: Vec<StackTime<S>>,
    /// The sleep that each waking stack ended.
    pub wakers: Vec<StackTime<S>>,
    /// The time for which each acquiring stack held it.
    pub holds: Vec<StackTime<S>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackTime<S = StackId> {
    pub stack: Option<S>,
    pub events: u64,
    pub ns: u64,
}

impl<S: Copy + Ord> Usage<S> {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            idle: kind.is_idle(),
            acquisitions: None,
            contended: None,
            failed_trylocks: None,
            futex_waits: 0,
            slept: 0,
            runqueue_ns: None,
            wait: Durations::default(),
            hold: None,
            untimed_holds: 0,
            futex_ops: BTreeMap::new(),
            futex_errors: BTreeMap::new(),
            waiters: Vec::new(),
            holders: Vec::new(),
            wakers: Vec::new(),
            holds: Vec::new(),
        }
    }

    /// Adds another instance, whose stacks `rename` translates. Of two kinds, the known one that waited more stays.
    pub fn add<T: Copy>(&mut self, more: &Usage<T>, rename: impl Fn(Option<T>) -> Option<S>) {
        let known = |kind, idle| kind != Kind::Futex || idle;
        if (known(more.kind, more.idle), more.wait.total_ns()) > (known(self.kind, self.idle), self.wait.total_ns()) {
            (self.kind, self.idle) = (more.kind, more.idle);
        }
        for (sum, more) in [
            (&mut self.acquisitions, more.acquisitions),
            (&mut self.contended, more.contended),
            (&mut self.failed_trylocks, more.failed_trylocks),
            (&mut self.runqueue_ns, more.runqueue_ns),
        ] {
            more.inspect(|&more| raise(sum.get_or_insert(0), more));
        }
        raise(&mut self.futex_waits, more.futex_waits);
        raise(&mut self.slept, more.slept);
        raise(&mut self.untimed_holds, more.untimed_holds);
        self.wait.add(&more.wait);
        more.hold.as_ref().inspect(|more| self.hold.get_or_insert_default().add(more));
        for (sums, more) in [(&mut self.futex_ops, &more.futex_ops), (&mut self.futex_errors, &more.futex_errors)] {
            more.iter().for_each(|(name, &count)| raise(sums.entry(name.clone()).or_default(), count));
        }
        for (sums, more) in [
            (&mut self.waiters, &more.waiters),
            (&mut self.holders, &more.holders),
            (&mut self.wakers, &more.wakers),
            (&mut self.holds, &more.holds),
        ] {
            more.iter().for_each(|more| add_stack(sums, rename(more.stack), more.events, more.ns));
        }
    }
}

pub fn raise(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// Adds to a list that is in the order of its stacks.
pub fn add_stack<S: Copy + Ord>(sums: &mut Vec<StackTime<S>>, stack: Option<S>, events: u64, ns: u64) {
    match sums.binary_search_by_key(&stack, |known| known.stack) {
        Ok(index) => {
            raise(&mut sums[index].events, events);
            raise(&mut sums[index].ns, ns);
        }
        Err(index) => sums.insert(index, StackTime { stack, events, ns }),
    }
}

/// A histogram, in which durations within a fifth of each other share a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Durations {
    /// The number and the sum of the durations in each group, shortest first.
    groups: Vec<(u64, u64)>,
    pub longest_ns: u64,
}

impl Durations {
    /// Adds durations that are all about as long.
    pub fn add_group(&mut self, count: u64, total_ns: u64, longest_ns: u64) {
        const GROUPS_PER_DOUBLING: f64 = 4.0;
        let rank = |(count, total): (u64, u64)| ((total as f64 / count as f64).log2() * GROUPS_PER_DOUBLING) as u32;
        if count == 0 {
            return;
        }
        self.longest_ns = self.longest_ns.max(longest_ns);
        match self.groups.binary_search_by_key(&rank((count, total_ns)), |&group| rank(group)) {
            Ok(index) => {
                raise(&mut self.groups[index].0, count);
                raise(&mut self.groups[index].1, total_ns);
            }
            Err(index) => self.groups.insert(index, (count, total_ns)),
        }
    }

    pub fn add(&mut self, more: &Self) {
        more.groups.iter().for_each(|&(count, total_ns)| self.add_group(count, total_ns, more.longest_ns));
    }

    pub fn count(&self) -> u64 {
        self.groups.iter().fold(0, |sum, group| sum.saturating_add(group.0))
    }

    pub fn total_ns(&self) -> u64 {
        self.groups.iter().fold(0, |sum, group| sum.saturating_add(group.1))
    }

    /// The mean of the group that holds this percentile.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let mut left = (u128::from(self.count()) * u128::from(percent)).div_ceil(100);
        let (count, total_ns) = self.groups.iter().find(|group| {
            left = left.saturating_sub(group.0.into());
            left == 0
        })?;
        Some(total_ns.checked_div(*count)?.min(self.longest_ns))
    }
}

/// One futex call that waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait<S = StackId> {
    /// An index into the process's locks.
    pub lock: u32,
    pub tid: u32,
    pub op: String,
    pub start_ns: u64,
    pub wait_ns: u64,
    pub slept: bool,
    /// What the kernel returned: a negative `errno` for an error. `None` if it never did.
    pub result: Option<i32>,
    pub woken_by: Option<u32>,
    /// The last part of the wait, from the waker's call on.
    pub runqueue_ns: Option<u64>,
    pub stack: Option<S>,
}

/// A wait that had not ended when the recording did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenWait<S = StackId> {
    /// An index into the process's locks.
    pub lock: u32,
    pub tid: u32,
    pub wait_ns: u64,
    pub stack: Option<S>,
    /// The threads that hold the lock, each with the stack that took it, or the thread that is being joined.
    pub owners: Vec<(u32, Option<S>)>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_fifth() {
        let mut durations = Durations::default();
        assert_eq!(durations.percentile(50), None);
        (1..=1000).rev().for_each(|step| durations.add_group(1, step * 1000, step * 1000));
        assert_eq!((durations.count(), durations.total_ns(), durations.longest_ns), (1000, 500_500_000, 1_000_000));
        for percent in [1, 50, 90, 99] {
            let exact = u64::from(percent) * 10_000;
            assert!(durations.percentile(percent).unwrap().abs_diff(exact) <= exact / 5, "{percent}");
        }
    }

    #[test]
    fn a_bare_futex_joins_the_lock_that_it_belongs_to() {
        let (mut word, mut lock) = (Usage::<StackId>::new(Kind::Futex), Usage::<StackId>::new(Kind::Mutex));
        word.wait.add_group(1, 500, 500);
        lock.contended = Some(2);
        word.add(&lock, |stack| stack);
        assert_eq!((word.kind, word.contended, word.acquisitions), (Kind::Mutex, Some(2), None));
    }
}
