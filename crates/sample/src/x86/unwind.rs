//! Walks a copied stack by call frame information, through signal frames, and by `%rbp` where there is none.

use super::{IP, SP};
use crate::frames::{FrameTable, Rule};
use crate::perf::Registers;
use gimli::{
    CfaRule, Encoding, EvaluationResult, Format, Location, Register, RegisterRule, UnwindExpression, Value, X86_64,
};

/// perf's number for each DWARF register. The last is the return address.
const PERF_NUMBERS: [u8; 17] = [0, 3, 2, 1, 4, 5, 6, SP, 16, 17, 18, 19, 20, 21, 22, 23, IP];
const MOST_EXPRESSION_STEPS: u32 = 256;

#[derive(Default)]
pub struct Unwound {
    /// Innermost first: each address, and whether it was interrupted.
    pub frames: Vec<(u64, bool)>,
    /// The highest stack address that the frames are known to reach.
    pub end: u64,
    /// The walk needed more of the stack than was copied.
    pub cut: bool,
}

/// `table_at` gives the table that covers an address of the process, and that address in its file.
pub fn unwind<'a>(
    registers: &Registers,
    stack: &[u8],
    table_at: impl Fn(u64) -> Option<(&'a FrameTable, u64)>,
) -> Unwound {
    let (Some(mut ip), Some(base)) = (registers.get(IP), registers.get(SP)) else { return Unwound::default() };
    let mut frame = Frame { registers: PERF_NUMBERS.map(|number| registers.get(number)), stack, base };
    let mut unwound = Unwound { end: base, ..Unwound::default() };
    let mut interrupted = true;
    loop {
        unwound.frames.push((ip, interrupted));
        // A return address may lie past the end of a function that ends in a call.
        let rule =
            table_at(ip.wrapping_sub(u64::from(!interrupted))).and_then(|(table, at)| Some((table, table.rule(at)?)));
        let caller = match &rule {
            Some((table, rule)) => frame.caller_by_rule(table, rule),
            None => frame.caller_by_frame_pointer(),
        };
        // Each frame takes stack, which bounds the walk.
        let Some((caller, sp)) = caller.and_then(|caller| Some((caller, caller.get(X86_64::RSP)?))) else { break };
        if sp < unwound.end.saturating_add(8) {
            break;
        }
        let Some(next) = caller.get(X86_64::RA).filter(|&next| next != 0 && sp - base <= stack.len() as u64) else {
            let outermost = |rule: &Rule| rule.registers.iter().all(|(register, _)| *register != X86_64::RA);
            unwound.cut =
                rule.is_some_and(|(_, rule)| !outermost(&rule) && !rule.signal) && sp - base > stack.len() as u64;
            if unwound.cut {
                unwound.end = sp;
            }
            break;
        };
        (frame, ip, unwound.end) = (caller, next, sp);
        interrupted = rule.is_some_and(|(_, rule)| rule.signal);
    }
    unwound
}

/// Whether `%rbp` points into the stack at this address of the file.
pub fn frame_pointer_is_set(table: &FrameTable, address: u64) -> bool {
    table.rule(address).is_some_and(|rule| matches!(rule.cfa, CfaRule::RegisterAndOffset { register: X86_64::RBP, .. }))
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    registers: [Option<u64>; 17],
    stack: &'a [u8],
    /// The address of the first byte of `stack`.
    base: u64,
}

impl Frame<'_> {
    fn get(&self, register: Register) -> Option<u64> {
        *self.registers.get(usize::from(register.0))?
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.registers.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }

    fn read(&self, address: u64) -> Option<u64> {
        self.stack.get(address.checked_sub(self.base)? as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
    }

    fn caller_by_frame_pointer(&self) -> Option<Self> {
        let (bp, mut caller) = (self.get(X86_64::RBP)?, *self);
        caller.set(X86_64::RBP, Some(self.read(bp)?));
        caller.set(X86_64::RA, self.read(bp.checked_add(8)?));
        caller.set(X86_64::RSP, bp.checked_add(16));
        Some(caller)
    }

    fn caller_by_rule(&self, table: &FrameTable, rule: &Rule) -> Option<Self> {
        let evaluate = |expression, cfa| self.evaluate(table, rule, expression, cfa);
        let cfa = match &rule.cfa {
            CfaRule::RegisterAndOffset { register, offset } => self.get(*register)?.wrapping_add_signed(*offset),
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let mut caller = *self;
        caller.set(X86_64::RA, None);
        caller.set(X86_64::RSP, Some(cfa));
        for (register, how) in &rule.registers {
            let value = match how {
                RegisterRule::SameValue => self.get(*register),
                // In an epilogue the rule outlives the `pop`, and the slot is then below the copy.
                RegisterRule::Offset(offset) if cfa.wrapping_add_signed(*offset) < self.base => self.get(*register),
                RegisterRule::Offset(offset) => self.read(cfa.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => self.get(*other),
                RegisterRule::Expression(expression) => evaluate(expression, Some(cfa)).and_then(|at| self.read(at)),
                RegisterRule::ValExpression(expression) => evaluate(expression, Some(cfa)),
                _ => None,
            };
            caller.set(*register, value);
        }
        Some(caller)
    }

    fn evaluate(
        &self,
        table: &FrameTable,
        rule: &Rule,
        expression: &UnwindExpression<usize>,
        cfa: Option<u64>,
    ) -> Option<u64> {
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
        let mut evaluation = table.expression(rule, expression)?.evaluation(encoding);
        evaluation.set_max_iterations(MOST_EXPRESSION_STEPS);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.get(register)?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.read(address)?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
