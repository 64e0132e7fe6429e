//! `report locks`.

use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts};
use memops_analysis::locks::{Lock, OpenWait, Percentiles, Share, View};
use memops_analysis::{names, words};
use std::collections::BTreeMap;

const ROWS: usize = 15;
const DETAILED: usize = 3;
const STACKS: usize = 3;
const OPEN_WAITS: usize = 8;
/// A lock or a stack with less of the waiting than this is detailed only with `-E`.
const LEAST_SHARE: f64 = 0.02;
const NAME_WIDTH: usize = 72;

impl Show for View<'_> {
    fn text(&self, page: &mut Page) {
        let expand = page.options.expand;
        let (idle, locks): (Vec<_>, Vec<_>) =
            self.locks.iter().filter(|lock| expand || !lock.is_routine).partition(|lock| lock.idle);
        if locks.is_empty() && idle.is_empty() {
            return page.line("The program used no lock that can be seen.");
        }
        self.deadlocks.iter().for_each(|cycle| deadlock(page, cycle));
        match self.wait_ns {
            0 => page.heading("No thread waited for a lock"),
            wait_ns => page.heading(format!("Threads waited {} for locks", words::duration(wait_ns))),
        }
        if self.inflated && self.wait_ns > 0 {
            page.note("The slowdown of exact mode inflates holds and waits: time them with `--mode light`.");
        }
        contention(page, &locks);
        let most = if expand { ROWS } else { DETAILED };
        let matters = |lock: &&&Lock| expand || words::share(lock.wait_ns, self.wait_ns) >= LEAST_SHARE;
        page.top(&locks, most).iter().filter(matters).for_each(|lock| details(page, lock));
        idle_waits(page, &idle);
        if expand {
            page.top(&idle, most).iter().filter(|lock| lock.wait_ns > 0).for_each(|lock| details(page, lock));
            wakeups(page, self);
        }
        open_waits(page, self);
    }

    fn cut(&mut self, top: usize) {
        self.locks.truncate(top);
        self.wakeups.truncate(top);
    }
}

fn faint(text: &str) -> Line {
    Line::new(Style::Faint, text)
}

fn time(ns: Option<u64>) -> Line {
    ns.map_or(faint("-"), |ns| if ns == 0 { faint(".") } else { words::duration(ns).into() })
}

fn count(value: Option<u64>) -> Line {
    value.map_or(faint("-"), parts::count)
}

fn contention(page: &mut Page, locks: &[&Lock]) {
    if locks.is_empty() {
        return;
    }
    let mut table = Table::new([
        Column::left("lock"),
        Column::left("kind").spare(),
        Column::right("wait"),
        Column::right("acquired"),
        Column::right("contended"),
        Column::right("slept").spare(),
        Column::right("held"),
        Column::left("behind").optional(),
    ]);
    let shown = page.top(locks, ROWS);
    for lock in shown {
        let counts = [lock.acquisitions, lock.contended, Some(lock.slept)].map(count);
        let figures = [lock.kind.name().into(), time(Some(lock.wait_ns))].into_iter().chain(counts);
        let figures = figures.chain([time(lock.hold_ns)]).map(Cell::Fixed);
        table.row([Cell::Name(lock.name)].into_iter().chain(figures).chain(first_source(&lock.holders)));
    }
    page.blank();
    table.write(page, 0);
    page.more(shown.len(), locks.len(), "lock");
    if shown.iter().any(|lock| lock.acquisitions.is_none()) {
        page.note("A dash is what cannot be seen, as when a lock's fast path is inlined.");
    }
}

fn first_source<'a>(shares: &[Share<'a>]) -> Option<Cell<'a>> {
    shares.first()?.stack.source().map(Cell::Source)
}

fn details(page: &mut Page, lock: &Lock) {
    page.heading(names::shorten(lock.name, NAME_WIDTH));
    let mut fact = |title: &str, facts: Vec<String>| {
        if !facts.is_empty() {
            page.listed(faint(&format!("  {title:<7}")), &facts);
        }
    };
    fact("wait", spread(lock.wait_percentiles));
    let estimated =
        (lock.untimed_holds > 0).then(|| format!("{} estimated", words::plural(lock.untimed_holds, "hold")));
    fact("hold", spread(lock.hold_percentiles).into_iter().chain(estimated).collect());
    fact("calls", outcomes(lock));
    let listed = |counts: &BTreeMap<String, u64>| -> Vec<String> {
        counts.iter().map(|(name, &calls)| format!("{} {name}", words::exact(calls))).collect()
    };
    fact("futex", [listed(&lock.futex_ops), listed(&lock.futex_errors)].concat());
    stacks(page, lock, &lock.waiters, "waiting");
    match lock.hold_ns {
        Some(_) => stacks(page, lock, &lock.holders, "behind a holder that took it"),
        None if lock.idle => stacks(page, lock, &lock.wakers, "until woken"),
        None => stacks(page, lock, &lock.holders, "behind a holder that released it"),
    }
}

fn spread(percentiles: Option<Percentiles>) -> Vec<String> {
    let named = |at: Percentiles| [("median", at.p50_ns), ("90%", at.p90_ns), ("99%", at.p99_ns), ("max", at.max_ns)];
    percentiles.into_iter().flat_map(named).map(|(name, ns)| format!("{name} {}", words::duration(ns))).collect()
}

fn outcomes(lock: &Lock) -> Vec<String> {
    let at_once = lock.acquisitions.zip(lock.contended).map_or(0, |(all, contended)| all.saturating_sub(contended));
    let counts = [
        (at_once, "did not wait"),
        (lock.futex_waits.saturating_sub(lock.slept), "entered the kernel and did not sleep"),
        (lock.slept, "slept"),
        (lock.failed_trylocks.unwrap_or(0), "tried and failed"),
        (lock.timeouts, "timed out"),
    ];
    let counts = counts.into_iter().filter(|&(calls, _)| calls > 0);
    let runnable = lock.runqueue_ns.filter(|&ns| ns > 0);
    (counts.map(|(calls, outcome)| format!("{} {outcome}", words::exact(calls))))
        .chain(runnable.map(|ns| format!("{} spent woken but not yet running", words::duration(ns))))
        .collect()
}

fn stacks(page: &mut Page, lock: &Lock, shares: &[Share], role: &str) {
    let expand = page.options.expand;
    let matters = |share: &&Share| expand || words::share(share.wait_ns, lock.wait_ns) >= LEAST_SHARE;
    for share in shares.iter().take(if expand { ROWS } else { STACKS }).filter(matters) {
        let amount = format!("{} ({})", words::duration(share.wait_ns), words::percent(share.wait_ns, lock.wait_ns));
        page.line(Line::spaces(2).with(Style::Bad, amount).then(format!(" {role}")));
        parts::stack(page, share.stack, 6);
    }
}

fn idle_waits(page: &mut Page, locks: &[&Lock]) {
    if locks.is_empty() {
        return;
    }
    page.heading("Idle waits, which are no contention");
    let mut table = Table::new([
        Column::left("on"),
        Column::left("kind").optional(),
        Column::right("wait"),
        Column::right("slept"),
        Column::right("timeouts").optional(),
        Column::left("waiter"),
        Column::left("woken by").optional(),
    ]);
    let shown = page.top(locks, ROWS);
    for lock in shown {
        let [slept, timeouts] = [lock.slept, lock.timeouts].map(parts::count);
        let figures = [lock.kind.name().into(), time(Some(lock.wait_ns)), slept, timeouts].map(Cell::Fixed);
        let sources = [&lock.waiters, &lock.wakers].map(|shares| first_source(shares).unwrap_or("".into()));
        table.row([Cell::Name(lock.name)].into_iter().chain(figures).chain(sources));
    }
    table.write(page, 0);
    page.more(shown.len(), locks.len(), "row");
}

fn wakeups(page: &mut Page, view: &View) {
    if view.wakeups.is_empty() {
        return;
    }
    page.heading("Who woke whom");
    let mut table = Table::new(["thread", "woke", "times", "after waiting"].map(Column::right));
    let shown = page.top(&view.wakeups, ROWS);
    for pair in shown {
        let [waker, woken] = [pair.waker, pair.woken].map(|tid| Line::from(tid.to_string()));
        table.row([waker, woken, parts::count(pair.times), time(Some(pair.wait_ns))].map(Cell::Fixed));
    }
    table.write(page, 0);
    page.more(shown.len(), view.wakeups.len(), "pair");
    if view.waits_left_out > 0 {
        page.note(format!("These leave out {}.", words::plural(view.waits_left_out, "shorter wait")));
    }
}

fn deadlock(page: &mut Page, cycle: &[OpenWait]) {
    page.blank();
    page.line(Line::new(Style::Bad, format!("Deadlock of {}", words::plural(cycle.len() as u64, "thread"))));
    cycle.iter().for_each(|wait| open_wait(page, wait));
}

fn open_waits(page: &mut Page, view: &View) {
    let is_shown = |wait: &&OpenWait| view.deadlocks.iter().flatten().any(|shown| shown.tid == wait.tid);
    let waits: Vec<_> = view.open_waits.iter().filter(|wait| !is_shown(wait)).collect();
    if !waits.is_empty() {
        page.heading("Still waiting at the end");
        let shown = page.top(&waits, OPEN_WAITS);
        shown.iter().for_each(|wait| open_wait(page, wait));
        page.more(shown.len(), waits.len(), "thread");
    }
}

fn open_wait(page: &mut Page, wait: &OpenWait) {
    let lead = format!("  thread {} has waited {} for ", wait.tid, words::duration(wait.wait_ns));
    page.line(Line::from(lead).with(Style::Strong, names::shorten(wait.lock, NAME_WIDTH)));
    parts::stack(page, wait.stack, 6);
    for owner in wait.owners.iter().take(STACKS) {
        let line = Line::from(format!("    behind thread {}", owner.tid));
        page.line(match owner.stack.source() {
            Some(source) => line.then(", which took it at ").with(Style::Link, source.to_string()),
            None => line,
        });
    }
}
