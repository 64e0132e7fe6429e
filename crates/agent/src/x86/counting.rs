//! The code that counts an access.
//!
//! A site starts with a call into the agent, which is small and quick to write. Once it is hot, `exact` mode counts it
//! inline and `light` mode drops it. The inline code has three steps, and leaves any miss to the agent:
//!
//! 1. The thread's filter says that the line is in the modelled cache, and where its shadow is.
//! 2. The shadow turns the address into a cell.
//! 3. A small cell is counted in the thread's front table, and any other in a lattice.

use super::decode::Decoded;
use super::emit::Condition::{Above, Equal, NotEqual};
use super::emit::Size::{Long, Quad};
use super::emit::{Arithmetic, Emitter, Place, Unbound, at, indexed, op, own, own_element, register};
use super::operand::memory_operand;
use super::translate::Translator;
use super::{CONTEXT, Context, R9, R10, R11, RAX, RDI, RSI, THREAD, stubs, vector};
use crate::count::{self, Access, Counters, Event, Filter, FilterEntry, SiteCache, Treatment, sites};
use crate::thread::{Block, Public, Thread};
use alloc::vec::Vec;
use core::mem::offset_of;
use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register as Named};
use memops_wire::{self as wire, Lattice, Operand, Slot, shadow};

const FILTER: usize = offset_of!(Block, public) + offset_of!(Public, filter);
const COUNTERS: usize = THREAD + offset_of!(Thread, counters);
const SITE_CACHE: usize = offset_of!(Block, site_cache);
const SPILL: usize = CONTEXT + offset_of!(Context, spill);
const STRING_POINTERS: usize = CONTEXT + offset_of!(Context, string_pointers);
/// The thread's control block, from `%fs`: its own address and the stack protector's value.
const CONTROL_BLOCK: core::ops::Range<u64> = 0..0x38;

fn direction(access: OpAccess) -> u8 {
    match access {
        OpAccess::Read | OpAccess::CondRead => wire::READS,
        OpAccess::Write | OpAccess::CondWrite => wire::WRITES,
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => wire::READS | wire::WRITES,
        _ => 0,
    }
}

/// Whether the memory operand is none of the program's data.
fn is_uncounted(instruction: &Instruction) -> bool {
    let in_control_block = instruction.segment_prefix() == Named::FS
        && (instruction.memory_base(), instruction.memory_index()) == (Named::None, Named::None)
        && CONTROL_BLOCK.contains(&instruction.memory_displacement64());
    in_control_block
        || instruction.memory_base() == Named::RSP
        || instruction.memory_size().size() == 0
        || matches!(instruction.mnemonic(), Mnemonic::Clflush | Mnemonic::Clflushopt | Mnemonic::Clwb | Mnemonic::Xlatb)
}

/// Emits a call of the agent that returns to wherever the result is bound.
fn call(code: &mut Emitter, event: Event, access: Access) -> Unbound {
    code.constant(R10, access.word(event));
    let back = code.load_label(R9);
    code.jump().bind(stubs::address(&stubs::memops_access));
    back
}

impl Translator<'_> {
    fn access(&self, instruction: &Instruction, operand: Operand, width: usize, direction: u8) -> Access {
        let (pc, module) = (instruction.ip(), self.source.module);
        let site = sites::intern(wire::Site { pc, module, width: width as u16, operand: operand as u8, direction });
        Access { site, width: width as u16, direction }
    }

    fn call_here(&mut self, event: Event, access: Access) {
        call(&mut self.hot, event, access).bind(self.hot.here);
        self.loaded = [false; 3];
    }

    pub fn count_before(&mut self, decoded: &Decoded, info: &InstructionInfo) {
        let instruction = &decoded.instruction;
        if instruction.is_string_instruction() && count::exact() {
            self.hot.quad(op::STORE, RSI, own(STRING_POINTERS));
            self.hot.quad(op::STORE, RDI, own(STRING_POINTERS + 8));
        }
        let Some(operand) = memory_operand(instruction).or(vector::implicit_operand(instruction)) else { return };
        let direction = direction(info.op_access(operand));
        if direction == 0 || is_uncounted(instruction) {
            return;
        }
        if let Some(shape) = vector::Shape::of(instruction) {
            if count::exact() {
                let access = self.access(instruction, Operand::Memory, 0, direction);
                self.spill_vector_operands(instruction, &shape);
                self.call_here(Event::Vector, access);
            }
            return;
        }
        let access = self.access(instruction, Operand::Memory, instruction.memory_size().size(), direction);
        match sites::treatment(access) {
            Treatment::Drop => {}
            Treatment::Call(event) => {
                self.address(instruction);
                self.call_here(event, access);
            }
            Treatment::Inline { mostly_small } => {
                self.address(instruction);
                self.inline(access, mostly_small, decoded.flags_live);
            }
        }
    }

    /// A string instruction's extent is known only afterwards, from how far its pointers moved.
    pub fn count_after(&mut self, instruction: &Instruction, info: &InstructionInfo) {
        if !instruction.is_string_instruction() || !count::exact() {
            return;
        }
        for index in 0..instruction.op_count() {
            let (operand, event) = match instruction.op_kind(index) {
                OpKind::MemorySegRSI => (Operand::StringSource, Event::StringSource),
                OpKind::MemoryESRDI => (Operand::StringDestination, Event::StringDestination),
                _ => continue,
            };
            let access = self.access(instruction, operand, 0, direction(info.op_access(index)));
            self.hot.constant(R11, instruction.memory_size().size() as u64);
            self.call_here(event, access);
        }
    }

    /// Counts the access at the address in r11.
    fn inline(&mut self, access: Access, mostly_small: bool, flags_live: bool) {
        let (hot, cold) = (&mut self.hot, &mut self.cold);
        if flags_live {
            hot.quad(op::STORE, RAX, own(SPILL));
            hot.bytes(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
        }
        let mut site = Site { access, done: Vec::new() };
        site.filter(hot, cold);
        hot.quad(op::LOAD, R10, register(R11));
        hot.shift_right(Quad, R10, shadow::GRANULE.ilog2());
        hot.long_op(op::LOAD, R10, indexed(R9, R10, 4, 0));
        hot.test_low_byte(R10, shadow::SMALL as u8);
        hot.jump_if(if mostly_small { Equal } else { NotEqual }).bind(cold.here);
        let (small, large);
        if mostly_small {
            large = site.large(cold);
            site.done.push(cold.jump());
            small = site.small(hot);
        } else {
            small = site.small(cold);
            site.done.push(cold.jump());
            large = site.large(hot);
        }
        site.small_miss(cold, small);
        site.large_miss(cold, large);
        site.done.into_iter().for_each(|branch| branch.bind(hot.here));
        if flags_live {
            hot.bytes(&[0x04, 0x7f, 0x9e]); // add al, 0x7f; sahf
            hot.quad(op::LOAD, RAX, own(SPILL));
        }
        self.loaded = [false; 3];
    }
}

/// The inline code of one site, while it is being written.
struct Site {
    access: Access,
    /// Branches to the end of it.
    done: Vec<Unbound>,
}

/// The branches out of a step when it misses, and the address at which a later hit rejoins it.
struct Misses<const N: usize> {
    branches: [Unbound; N],
    hit: u64,
}

impl Site {
    fn call(&mut self, code: &mut Emitter, event: Event) {
        self.done.push(call(code, event, self.access));
    }

    /// Leaves the biased address of the shadow's leaf in r9.
    fn filter(&mut self, hot: &mut Emitter, cold: &mut Emitter) {
        let field = |offset| own_element(FILTER + offset, R9, 1);
        let tag = field(offset_of!(FilterEntry, tag));
        let shift = count::filter_shift();
        let entry_of = |code: &mut Emitter, offset: u16| {
            code.long_op(op::LEA, R9, at(R11, offset.into()));
            code.shift_right(Long, R9, shift - size_of::<FilterEntry>().ilog2());
            code.arithmetic(
                Long,
                Arithmetic::And,
                register(R9),
                (size_of::<Filter>() - size_of::<FilterEntry>()) as i32,
            );
        };
        let differs = |code: &mut Emitter, offset: u16| {
            code.quad(op::LEA, R10, at(R11, offset.into()));
            code.shift_right(Quad, R10, shift);
            code.quad(op::CMP, R10, tag);
            code.jump_if(NotEqual)
        };
        let note_use = |code: &mut Emitter| {
            if count::models_cache() {
                code.store_byte(field(offset_of!(FilterEntry, used)), 1);
            }
        };
        // The entry is the first byte's and the tag the last byte's, so an access that straddles lines differs too.
        let last = self.access.width - 1;
        entry_of(hot, 0);
        differs(hot, last).bind(cold.here);
        let hit = hot.here;
        note_use(hot);
        hot.quad(op::LOAD, R9, field(offset_of!(FilterEntry, leaf)));

        if last > 0 {
            let first_missing = differs(cold, 0);
            entry_of(cold, last);
            let last_missing = differs(cold, last);
            note_use(cold);
            entry_of(cold, 0);
            cold.jump().bind(hit);
            [first_missing, last_missing].into_iter().for_each(|branch| branch.bind(cold.here));
        }
        self.call(cold, Event::Miss);
    }

    /// Counts in the front table. The shadow's value is in r10.
    fn small(&mut self, code: &mut Emitter) -> Misses<1> {
        code.long_op(op::ADD, R11, register(R10));
        code.constant(R10, u64::from(self.access.site) << 32);
        code.quad(op::ADD, R11, register(R10));
        code.crc32(R10, R11);
        code.long_op(op::AND, R10, own(COUNTERS + offset_of!(Counters, front.mask)));
        code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, front.address)));
        code.quad(op::CMP, R11, at(R10, offset_of!(Slot, key) as i32));
        let misses = Misses { branches: [code.jump_if(NotEqual)], hit: code.here };
        code.increment(at(R10, offset_of!(Slot, counts.accesses) as i32));
        misses
    }

    /// Tries the other slot of the pair.
    fn small_miss(&mut self, code: &mut Emitter, misses: Misses<1>) {
        misses.branches[0].bind(code.here);
        code.arithmetic(Quad, Arithmetic::Xor, register(R10), size_of::<Slot>() as i32);
        code.quad(op::CMP, R11, at(R10, offset_of!(Slot, key) as i32));
        code.jump_if(Equal).bind(misses.hit);
        self.call(code, Event::SmallCell);
    }

    fn latest_lattice(&self) -> Place {
        own(SITE_CACHE + offset_of!(SiteCache, latest) + 4 * self.access.site as usize)
    }

    /// Counts in the lattice that the site used last. The shadow's value is in r10.
    fn large(&mut self, code: &mut Emitter) -> Misses<2> {
        code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, extents)));
        code.quad(op::ADD, R11, at(R10, offset_of!(shadow::Extent, delta) as i32));
        code.long_op(op::LOAD, R10, self.latest_lattice());
        code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, segment)));
        let off_stride = position(code);
        code.quad(op::CMP, R9, lattice(offset_of!(Lattice, limit)));
        let misses = Misses { branches: [off_stride, code.jump_if(Above)], hit: code.here };
        code.increment(lattice(offset_of!(Lattice, counts.accesses)));
        misses
    }

    /// Extends the lattice upwards, or tries those of the cell's class.
    fn large_miss(&mut self, code: &mut Emitter, Misses { branches: [off_stride, beyond], hit }: Misses<2>) {
        beyond.bind(code.here);
        code.quad(op::CMP, R9, lattice(offset_of!(Lattice, reach)));
        let elsewhere = code.jump_if(Above);
        let extend = code.here;
        code.quad(op::STORE, R9, lattice(offset_of!(Lattice, limit)));
        code.jump().bind(hit);

        [off_stride, elsewhere].into_iter().for_each(|branch| branch.bind(code.here));
        code.quad(op::LOAD, R10, register(R11));
        code.shift_right(Quad, R10, wire::OFFSET_BITS);
        code.long_op(op::LEA, R10, at(R10, SiteCache::spread(self.access.site) as i32));
        code.arithmetic(Long, Arithmetic::And, register(R10), SiteCache::RECENT as i32 - 1);
        code.long_op(op::LOAD, R10, own_element(SITE_CACHE + offset_of!(SiteCache, recent), R10, 4));
        let try_next = code.here;
        code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, segment)));
        code.arithmetic(Long, Arithmetic::Compare, lattice(offset_of!(Lattice, site)), self.access.site as i32);
        let unknown = code.jump_if(NotEqual);
        let off_stride = position(code);
        code.quad(op::CMP, R9, lattice(offset_of!(Lattice, reach)));
        let elsewhere = code.jump_if(Above);
        code.long_op(op::STORE, R10, self.latest_lattice());
        code.quad(op::CMP, R9, lattice(offset_of!(Lattice, limit)));
        code.jump_if(Above).bind(extend);
        code.jump().bind(hit);

        [off_stride, elsewhere].into_iter().for_each(|branch| branch.bind(code.here));
        code.long_op(op::LOAD, R10, lattice(offset_of!(Lattice, previous)));
        code.jump().bind(try_next);
        unknown.bind(code.here);
        self.call(code, Event::LargeCell);
    }
}

fn lattice(field: usize) -> Place {
    at(R10, field as i32)
}

/// Leaves in r9 the position of the cell in r11 on the lattice in r10. Branches when the low bits rule it out.
fn position(code: &mut Emitter) -> Unbound {
    code.quad(op::LOAD, R9, register(R11));
    code.quad(op::SUB, R9, lattice(offset_of!(Lattice, first)));
    code.quad(op::TEST, R9, lattice(offset_of!(Lattice, low_bits)));
    let off_stride = code.jump_if(NotEqual);
    code.quad(op::IMUL, R9, lattice(offset_of!(Lattice, inverse)));
    off_stride
}
