//! The code that counts an access.
//!
//! A site starts with an entry in the [log](crate::count::log), or after that with a call into the agent. Both are small
//! and quick to write. Once it is hot, `exact` mode counts it [inline](super::inline) and `light` mode drops it.

use super::decode::Decoded;
use super::emit::{Arithmetic, Condition, Emitter, Place, Register, Size, Unbound, at, indexed, op, own, register};
use super::operand::memory_operand;
use super::translate::{Held, Translator, borrowed_index};
use super::{CONTEXT, Context, R9, R10, R11, RAX, RDI, RSI, inline, stubs, vector};
use crate::count::{self, Access, Event, Treatment, heat, log, sites};
use core::mem::offset_of;
use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register as Named};
use memops_wire::{self as wire, Operand};

const SPILL: usize = CONTEXT + offset_of!(Context, spill);
const STRING_POINTERS: usize = CONTEXT + offset_of!(Context, string_pointers);
/// Offsets from `%fs` in the thread's control block: its own address, the table of its storage, and the guard values.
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
fn is_uncounted(instruction: &Instruction, direction: u8) -> bool {
    let in_control_block = instruction.segment_prefix() == Named::FS
        && direction == wire::READS
        && (instruction.memory_base(), instruction.memory_index()) == (Named::None, Named::None)
        && CONTROL_BLOCK.contains(&instruction.memory_displacement64());
    in_control_block
        || instruction.memory_base() == Named::RSP
        || instruction.memory_size().size() == 0
        || matches!(instruction.mnemonic(), Mnemonic::Clflush | Mnemonic::Clflushopt | Mnemonic::Clwb)
}

/// The register that is all of the accessed address, unless it is a borrowed one.
fn whole_address(instruction: &Instruction) -> Option<Register> {
    let base = instruction.memory_base();
    let is_alone = instruction.memory_index() == Named::None
        && instruction.memory_displacement64() == 0
        && !matches!(instruction.segment_prefix(), Named::FS | Named::GS)
        && !indexes_bits(instruction);
    (is_alone && base.is_gpr64() && borrowed_index(base).is_none()).then(|| base.number())
}

fn indexes_bits(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(instruction.mnemonic(), Bt | Bts | Btr | Btc) && instruction.op1_kind() == OpKind::Register
}

/// Emits a call of the agent that returns to wherever the result is bound.
pub fn call(code: &mut Emitter, event: Event, access: Access) -> Unbound {
    call_stub(code, None, access.word(event))
}

/// The offset of the word in such a call.
pub const WORD_IN_CALL: u64 = 2;

/// The same, through another stub if there is one.
pub fn call_stub(code: &mut Emitter, stub: Option<u64>, word: u64) -> Unbound {
    code.wide_constant(R10, word);
    let back = code.load_label(R9);
    code.jump().bind(stub.unwrap_or(stubs::address(&stubs::memops_access)));
    back
}

fn cursor() -> Place {
    Place::Near(log::CURSOR.as_ptr() as u64)
}

/// Leaves the cursor in r10.
fn make_room(hot: &mut Emitter, cold: &mut Emitter, access: Access) {
    let again = hot.here;
    hot.quad(op::LOAD, R10, cursor());
    // The log lies in the image, whose addresses differ only in their low 31 bits.
    hot.arithmetic(Size::Long, Arithmetic::Compare, register(R10), log::limit() as i32);
    hot.jump_if(Condition::AboveOrEqual).bind(cold.here);
    call(cold, Event::FullLog, access).bind(again);
}

impl Translator<'_> {
    fn access(&self, instruction: &Instruction, operand: Operand, width: usize, direction: u8) -> Access {
        let (pc, module) = (instruction.ip(), self.source.module);
        let site = sites::intern(wire::Site { pc, module, width: width as u16, operand: operand as u8, direction });
        Access { site, width: width as u16, direction }
    }

    /// Whether its operand is in the linker's tables, as that of a call into a shared library is.
    pub fn is_in_linker_tables(&self, instruction: &Instruction) -> bool {
        let holds = |&[start, size]: &[u64; 2]| instruction.memory_displacement64().wrapping_sub(start) < size;
        instruction.is_ip_rel_memory_operand() && self.source.linker_tables.iter().any(holds)
    }

    fn call_here(&mut self, event: Event, access: Access) {
        call(&mut self.hot, event, access).bind(self.hot.here);
        self.held = [Held::Nothing; 3];
    }

    /// The direction of an instruction's memory operand, if it is counted.
    fn counted_direction(&self, instruction: &Instruction, info: &InstructionInfo) -> Option<u8> {
        let operand = memory_operand(instruction).or(vector::implicit_operand(instruction))?;
        Some(direction(info.op_access(operand))).filter(|&direction| {
            let is_linkage = direction == wire::READS && self.is_in_linker_tables(instruction);
            direction != 0 && !is_uncounted(instruction, direction) && !is_linkage
        })
    }

    /// The access of an instruction that always touches all of its operand.
    pub fn plain_access(&self, instruction: &Instruction, info: &InstructionInfo) -> Option<Access> {
        let direction =
            self.counted_direction(instruction, info).filter(|_| vector::Shape::of(instruction).is_none())?;
        Some(self.access(instruction, Operand::Memory, instruction.memory_size().size(), direction))
    }

    /// `rest` follows the instruction in its block.
    pub fn count_before(&mut self, decoded: &Decoded, info: &InstructionInfo, rest: &[Decoded]) {
        let instruction = &decoded.instruction;
        if instruction.is_string_instruction() && count::exact() {
            self.hot.quad(op::STORE, RSI, own(STRING_POINTERS));
            self.hot.quad(op::STORE, RDI, own(STRING_POINTERS + 8));
        }
        let Some(direction) = self.counted_direction(instruction, info) else { return };
        if let Some(shape) = vector::Shape::of(instruction) {
            if count::exact() {
                let access = self.access(instruction, Operand::Memory, 0, direction);
                self.spill_vector_operands(instruction, &shape);
                self.call_here(Event::Vector, access);
            }
        } else if !self.grouped.contains(&instruction.ip()) {
            let access = self.access(instruction, Operand::Memory, instruction.memory_size().size(), direction);
            let group = heat::is_hot(access.site).then(|| self.group(instruction, info, access, rest)).flatten();
            let (access, addressed) = group.unwrap_or((access, *instruction));
            self.count(access, &addressed, decoded.flags_live);
        }
    }

    fn count(&mut self, access: Access, instruction: &Instruction, flags_live: bool) {
        let treatment = heat::treatment(access);
        if !matches!(treatment, Treatment::Drop | Treatment::Log(_)) {
            self.accessed_address(instruction);
        }
        match treatment {
            Treatment::Drop => {}
            Treatment::Log(word) => self.log(access, word, instruction, flags_live),
            Treatment::Call(event) => self.call_here(event, access),
            Treatment::Memo(index, scope) => {
                self.inline(flags_live, |hot, cold| inline::count_by_memo(hot, cold, access, index, scope));
            }
            Treatment::Inline(usual) => self.inline(flags_live, |hot, cold| inline::count(hot, cold, access, usual)),
        }
    }

    fn log(&mut self, access: Access, word: log::Word, instruction: &Instruction, flags_live: bool) {
        if !core::mem::replace(&mut self.has_room, true) {
            self.inline(flags_live, |hot, cold| make_room(hot, cold, access));
            self.held[1] = Held::LogCursor;
        }
        let address = whole_address(instruction).unwrap_or_else(|| {
            self.accessed_address(instruction);
            R11
        });
        if core::mem::replace(&mut self.held[1], Held::LogCursor) != Held::LogCursor {
            self.hot.quad(op::LOAD, R10, cursor());
        }
        self.hot.quad(op::STORE, address, at(R10, offset_of!(log::Entry, address) as i32));
        self.hot.store_quad(at(R10, offset_of!(log::Entry, word) as i32), word.0 as i32);
        self.hot.quad(op::LEA, R10, at(R10, size_of::<log::Entry>() as i32));
        self.hot.quad(op::STORE, R10, cursor());
    }

    /// Leaves the address in r11. Two kinds of instruction reach beyond what their operand names.
    fn accessed_address(&mut self, instruction: &Instruction) {
        if instruction.mnemonic() == Mnemonic::Xlatb {
            let mut table = *instruction;
            table.set_memory_index(Named::None);
            self.address(&table);
            self.hot.long_op(op::MOVZX_BYTE, R10, register(RAX));
            self.held[1] = Held::Nothing;
            return self.hot.quad(op::LEA, R11, indexed(R11, R10, 1, 0));
        }
        self.address(instruction);
        if indexes_bits(instruction) {
            let (bit, size) = (instruction.op1_register().full_register().number(), instruction.op1_register().size());
            let extend = [op::MOVSX_WORD, op::MOVSX_LONG, op::LOAD][size / 4];
            let source = if (R9..=R11).contains(&bit) { super::translate::slot(bit) } else { register(bit) };
            self.hot.quad(extend, R10, source);
            self.held[1] = Held::Nothing;
            self.keeping_flags(true, |this| this.hot.shift_right_signed(R10, (size * 8).ilog2()));
            self.hot.quad(op::LEA, R11, indexed(R11, R10, size as u32, 0));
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

    fn inline(&mut self, flags_live: bool, emit: impl FnOnce(&mut Emitter, &mut Emitter)) {
        self.keeping_flags(flags_live, |this| emit(&mut this.hot, &mut this.cold));
        self.held = [Held::Nothing; 3];
    }

    fn keeping_flags(&mut self, flags_live: bool, emit: impl FnOnce(&mut Self)) {
        if flags_live {
            self.hot.quad(op::STORE, RAX, own(SPILL));
            self.hot.bytes(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
        }
        emit(self);
        if flags_live {
            self.hot.bytes(&[0x04, 0x7f, 0x9e]); // add al, 0x7f; sahf
            self.hot.quad(op::LOAD, RAX, own(SPILL));
        }
    }
}
