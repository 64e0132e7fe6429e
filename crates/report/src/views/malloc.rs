//! `report malloc`.

use super::heap::TYPE_WIDTH;
use crate::table::{Cell, Column, Table};
use crate::{Line, Page, Show, Style, parts, phrases};
use memops_analysis::malloc::{Arena, Cause, Firing, Pin, View, by_origin};
use memops_analysis::{Stack, names, words};
use memops_profile::malloc::Allocator;

const PINS: usize = 5;
const ARENAS: usize = 16;
const CAUSES: usize = 10;
const FIRINGS: usize = 10;
const NAMED_THREADS: usize = 4;
const BAR_WIDTH: usize = 12;
const INDENT: usize = 2;

impl Show for View<'_> {
    fn text(&self, page: &mut Page) {
        ledger(page, self);
        if !self.advice.is_empty() {
            page.heading("What would help");
            self.advice.iter().for_each(|advice| page.wrapped("  - ", Style::Plain, advice));
        }
        pins(page, self.pinned_by.as_deref().unwrap_or_default());
        arenas(page, self);
        causes(page, &self.causes);
        firings(page, "Settings", self.firings.iter().filter(|firing| firing.is_setting()));
        firings(page, "Retries and failures", self.firings.iter().filter(|firing| firing.is_trouble()));
        events(page, self);
    }

    fn cut(&mut self, top: usize) {
        self.firings.truncate(top);
        self.causes.truncate(top);
        self.pinned_by.iter_mut().for_each(|pins| pins.truncate(top));
    }
}

fn measured<'a>(bytes: Option<u64>) -> Cell<'a> {
    bytes.map_or(Line::new(Style::Faint, "?"), parts::bytes).into()
}

fn origin(stack: Stack) -> Cell {
    stack.origin().map_or("".into(), Cell::Source)
}

fn ledger(page: &mut Page, view: &View) {
    let (Some(ledger), Some(resident)) = (&view.ledger, view.resident_bytes) else {
        return page.warning(
            "resident memory was not measured\nit needs a program that exits, or `memops snapshot PID` while it runs",
        );
    };
    let live = view.live_bytes.map(|live| format!(", for {} in live blocks", words::bytes(live))).unwrap_or_default();
    page.heading(format!("{} resident at the end{live}", words::bytes(resident)));
    let columns =
        [Column::left(""), Column::right(""), Column::right(""), Column::left("").spare(), Column::left("").optional()];
    let mut table = Table::new(columns);
    for (label, bytes, meaning) in ledger.rows() {
        let wasted = if label.starts_with("free") { bytes } else { None };
        table.row([
            label.into(),
            measured(bytes),
            bytes.map(|bytes| words::percent(bytes, resident)).unwrap_or_default().into(),
            parts::bar(bytes.unwrap_or(0), wasted.unwrap_or(0), resident, BAR_WIDTH).into(),
            Line::new(Style::Faint, meaning).into(),
        ]);
    }
    table.write(page, INDENT);
    if ledger.overhead.is_none() {
        page.note(match view.allocator {
            Allocator::Unknown | Allocator::Glibc => "No allocator was found.".into(),
            Allocator::Custom => {
                "Free memory is measured only in glibc's allocator, and this program has another.".into()
            }
            other => {
                format!("Free memory is measured only in glibc's allocator, and this is {}.", phrases::allocator(other))
            }
        });
    }
    if view.processes > 1 {
        page.note(format!(
            "This is process {}, the largest of {}: --process PID shows another.",
            view.pid, view.processes
        ));
    }
}

fn pins(page: &mut Page, pins: &[Pin]) {
    /// Every heap has a few partly used pages.
    const LEAST_BYTES: u64 = 16 << 10;
    let pins = &pins[..pins.partition_point(|pin| page.options.expand || pin.bytes >= LEAST_BYTES)];
    if pins.is_empty() {
        return;
    }
    page.heading("Live blocks that keep free memory resident");
    let shown = page.top(pins, PINS);
    for pin in shown {
        let mut text = format!("behind {}", words::plural(pin.blocks, "block"));
        text.extend(pin.type_name.map(|name| format!(" of {}", names::shorten(name, TYPE_WIDTH))));
        text.extend((pin.trimmable_bytes > 0).then(|| format!("; {} is trimmable", words::bytes(pin.trimmable_bytes))));
        page.wrapped(Line::spaces(INDENT).with(Style::Bad, words::bytes(pin.bytes) + " "), Style::Plain, text);
        parts::stack(page, pin.stack, 2 * INDENT);
    }
    page.more(shown.len(), pins.len(), "site");
}

fn arenas(page: &mut Page, view: &View) {
    let Some(arenas) = &view.arenas else { return };
    page.heading(words::plural(arenas.len() as u64, "arena"));
    let numbers = ["heaps", "size", "live", "free", "threads"].map(Column::right);
    let mut table =
        Table::new([Column::left("arena")].into_iter().chain(numbers).chain([Column::left("their ids").optional()]));
    let shown = page.top(arenas, ARENAS);
    for arena in shown {
        table.row([
            arena.name.as_str().into(),
            arena.heaps.map_or(Line::new(Style::Faint, "?"), parts::count).into(),
            measured(arena.mapped_bytes),
            measured(arena.live_bytes),
            measured(arena.free_bytes),
            parts::count(arena.threads).into(),
            Line::new(Style::Faint, thread_ids(arena)).into(),
        ]);
    }
    table.write(page, INDENT);
    page.more(shown.len(), arenas.len(), "arena");
    if view.arena_lock_waits > 0 {
        let (waits, waited) = (words::plural(view.arena_lock_waits, "wait"), words::duration(view.arena_lock_wait_ns));
        page.wrapped(
            "  ",
            Style::Plain,
            format!("{waits} on their locks took {waited}: `{}`", page.command(&["locks"])),
        );
    }
    if let Some((times, wait_ns)) = view.events.get("memory_arena_reuse_wait").zip(view.arena_reuse_wait_ns) {
        let (times, waited) = (words::plural(*times, "time"), words::duration(wait_ns));
        page.wrapped("  ", Style::Plain, format!("A thread found every arena busy {times}, and waited {waited}."));
    }
}

fn thread_ids(arena: &Arena) -> String {
    let mut ids: Vec<_> = arena.tids.iter().take(NAMED_THREADS).map(u32::to_string).collect();
    ids.extend((arena.threads > ids.len() as u64).then(|| "…".into()));
    ids.join(" ")
}

fn causes(page: &mut Page, causes: &[Cause]) {
    let causes = if page.options.expand { causes.to_vec() } else { by_origin(causes) };
    let causes = &causes[..causes.partition_point(|cause| cause.moved_bytes() > 0)];
    if causes.is_empty() {
        return;
    }
    page.heading("Memory taken from the system and given back");
    let numbers = ["times", "taken", "given back"].map(Column::right);
    let mut table = Table::new([Column::left("event")].into_iter().chain(numbers).chain([Column::left("caused by")]));
    let shown = page.top(causes, CAUSES);
    for cause in shown {
        let amounts = [parts::count(cause.events), parts::bytes(cause.grown_bytes), parts::bytes(cause.returned_bytes)];
        table.row([cause.name.into()].into_iter().chain(amounts.map(Cell::Fixed)).chain([origin(cause.stack)]));
    }
    table.write(page, INDENT);
    page.more(shown.len(), causes.len(), "cause");
    for cause in if page.options.expand { shown } else { &[] } {
        page.heading(format!("{}, {}", cause.name, words::bytes(cause.moved_bytes())));
        parts::stack(page, cause.stack, INDENT);
    }
}

fn firings<'a>(page: &mut Page, title: &str, firings: impl Iterator<Item = &'a Firing<'a>>) {
    let firings: Vec<_> = firings.collect();
    if firings.is_empty() {
        return;
    }
    page.heading(title);
    let mut table = Table::new([Column::right(""), Column::left(""), Column::left(""), Column::left("").optional()]);
    let shown = page.top(&firings, FIRINGS);
    for firing in shown {
        let time = Line::new(Style::Faint, words::duration(firing.time_ns));
        table.row([time.into(), firing.name.into(), firing.text.as_str().into(), origin(firing.stack)]);
    }
    table.write(page, INDENT);
    page.more(shown.len(), firings.len(), "event");
}

fn events(page: &mut Page, view: &View) {
    if view.events.is_empty() && view.calls.is_empty() {
        return;
    }
    page.heading("Events");
    let mut table = Table::new([Column::left(""), Column::right("")]);
    view.events
        .iter()
        .chain(&view.calls)
        .for_each(|(name, count)| table.row([(*name).into(), words::exact(*count).into()]));
    table.write(page, INDENT);
    page.note(match (view.source, view.allocator) {
        ("probes", _) => "The memory_* events come from glibc's probes.",
        (_, Allocator::Glibc) => {
            "This glibc has no probes, so the memory_* events are inferred from its calls and system calls."
        }
        _ => "These are the system calls that were made inside the allocator.",
    });
}
