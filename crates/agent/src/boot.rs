//! The first thing that runs in the process, before the program's first instruction.

use crate::thread::Thread;
use crate::{
    arch, code_cache, count, dispatch, heap, mappings, memory, modules, os, recorder, segment, shadow, signals, stacks,
    syscall,
};
use memops_wire::{Mapping, Start};
use zerocopy::FromBytes;

/// The most of an unlimited stack that is marked as stack.
const LARGEST_STACK: u64 = 1 << 30;

pub extern "C" fn boot() -> ! {
    let (start, rest) = Start::read_from_prefix(recorder::payload()).expect("the payload is larger than this");
    memory::start();
    syscall::limits::start();
    segment::prepare();
    shadow::start();
    heap::classes::start();
    stacks::start();
    count::start();
    code_cache::start();

    let thread = Thread::claim();
    thread.context.start_program(start.pc, start.stack_pointer);
    thread.install();
    signals::ending::start();
    signals::start(thread);

    for bytes in rest.chunks(size_of::<Mapping>()).take(start.mappings as usize) {
        let mut mapping = Mapping::read_from_bytes(bytes).expect("the chunk is one mapping");
        if (mapping.start..mapping.end).contains(&start.stack_pointer) {
            mapping.start =
                mapping.start.min((mapping.end - os::limit(os::RLIMIT_STACK)[0].min(LARGEST_STACK)) & !0xfff);
            thread.stack = shadow::mark_stack(mapping.start..mapping.end);
        }
        let area = mappings::Area::new(mapping.end, mapping.protection, mapping.file != 0, false);
        mappings::ALL.lock().insert(mapping.start, area);
    }
    // The dynamic linker and the libraries' constructors touch the program's data before its own code runs.
    modules::identify(&mut mappings::ALL.lock(), start.entry);
    arch::run_on_own_stack(thread, dispatch::start)
}
