//! Turning one block of the program's code into code for the cache.

use super::decode::{self, CLIENT_REQUEST, Decoded};
use super::emit::{Emitter, Register, indexed, op, own, register};
use super::stubs::{self, HOOK};
use super::{CALL_ARGUMENTS, CONTEXT, Context, Landing, R9, R10, R11, REGISTERS_OFFSET, RSI, RSP};
use crate::code_cache::{Branch, Location, Mark, Translation};
use crate::dispatch::Exit;
use crate::hooks::{Active, Hook};
use crate::segment;
use alloc::vec::Vec;
use core::mem::offset_of;
use iced_x86::{
    Code, Instruction, InstructionInfo, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind,
    Register as Named, UsedRegister,
};
use memops_wire::HookKind;

/// The most bytes of the program's code in one block.
pub const LARGEST_SOURCE: u64 = decode::MOST_INSTRUCTIONS as u64 * 15;
/// The most bytes that one block adds to either part of the cache.
pub const LARGEST_TRANSLATION: u64 = decode::MOST_INSTRUCTIONS as u64 * 1024;

pub const BORROWED: [Register; 3] = [R9, R10, R11];

/// The code to translate, and what is known about it.
pub struct Source<'a> {
    pub pc: u64,
    /// All of the executable memory around `pc`, and its address.
    pub bytes: &'a [u8],
    pub start: u64,
    /// The block must not run into this address, which has a hook.
    pub stop: u64,
    pub hook: Option<Hook>,
    pub module: u32,
    /// The addresses and sizes of the module's global offset tables.
    pub linker_tables: [[u64; 2]; 2],
    pub bare: bool,
    /// The code can change at any time, so the block checks it each time that it runs.
    pub volatile: bool,
    /// The code around the block is not expected to change, so the translation may rely on it.
    pub settled: bool,
}

impl<'a> Source<'a> {
    /// The bytes from an address on; none if it is outside.
    pub fn from(&self, pc: u64) -> &'a [u8] {
        self.bytes.get(pc.wrapping_sub(self.start) as usize..).unwrap_or_default()
    }
}

/// What a borrowed register holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    Nothing,
    /// The program's value of it.
    Own,
    LogCursor,
}

pub struct Translator<'a> {
    pub source: &'a Source<'a>,
    /// What normally runs, and what rarely does.
    pub hot: Emitter,
    pub cold: Emitter,
    /// By borrowed register.
    pub held: [Held; 3],
    /// The addresses of the instructions whose accesses are counted by an earlier one.
    pub grouped: Vec<u64>,
    /// The block has made sure that the log has room for all of it.
    pub has_room: bool,
    /// See [`Translation::is_early`].
    pub is_early: bool,
    pub marks: &'a mut Vec<Mark>,
    pub branches: &'a mut Vec<Branch>,
}

/// Translates a block at the two cursors and moves them on. `None` when no whole instruction is there.
pub fn translate(
    source: &Source,
    cursors: &mut [u64; 2],
    marks: &mut Vec<Mark>,
    branches: &mut Vec<Branch>,
) -> Option<Translation> {
    let block = decode::block(source);
    let (first, last) = (block.first()?, block.last()?);
    let [hot, cold] = cursors.map(|here| Emitter { here });
    let mut translator = Translator {
        source,
        hot,
        cold,
        held: [Held::Nothing; 3],
        grouped: Vec::new(),
        has_room: false,
        is_early: false,
        marks,
        branches,
    };
    let is_request = source.from(source.pc).starts_with(CLIENT_REQUEST);
    let end = if is_request { source.pc + CLIENT_REQUEST.len() as u64 } else { last.instruction.next_ip() };
    let (check, body) = translator.entry(first.flags_live);
    if source.volatile {
        translator.check_unchanged(end);
    }
    match source.hook {
        Some(Hook { kind: HookKind::Probe, unit, .. }) => {
            let word = Exit::Probe.word(u64::from(unit) << 1 | u64::from(source.bare));
            emit_exit(&mut translator.hot, word, first.instruction.next_ip());
        }
        Some(hook) => translator.enter_hook(hook),
        None if is_request => translator.exit(Exit::ClientRequest, end),
        None => translator.instructions(&block),
    }
    *cursors = [translator.hot.here, translator.cold.here];
    Some(Translation { check, body, end, is_early: translator.is_early })
}

pub fn slot(number: Register) -> super::emit::Place {
    own(REGISTERS_OFFSET + 8 * number)
}

/// Emits a jump out of translated code.
pub fn emit_exit(code: &mut Emitter, word: u64, value: u64) {
    code.constant(R11, value);
    code.constant(R10, word);
    code.jump().bind(stubs::address(&stubs::memops_exit));
}

impl Translator<'_> {
    fn instructions(&mut self, block: &[Decoded]) {
        let mut factory = InstructionInfoFactory::new();
        let mut next = Some(self.source.pc);
        for (index, decoded) in block.iter().enumerate() {
            self.mark(decoded.instruction.ip(), false);
            next =
                self.instruction(decoded, &block[index + 1..], &mut factory).then_some(decoded.instruction.next_ip());
        }
        if let Some(pc) = next {
            // A trap reports the address after its instruction.
            self.mark(pc, false);
            self.link(&[0xe9], self.location(pc), Landing::of_jump(pc <= self.source.pc));
        }
    }

    /// Returns whether the next instruction can follow.
    fn instruction(&mut self, decoded: &Decoded, rest: &[Decoded], factory: &mut InstructionInfoFactory) -> bool {
        let instruction = &decoded.instruction;
        let info = names_memory_or_borrowed(instruction)
            .then(|| factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE));
        let counted = info.filter(|_| !self.source.bare);
        if let Some(info) = counted {
            self.count_before(decoded, info, rest);
        }
        if let Some(goes_on) = self.branch(instruction) {
            return goes_on;
        }
        match instruction.code() {
            Code::Syscall => self.exit(Exit::Syscall, instruction.ip()),
            Code::Cpuid => self.exit(Exit::Cpuid, instruction.next_ip()),
            _ if is_unsupported(instruction) => self.invalid(instruction),
            _ => {
                self.ordinary(instruction, info.map_or(&[], InstructionInfo::used_registers));
                if let Some(info) = counted {
                    self.count_after(instruction, info);
                }
                return true;
            }
        }
        false
    }

    fn ordinary(&mut self, instruction: &Instruction, registers: &[UsedRegister]) {
        let (mut read, mut written) = ([false; 3], [false; 3]);
        for used in registers {
            if let Some(index) = borrowed_index(used.register()) {
                // These leave their destination as it was when the source is zero, on some processors.
                let keeps =
                    matches!(instruction.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr | Mnemonic::Tzcnt | Mnemonic::Lzcnt);
                read[index] |= used.access() != OpAccess::Write || used.register().size() < 4 || keeps;
                written[index] |= !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            }
        }
        if !self.segment_base(instruction) && !self.string_behind_gs(instruction) && !self.relocated(instruction, read)
        {
            self.load_all(read);
            self.hot.instruction(self.source.from(instruction.ip()), instruction.len());
        }
        for index in (0..3).filter(|&index| written[index]) {
            self.hot.quad(op::STORE, BORROWED[index], slot(BORROWED[index]));
            self.held[index] = Held::Own;
        }
    }

    /// Handles the instructions that read or set a segment base.
    fn segment_base(&mut self, instruction: &Instruction) -> bool {
        let operand = || instruction.op0_register().full_register().number();
        let base = match instruction.mnemonic() {
            Mnemonic::Rdgsbase | Mnemonic::Wrgsbase => own(CONTEXT + offset_of!(Context, gs_base)),
            Mnemonic::Wrfsbase => own(CONTEXT + offset_of!(Context, fs_base)),
            _ => return false,
        };
        let load = |code: &mut Emitter, to, from| match instruction.op0_register().size() {
            8 => code.quad(op::LOAD, to, from),
            _ => code.long_op(op::LOAD, to, from),
        };
        if instruction.mnemonic() == Mnemonic::Rdgsbase {
            load(&mut self.hot, operand(), base);
            return true;
        }
        self.load(operand());
        load(&mut self.hot, R11, register(operand()));
        self.hot.quad(op::STORE, R11, base);
        self.held = [Held::Nothing; 3];
        instruction.mnemonic() == Mnemonic::Wrgsbase
    }

    /// Handles a string instruction whose source is relative to `%gs`, with the base added to rsi while it runs.
    fn string_behind_gs(&mut self, instruction: &Instruction) -> bool {
        let has_source = (0..instruction.op_count()).any(|index| instruction.op_kind(index) == OpKind::MemorySegRSI);
        if !has_source || instruction.segment_prefix() != Named::GS {
            return false;
        }
        let mut plain = *instruction;
        plain.set_segment_prefix(Named::None);
        self.hot.quad(op::LOAD, R11, own(CONTEXT + offset_of!(Context, gs_base)));
        self.hot.quad(op::LEA, RSI, indexed(RSI, R11, 1, 0));
        self.encode(&plain);
        self.hot.bytes(&[0x49, 0xf7, 0xd3]); // not r11
        self.hot.quad(op::LEA, RSI, indexed(RSI, R11, 1, 1));
        self.held[2] = Held::Nothing;
        true
    }

    /// Raises SIGILL, as an invalid instruction does.
    pub fn invalid(&mut self, instruction: &Instruction) {
        if !instruction.is_invalid() {
            segment::report(memops_wire::Loss::Instruction);
        }
        self.hot.bytes(&[0x0f, 0x0b]);
    }

    /// Records the arguments, and goes on in the bare translation of the same address.
    fn enter_hook(&mut self, hook: Hook) {
        if self.source.bare {
            return emit_exit(&mut self.hot, Exit::Escape.word(0), self.source.pc);
        }
        for (index, number) in CALL_ARGUMENTS.into_iter().enumerate() {
            self.hot.quad(op::STORE, number, own(HOOK + offset_of!(Active, arguments) + 8 * index));
        }
        self.hot.quad(op::STORE, RSP, own(HOOK + offset_of!(Active, stack_pointer)));
        self.hot.store_long(own(HOOK + offset_of!(Active, hook)), hook.word());
        self.lock_shortcut(hook);
        if hook.watches_entry() {
            self.hot.constant(R11, self.source.pc);
            let back = self.hot.load_label(R9);
            self.hot.jump().bind(stubs::address(&stubs::memops_hook_entry));
            back.bind(self.hot.here);
        }
        self.link(&[0xe9], Location { pc: self.source.pc, bare: true }, Landing::Body);
    }

    pub fn location(&self, pc: u64) -> Location {
        Location { pc, bare: self.source.bare }
    }

    pub fn exit(&mut self, exit: Exit, pc: u64) {
        emit_exit(&mut self.hot, exit.word(self.source.bare.into()), pc);
    }

    /// Notes that a fault from here on is a fault of the instruction at `pc`.
    pub fn mark(&mut self, pc: u64, rsi_in_r11: bool) {
        let code = (self.hot.here - memops_wire::CODE) as u32;
        self.marks.push(Mark { code, offset: (pc - self.source.pc) as u16, displaced: rsi_in_r11 });
    }

    /// Makes a register hold the program's value.
    pub fn load(&mut self, number: Register) {
        if let Some(index) = BORROWED.iter().position(|&borrowed| borrowed == number)
            && core::mem::replace(&mut self.held[index], Held::Own) != Held::Own
        {
            self.hot.quad(op::LOAD, number, slot(number));
        }
    }

    pub fn load_all(&mut self, wanted: [bool; 3]) {
        (0..3).filter(|&index| wanted[index]).for_each(|index| self.load(BORROWED[index]));
    }
}

pub fn borrowed_index(register: Named) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number().wrapping_sub(R9)).filter(|&index| index < 3)
}

/// Any other instruction needs no closer look. Only `syscall` uses a borrowed register without naming it.
fn names_memory_or_borrowed(instruction: &Instruction) -> bool {
    // The kinds of memory operand come last.
    let is_memory = |index| instruction.op_kind(index) >= OpKind::MemorySegSI;
    (0..instruction.op_count())
        .any(|index| is_memory(index) || borrowed_index(instruction.op_register(index)).is_some())
}

/// Invalid instructions, and those that would leave the cache or take `%gs` away: far transfers and segment loads.
fn is_unsupported(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let loads_gs = instruction.op0_register() == Named::GS && instruction.mnemonic() != Push;
    instruction.is_invalid()
        || loads_gs
        || matches!(instruction.mnemonic(), Call | Jmp | Ret | Retf | Iret | Iretd | Iretq | Lgs | Sysenter)
}
