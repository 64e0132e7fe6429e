//! Code that is changed through `/proc/self/mem`, which ignores its protection.
//!
//! Any file counts as that one once its position is the address of code. Being wrong only costs a translation.

use super::Call;
use crate::code_cache::CACHE;
use crate::{mappings, os};
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The descriptor that was last moved to the address of code.
static AT_CODE: AtomicU32 = AtomicU32::new(u32::MAX);

fn holds_code(range: Range<u64>) -> bool {
    mappings::ALL.lock().any_executable(range)
}

/// Looks at a call that succeeded.
pub fn follow(call: Call, result: u64) {
    let [descriptor, _, _, offset, ..] = call.arguments;
    let written = match call.number {
        os::__NR_lseek if holds_code(result..result.saturating_add(1)) => {
            return AT_CODE.store(descriptor as u32, Relaxed);
        }
        os::__NR_pwrite64 | os::__NR_pwritev | os::__NR_pwritev2 => offset..offset.saturating_add(result),
        os::__NR_write | os::__NR_writev if descriptor as u32 == AT_CODE.load(Relaxed) => {
            // SAFETY: the call only asks for the position.
            let end = unsafe { os::call(os::__NR_lseek, [descriptor, 0, os::SEEK_CUR.into()]) } as u64;
            end.saturating_sub(result)..end
        }
        _ => return,
    };
    if holds_code(written.clone()) {
        CACHE.lock().invalidate(written);
    }
}
