//! The `mem*` and `str*` functions, counted by what they mean.
//!
//! Their code loads whole vectors past a string's end and stores some bytes twice. So each call counts as one access
//! for each buffer, over the bytes that it logically needs, worked out once it has returned.

use crate::count::{self, totals};
use crate::thread::Thread;
use memops_wire::HookKind::{self, *};
use memops_wire::{Operand, READS, TotalKind, WRITES};

pub fn handles(kind: HookKind) -> bool {
    (Memcpy as u8..=Strpbrk as u8).contains(&(kind as u8))
}

/// Strings that a function has just gone over, with characters of this many bytes. Lengths are in characters.
#[derive(Clone, Copy)]
struct Text(u64);

impl Text {
    fn at(self, string: u64, index: u64) -> u32 {
        // SAFETY: callers stop where the function itself had to stop, and it did not fault.
        unsafe {
            match self.0 {
                1 => (string as *const u8).add(index as usize).read_volatile().into(),
                _ => (string as *const u32).add(index as usize).read_unaligned(),
            }
        }
    }

    /// With the terminator, unless the limit comes first.
    fn extent(self, string: u64, limit: u64) -> u64 {
        (0..limit).find(|&index| self.at(string, index) == 0).map_or(limit, |index| index + 1)
    }

    fn whole(self, string: u64) -> u64 {
        self.extent(string, u64::MAX)
    }

    /// Up to and with the first character that differs or ends both.
    fn compared(self, a: u64, b: u64, limit: u64, fold: bool) -> u64 {
        let key = |unit: u32| if fold { (unit as u8).to_ascii_lowercase().into() } else { unit };
        let stops = |&index: &u64| self.at(a, index) == 0 || key(self.at(a, index)) != key(self.at(b, index));
        (0..limit).find(stops).map_or(limit, |index| index + 1)
    }

    /// Up to and with the character that a search found.
    fn found(self, string: u64, result: u64) -> Option<u64> {
        (result != 0).then(|| result.wrapping_sub(string) / self.0 + 1)
    }
}

pub fn on_return(thread: &mut Thread) {
    if count::paused() {
        return;
    }
    let ([a, b, c, d], result) = (thread.hook.arguments, thread.context.result());
    let (kind, text) = (thread.hook.hook.kind, Text(thread.hook.hook.unit.into()));
    let frame = thread.context.frame();
    let mut touch = |operand, direction, address, characters: u64| {
        let access = count::calls::access(thread, &frame, operand, direction);
        count::range(thread, access, address, characters * text.0);
    };
    // How much is read through the first two arguments, and where and how much is written through the first.
    let (first, second, written) = match kind {
        Memcpy => (0, c, (a, c)),
        Memset => (0, 0, (a, c)),
        Bzero => (0, 0, (a, b)),
        Memcmp => (c, c, (a, 0)),
        Memchr => (text.found(a, result).unwrap_or(c), 0, (a, 0)),
        Memrchr => {
            let start = if result != 0 { result } else { a };
            return touch(Operand::Argument0, READS, start, a + c - start);
        }
        Memmem => {
            touch(Operand::Argument2, READS, c, d);
            (text.found(a, result).map_or(b, |found| found + d - 1), 0, (a, 0))
        }
        Strlen => (result + 1, 0, (a, 0)),
        Strnlen => (b.min(result + 1), 0, (a, 0)),
        Strchr | Rawmemchr => (text.found(a, result).unwrap_or_else(|| text.whole(a)), 0, (a, 0)),
        Strrchr => (text.whole(a), 0, (a, 0)),
        Strcmp | Strncmp | Strcasecmp | Strncasecmp => {
            let limit = if matches!(kind, Strncmp | Strncasecmp) { c } else { u64::MAX };
            let compared = text.compared(a, b, limit, matches!(kind, Strcasecmp | Strncasecmp));
            (compared, compared, (a, 0))
        }
        Strcpy => (0, text.whole(a), (a, text.whole(a))),
        Strncpy => (0, text.extent(a, c), (a, c)),
        Strcat | Strncat => {
            let read = text.extent(b, if kind == Strncat { c } else { u64::MAX });
            let added = read + u64::from(read == 0 || text.at(b, read - 1) != 0);
            let kept = text.whole(a).saturating_sub(added);
            (kept + 1, read, (a + kept * text.0, added))
        }
        Strstr => {
            let needle = text.whole(b);
            (text.found(a, result).map_or_else(|| text.whole(a), |found| found + needle - 2), needle, (a, 0))
        }
        Strspn => (result + 1, text.whole(b), (a, 0)),
        Strpbrk => (text.found(a, result).unwrap_or_else(|| text.whole(a)), text.whole(b), (a, 0)),
        _ => return,
    };
    for (operand, direction, (address, characters)) in [
        (Operand::Argument0, READS, (a, first)),
        (Operand::Argument1, READS, (b, second)),
        (Operand::Argument0, WRITES, written),
    ] {
        if characters != 0 {
            touch(operand, direction, address, characters);
        }
    }
    if second != 0 && written.1 != 0 {
        totals::add(thread, TotalKind::Copy, frame, second * text.0);
    }
}
