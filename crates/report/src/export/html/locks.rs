//! The section on locks, with a lane for each thread.

use super::document::{Block, Name, Row, Unit, good, heading, note, table, titled, warning};
use super::{Blocks, Context, flames};
use memops_analysis::locks::{self, Lock, Share, View};
use memops_analysis::words;
use serde::Serialize;
use std::collections::BTreeMap;

const MOST_LANES: usize = 200;
const MOST_STACKS: usize = 8;

#[derive(Serialize)]
pub struct Lane {
    name: String,
    /// The start, the length, the index of the lock, and whether the wait is idle.
    waits: Vec<(u64, u64, usize, bool)>,
}

pub fn section(context: &mut Context) -> Blocks {
    let view = locks::view(context.profile, context.query)?;
    if view.locks.iter().all(|lock| lock.is_routine) {
        return Ok(Vec::new());
    }
    let mut blocks = Vec::new();
    for cycle in &view.deadlocks {
        let steps: Vec<_> = (cycle.iter().zip(cycle.iter().cycle().skip(1)))
            .map(|(wait, next)| format!("Thread {} waits for {}, behind thread {}.", wait.tid, wait.lock, next.tid))
            .collect();
        blocks.push(warning(format!("deadlock\n{}", steps.join("\n"))));
    }
    blocks.push(match (view.wait_ns, view.inflated) {
        (0, _) => good("No thread waited for a lock."),
        (waited, false) => note(format!("Threads waited {} for locks.", words::duration(waited))),
        (waited, true) => note(format!(
            "Threads waited {} for locks. Exact mode lengthens holds and waits; light mode is nearer to a native run.",
            words::duration(waited)
        )),
    });
    let (idle, contended): (Vec<_>, Vec<_>) =
        view.locks.iter().filter(|lock| !lock.is_routine).partition(|lock| lock.idle);
    blocks.extend(table("locks", "wait", contended.into_iter().map(|lock| lock_row(context, lock))));
    blocks.extend(threads(&view, context.profile.run.duration_ns));
    let weights = [("lock_wait", "waiters", Unit::Nanoseconds), ("lock_holder", "holders", Unit::Nanoseconds)];
    blocks.extend(titled("Who waits, and behind whom", flames::of(context, &weights)));
    let idle = table("locks", "wait", idle.into_iter().map(|lock| lock_row(context, lock)));
    blocks.extend(titled("Idle waits, which are no contention", idle));
    let open = view.open_waits.iter().map(|wait| {
        let owners: Vec<_> = wait.owners.iter().map(|owner| owner.tid.to_string()).collect();
        Row::default()
            .with("lock", Unit::Code, Name::of(wait.lock))
            .with("thread", Unit::Number, u64::from(wait.tid))
            .with("wait", Unit::Nanoseconds, wait.wait_ns)
            .with("behind", Unit::Text, (!owners.is_empty()).then(|| Name::plain(owners.join(", "))))
            .opening([context.lines.stack(wait.stack)])
    });
    blocks.extend(titled("Still waiting at the end", table("waits", "wait", open)));
    Ok(blocks)
}

fn lock_row<'a>(context: &mut Context<'a>, lock: &Lock<'a>) -> Row {
    let blamed = if lock.idle { ("Woken by", &lock.wakers) } else { ("Behind", &lock.holders) };
    let lists = [("Waiters", &lock.waiters), blamed];
    let details: Vec<_> = lists.into_iter().flat_map(|(title, list)| titled(title, shares(context, list))).collect();
    Row::default()
        .with("lock", Unit::Code, Name::of(lock.name))
        .with("kind", Unit::Text, lock.kind.name())
        .with("wait", Unit::Nanoseconds, lock.wait_ns)
        .with("longest wait", Unit::Nanoseconds, lock.wait_percentiles.map(|waits| waits.max_ns))
        .with("held", Unit::Nanoseconds, lock.hold_ns)
        .with("acquisitions", Unit::Count, lock.acquisitions)
        .with("contended", Unit::Count, lock.contended)
        .with("slept", Unit::Count, lock.slept)
        .with("woken, not running", Unit::Nanoseconds, lock.runqueue_ns)
        .opening(details)
}

fn shares<'a>(context: &mut Context<'a>, shares: &[Share<'a>]) -> Option<Block> {
    let rows = shares.iter().take(MOST_STACKS).map(|share| {
        Row::default()
            .with("line", Unit::Code, share.stack.source())
            .with("wait", Unit::Nanoseconds, share.wait_ns)
            .with("waits", Unit::Count, share.waits)
            .opening([context.lines.stack(share.stack)])
    });
    table("stacks", "wait", rows)
}

fn threads(view: &View, duration_ns: u64) -> Vec<Block> {
    let indices: BTreeMap<_, _> = view.locks.iter().enumerate().map(|(index, lock)| (lock.name, index)).collect();
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for wait in &view.waits {
        let drawn = (wait.start_ns, wait.wait_ns, indices[wait.lock], wait.idle);
        threads.entry((wait.pid, wait.tid)).or_default().push(drawn);
    }
    if threads.is_empty() {
        return Vec::new();
    }
    let ends = view.waits.iter().map(|wait| wait.start_ns.saturating_add(wait.wait_ns));
    let more_threads = threads.len().saturating_sub(MOST_LANES) as u64;
    let lane =
        |((pid, tid), waits)| Lane { name: format!("{} {tid}", if pid == tid { "main" } else { "thread" }), waits };
    let picture = Block::Threads {
        end: ends.fold(duration_ns, u64::max),
        locks: view.locks.iter().map(|lock| Name::of(lock.name)).collect(),
        lanes: threads.into_iter().take(MOST_LANES).map(lane).collect(),
    };
    let left_out = [(view.waits_left_out, "shorter wait"), (more_threads, "later thread")];
    let notes = left_out.into_iter().filter(|(count, _)| *count > 0);
    let notes = notes.map(|(count, noun)| note(format!("The picture leaves out {}.", words::plural(count, noun))));
    [heading("Threads over time"), picture].into_iter().chain(notes).collect()
}
