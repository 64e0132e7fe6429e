//! The root of the agent's executable image: what a program with no C library must define for itself.

#![no_std]
#![no_main]

#[global_allocator]
static ALLOCATOR: memops_agent::Allocator = memops_agent::Allocator;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    memops_agent::fail(format_args!("{info}"))
}

core::arch::global_asm!(include_str!("runtime.s"), boot = sym memops_agent::boot);
