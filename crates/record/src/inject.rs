//! Putting the agent and a segment into a process that the kernel has just loaded a program into.

use crate::image::AGENT;
use crate::session::Session;
use crate::{procfs, x86};
use memops_sys::process::LiftedLimits;
use memops_sys::shared::Segment;
use memops_sys::trace::{Registers, Stop, Tracee};
use memops_wire::{self as wire, Config, Header, Mailbox, PAGE, Start, Tables};
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use zerocopy::IntoBytes;

pub const PAYLOAD: usize = offset_of!(Header, mailbox) + offset_of!(Mailbox, payload);

/// Address space, of which only what is used costs memory.
pub const SEGMENT_BYTES: u64 = 2 << 30;
const SMALLEST_SEGMENT: u64 = 8 << 20;
const CODE_BYTES: u64 = 1 << 30;
const SMALLEST_CODE: u64 = 4 << 20;
/// What counts as the limit on address space when the kernel reserves memory for all of it.
const STRICT_LIMIT: u64 = 4 << 30;
const LINE_BYTES: u64 = 64;

fn config(session: &Session, limits: &LiftedLimits) -> Config {
    let limit = limits.ceiling().min(if procfs::overcommit_is_strict() { STRICT_LIMIT } else { u64::MAX });
    let level = |level: memops_profile::CacheLevel| {
        ((level.bytes / LINE_BYTES / u64::from(level.ways)).max(1) as u32, level.ways)
    };
    let [(l1_sets, l1_ways), (ll_sets, ll_ways)] =
        session.options.cache.map_or([(0, 0); 2], |cache| [cache.l1, cache.ll].map(level));
    Config {
        segment_bytes: (limit / 16).clamp(SMALLEST_SEGMENT, SEGMENT_BYTES).next_multiple_of(PAGE),
        code_bytes: (limit / 32).clamp(SMALLEST_CODE, CODE_BYTES).next_multiple_of(PAGE),
        count_accesses: session.options.count_accesses.into(),
        l1_sets,
        l1_ways,
        ll_sets,
        ll_ways,
        sharing_threshold: session.options.sharing_threshold,
        logs_first: (!session.options.without_log).into(),
    }
}

/// An empty segment that a process may attach.
pub fn new_segment(bytes: u64, pid: u32) -> io::Result<Segment> {
    let segment = Segment::new(bytes as usize).map_err(|error| {
        io::Error::other(format!("no System V shared memory ({error}); see kernel.shmmax, shmall and shmmni"))
    })?;
    procfs::user(pid).inspect(|&user| segment.give_to(user));
    Ok(segment)
}

/// Leaves the tracee stopped at the agent's first instruction, or on failure at the program's.
pub fn inject(session: &Session, tracee: &mut Tracee) -> io::Result<Segment> {
    run_to_syscall_stop(tracee)?;
    let (pid, registers) = (tracee.tid(), tracee.registers()?);
    let (pc, stack_pointer) = x86::position(&registers).ok_or_else(|| io::Error::other("it is a 32-bit program"))?;
    let memory =
        procfs::memory(pid).map_err(|error| io::Error::other(format!("its memory cannot be read ({error})")))?;

    let limits = LiftedLimits::of(pid);
    let config = config(session, &limits);
    let mut segment = new_segment(config.segment_bytes, pid)?;
    let header = segment.head_mut::<Header>();
    (header.config, header.tables) = (config, Tables::laid_out(config.segment_bytes));
    let mappings: Vec<wire::Mapping> = procfs::mappings(pid)?.iter().map(procfs::Mapping::to_wire).collect();
    let start =
        Start { pc, stack_pointer, entry: procfs::entry_point(pid).unwrap_or(pc), mappings: mappings.len() as u64 };
    segment.write(PAYLOAD, &[start.as_bytes(), mappings.as_bytes()].concat());

    let mut first_instruction = x86::SYSCALL_INSTRUCTION;
    memory.read_exact_at(&mut first_instruction, pc)?;
    memory.write_all_at(&x86::SYSCALL_INSTRUCTION, pc)?;
    let mapped = map(tracee, &registers, &segment).and_then(|()| memory.write_all_at(&AGENT.bytes, wire::IMAGE));
    memory.write_all_at(&first_instruction, pc)?;
    tracee.set_registers(&if mapped.is_ok() {
        x86::moved_to(&registers, AGENT.entry, AGENT.end)
    } else {
        registers
    })?;
    mapped.map(|()| segment)
}

fn map(tracee: &mut Tracee, registers: &Registers, segment: &Segment) -> io::Result<()> {
    let protection = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;
    let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE) as u64;
    syscall(tracee, registers, libc::SYS_mmap, [wire::IMAGE, AGENT.end - wire::IMAGE, protection, flags, u64::MAX, 0])?;
    syscall(tracee, registers, libc::SYS_shmat, [segment.id() as u64, wire::SEGMENT, 0, 0, 0, 0])
}

/// Has the tracee make a system call with the instruction at its program counter.
fn syscall(tracee: &mut Tracee, registers: &Registers, number: i64, arguments: [u64; 6]) -> io::Result<()> {
    tracee.set_registers(&x86::for_syscall(registers, number, arguments))?;
    run_to_syscall_stop(tracee)?;
    run_to_syscall_stop(tracee)?;
    match x86::syscall_result(&tracee.registers()?) {
        error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32)),
        _ => Ok(()),
    }
}

/// The program has no handlers yet, so a signal that comes meanwhile can be delivered at once.
fn run_to_syscall_stop(tracee: &mut Tracee) -> io::Result<()> {
    let mut stop = Stop::Syscall;
    loop {
        tracee.resume(stop, true)?;
        stop = tracee.wait_own();
        match stop {
            Stop::Syscall => return Ok(()),
            Stop::Gone => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
            _ => {}
        }
    }
}
