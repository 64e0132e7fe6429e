//! The shortcut for a lock in a tight loop, which stays in translated code. See [`crate::locks::Repeat`].

use super::emit::{Arithmetic, Condition, Size, at, op, own, register};
use super::stubs::HOOK;
use super::translate::Translator;
use super::{Landing, R9, R10, R11, RDI, RSP, THREAD};
use crate::code_cache::Location;
use crate::hooks::{Active, Hook};
use crate::locks::{Local, REPEATS, Repeat};
use crate::thread::Thread;
use alloc::vec::Vec;
use core::mem::offset_of;
use memops_wire::HookKind;
use memops_wire::locks::{Action, Function, LockCounts};

impl Translator<'_> {
    /// At a hook's entry, where the flags are dead. Falls through unless the call only repeats an earlier one.
    pub fn lock_shortcut(&mut self, hook: Hook) {
        let function =
            Function::from_number(hook.unit).filter(|_| hook.kind == HookKind::Lock && !crate::count::exact());
        let Some(Function(_, action @ (Action::Lock | Action::Release))) = function else { return };
        let (code, mut refusals) = (&mut self.hot, Vec::new());
        let field = |offset: usize| at(R9, offset as i32);
        let held = field(offset_of!(Repeat, held));

        code.quad(op::LOAD, R9, own(THREAD + offset_of!(Thread, locks) + offset_of!(Local, repeats)));
        code.quad(op::TEST, R9, register(R9));
        refusals.push(code.jump_if(Condition::Equal));
        code.constant(R10, 0);
        code.crc32(R10, RDI);
        code.arithmetic(Size::Long, Arithmetic::And, register(R10), ((REPEATS - 1) * size_of::<Repeat>()) as i32);
        code.quad(op::ADD, R9, register(R10));
        code.quad(op::CMP, RDI, field(offset_of!(Repeat, address)));
        refusals.push(code.jump_if(Condition::NotEqual));
        code.compare_byte(held, (action == Action::Release).into());
        refusals.push(code.jump_if(Condition::NotEqual));
        code.quad(op::LOAD, R10, field(offset_of!(Repeat, awaited)));
        code.arithmetic(Size::Long, Arithmetic::Compare, at(R10, 0), 0);
        refusals.push(code.jump_if(Condition::NotEqual));

        if action == Action::Lock {
            let returns = offset_of!(Repeat, returns);
            code.quad(op::CMP, RSP, field(returns));
            refusals.push(code.jump_if(Condition::NotEqual));
            for pair in (returns..).step_by(16).take(Repeat::FRAMES) {
                code.quad(op::LOAD, R10, field(pair));
                code.quad(op::LOAD, R10, at(R10, 0));
                code.quad(op::CMP, R10, field(pair + 8));
                refusals.push(code.jump_if(Condition::NotEqual));
            }
            let events = at(R10, offset_of!(LockCounts, events) as i32);
            code.quad(op::LOAD, R10, field(offset_of!(Repeat, counts)));
            code.quad(op::LOAD, R11, events);
            code.quad(op::CMP, R11, field(offset_of!(Repeat, until)));
            refusals.push(code.jump_if(Condition::AboveOrEqual));
            code.increment(events);
        }
        code.store_byte(held, (action == Action::Lock).into());
        code.store_byte(own(HOOK + offset_of!(Active, hook) + offset_of!(Hook, watch_return)), 0);
        self.link(&[0xe9], Location { pc: self.source.pc, bare: true }, Landing::Body);
        refusals.into_iter().for_each(|refusal| refusal.bind(self.hot.here));
    }
}
