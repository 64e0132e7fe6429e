//! The vsyscall page of old static binaries. The kernel would return from it straight into the program's own code.

use super::Call;
use crate::arch::NOT_MADE;
use crate::thread::Thread;
use crate::{mappings, os};

const PAGE: u64 = 0xffff_ffff_ff60_0000;
const ENTRIES: [(u64, u32); 3] =
    [(PAGE, os::__NR_gettimeofday), (PAGE + 0x400, os::__NR_time), (PAGE + 0x800, os::__NR_getcpu)];

/// Does the work of the entry at the thread's `pc`. Returns false if there is none.
pub fn emulate(thread: &mut Thread) -> bool {
    let context = &mut thread.context;
    let entry = ENTRIES.iter().find(|(address, _)| *address == context.pc);
    let Some(&(_, number)) = entry.filter(|_| mappings::ALL.lock().at(PAGE).is_some()) else { return false };
    let result = Call { number, arguments: context.vsyscall_arguments() }.make();
    if result != NOT_MADE {
        context.return_from_vsyscall(result);
    }
    true
}
