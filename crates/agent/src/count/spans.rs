//! The spans of addresses that [memos](super::memos) rely on. A change of the shadow there closes those memos.

use super::memos;
use crate::heap::blocks;
use crate::sync::Mutex;
use crate::{mappings, shadow};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use memops_wire::shadow::{GRANULE, SMALL};
use memops_wire::{Memo, OFFSET_BITS, PAGE};

/// Links stay when their memos move on, so all is forgotten once there are this many.
const MOST_LINKS: usize = 1 << 17;
/// How far to each side memory with no object of its own is looked at.
const LONGEST_RUN: u64 = 64 << 20;
const NO_LINK: u32 = u32::MAX;

pub static SPANS: Mutex<Spans> = Mutex::new(Spans { by_start: BTreeMap::new(), links: Vec::new() });
/// By a few bits of an object's start, how many spans it may have. It spares most frees the lock.
static OWNERS: [AtomicU32; 32768] = [const { AtomicU32::new(0) }; _];

pub struct Spans {
    /// No two overlap.
    by_start: BTreeMap<u64, Span>,
    /// A memo, and the previous link of the same span.
    links: Vec<(&'static Memo, u32)>,
}

/// Addresses that all lie in one object, or in none.
struct Span {
    end: u64,
    /// The start of the object.
    owner: u64,
    latest_link: u32,
}

fn spans_of(owner: u64) -> &'static AtomicU32 {
    &OWNERS[(owner >> 4 ^ owner >> 16) as usize % OWNERS.len()]
}

/// Lets `open` set a memo to addresses in the span around one whose shadow has `value`, if there can be such a span.
pub fn watch(address: u64, value: u32, memo: &'static Memo, open: impl FnOnce(&Range<u64>)) {
    let has_no_bounds = value & SMALL == 0 && shadow::extent(value).size == 0;
    let mappings = has_no_bounds.then(|| mappings::ALL.lock());
    let mut spans = SPANS.lock();
    if spans.links.len() == MOST_LINKS {
        spans.forget(0..u64::MAX);
        spans.links.clear();
    }
    let known = spans.by_start.range(..=address).next_back().filter(|(_, span)| address < span.end);
    let (range, owner) = match (known, mappings) {
        (Some((&start, span)), _) => (start..span.end, None),
        (None, Some(mappings)) => {
            let page = address / PAGE * PAGE;
            let area = mappings.at(address).map_or(page..page.saturating_add(PAGE), |(start, area)| start..area.end);
            let near = area.start.max(page.saturating_sub(LONGEST_RUN))..area.end.min(page.saturating_add(LONGEST_RUN));
            let Some(run) = shadow::pages_alike(page, near) else { return };
            (run, Some(0))
        }
        (None, None) => {
            let owner = address.wrapping_sub(shadow::cell(value, address) % (1 << OFFSET_BITS));
            (in_object(address, value, owner), Some(owner))
        }
    };
    if let Some(owner) = owner {
        spans.forget(range.clone());
        spans_of(owner).fetch_add(1, Relaxed);
        spans.by_start.insert(range.start, Span { end: range.end, owner, latest_link: NO_LINK });
    }
    let Spans { by_start, links } = &mut *spans;
    let span = by_start.get_mut(&range.start).expect("the span is there");
    links.push((memo, core::mem::replace(&mut span.latest_link, links.len() as u32)));
    open(&range);
}

/// The whole object, or the piece of it around the address where its size is unknown or others may be mixed in.
fn in_object(address: u64, value: u32, start: u64) -> Range<u64> {
    let size = match value & SMALL {
        _ if blocks::any_nested() => 0,
        0 => shadow::extent(value).size,
        _ => blocks::find(start).map_or(0, |block| block.size),
    };
    let object = Some(start..start + size).filter(|object| object.contains(&address));
    object.unwrap_or_else(|| shadow::leaf(address).run_around(address))
}

/// Closes the memos that rely on any of these addresses.
pub fn forget(range: Range<u64>) {
    SPANS.lock().forget(range);
}

/// The same, for the whole of an object that ends.
#[inline]
pub fn forget_object(object: Range<u64>) {
    if spans_of(object.start).load(Relaxed) != 0 {
        forget(object.start..object.end.next_multiple_of(GRANULE));
    }
}

/// In a forked child, whose threads' memos are gone.
pub fn start_again() {
    let mut spans = SPANS.lock();
    spans.links.clear();
    spans.forget(0..u64::MAX);
}

impl Spans {
    fn forget(&mut self, range: Range<u64>) {
        while let Some((&start, _)) =
            self.by_start.range(..range.end).next_back().filter(|(_, span)| span.end > range.start)
        {
            let span = self.by_start.remove(&start).expect("it was just found");
            spans_of(span.owner).fetch_sub(1, Relaxed);
            let mut next = span.latest_link;
            while let Some(&(memo, previous)) = self.links.get(next as usize) {
                if (start..span.end).contains(&memo.start.load(Relaxed)) {
                    memos::close(memo);
                }
                next = previous;
            }
        }
    }
}
