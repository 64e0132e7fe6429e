//! The memory that allocators have mapped. Outside its live blocks it holds no pointer of the program's.

use crate::segment;
use crate::sync::Mutex;
use crate::thread::Thread;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::HookKind;

/// Starts and ends, in order. Only the holder of the mappings' lock takes this, so a fork finds it free.
static RANGES: Mutex<Vec<[u64; 2]>> = Mutex::new(Vec::new());

/// Notes a new mapping, if the thread is in an allocator. Nothing may be noted there yet.
pub fn add(thread: &Thread, range: Range<u64>) {
    if !thread.context.bare || thread.hook.hook.kind as u8 > HookKind::Internal as u8 {
        return;
    }
    let mut ranges = RANGES.lock();
    let first = ranges.partition_point(|&[_, end]| end < range.start);
    let touching = first..ranges.partition_point(|&[start, _]| start <= range.end);
    let join = |all: [u64; 2], part: &[u64; 2]| [all[0].min(part[0]), all[1].max(part[1])];
    let joined = ranges[touching.clone()].iter().fold([range.start, range.end], join);
    ranges.splice(touching, [joined]);
    publish(&ranges);
}

pub fn remove(range: Range<u64>) {
    let mut ranges = RANGES.lock();
    let first = ranges.partition_point(|&[_, end]| end <= range.start);
    let after = ranges.partition_point(|&[start, _]| start < range.end);
    if first < after {
        let rest = [[ranges[first][0], range.start], [range.end, ranges[after - 1][1]]];
        ranges.splice(first..after, rest.into_iter().filter(|[start, end]| start < end));
        publish(&ranges);
    }
}

fn publish(ranges: &[[u64; 2]]) {
    let [address, length] = &segment::header().heap_space;
    address.store(ranges.as_ptr() as u64, Relaxed);
    length.store(ranges.len() as u64, Relaxed);
}
