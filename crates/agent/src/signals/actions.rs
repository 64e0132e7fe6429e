//! What the program has asked to happen at each signal, and what the kernel is told instead.

use super::{bit, ending};
use crate::sync::Mutex;
use crate::thread::Thread;
use crate::{arch, os};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

pub const DEFAULT: u64 = 0;
pub const IGNORE: u64 = 1;
pub const SIGNALS: usize = 64;
const UNBLOCKABLE: u64 = bit(os::SIGKILL) | bit(os::SIGSTOP);
const HARMLESS: u64 = bit(os::SIGCHLD) | bit(os::SIGCONT) | bit(os::SIGURG) | bit(os::SIGWINCH);
const STOPPING: u64 = bit(os::SIGTSTP) | bit(os::SIGTTIN) | bit(os::SIGTTOU);

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

impl Action {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }

    /// Whether the signal ends the process, with a chance for the agent to act first.
    pub fn is_fatal(&self, signal: u32) -> bool {
        self.handler == DEFAULT && bit(signal) & (UNBLOCKABLE | HARMLESS | STOPPING) == 0
    }

    /// The agent's action that stands in for this one.
    fn stand_in(&self) -> Self {
        let (handler, restorer) = arch::signal_entry();
        let kept = match self.handler {
            DEFAULT => os::SA_RESTART.into(),
            _ => self.flags & u64::from(os::SA_RESTART | os::SA_NOCLDSTOP | os::SA_NOCLDWAIT),
        };
        Self { handler, flags: kept | u64::from(os::SA_SIGINFO | os::SA_ONSTACK | os::SA_RESTORER), restorer, mask: !0 }
    }
}

/// The program's actions, where the kernel has the agent's instead.
pub type Actions = Mutex<[Option<Action>; SIGNALS]>;

/// Takes over the fatal signals, in a process whose handlers the kernel has just reset.
///
/// SIGSEGV and SIGBUS are among them, which also lets the agent's copies from the program's memory fail.
pub fn start(thread: &mut Thread) {
    *thread.signals.actions.lock() = [None; SIGNALS];
    for signal in 1..=SIGNALS as u32 {
        if let Some(inherited) = swap_real_action(signal, None).ok().filter(|action| action.is_fatal(signal)) {
            let _ = swap_action(thread, signal, Some(inherited));
        }
    }
}

fn swap_real_action(signal: u32, new: Option<&Action>) -> Result<Action, i64> {
    let mut old = Action::new_zeroed();
    let new = new.map_or(0, |action| core::ptr::from_ref(action) as u64);
    // SAFETY: both pointers are valid, and the only handler that is ever installed is the agent's.
    let result = unsafe { os::call(os::__NR_rt_sigaction, [signal.into(), new, &raw mut old as u64, 8]) };
    if result == 0 { Ok(old) } else { Err(result) }
}

/// Has the kernel itself take the default action from now on.
pub fn leave_to_kernel(signal: u32) {
    let _ = swap_real_action(signal, Some(&Action::new_zeroed()));
}

/// `sigaction`, as the program sees it.
pub fn swap_action(thread: &Thread, signal: u32, new: Option<Action>) -> Result<Action, i64> {
    let mut actions = thread.signals.actions.lock();
    let own = actions.get_mut((signal as usize).wrapping_sub(1)).ok_or(os::error(os::EINVAL))?;
    let Some(new) = new else { return own.map_or_else(|| swap_real_action(signal, None), Ok) };
    let replaced = new.handler > IGNORE || new.is_fatal(signal);
    let real_old = swap_real_action(signal, Some(&if replaced { new.stand_in() } else { new }))?;
    if !thread.guest {
        ending::set_fatal(signal, new.is_fatal(signal));
    }
    let old = core::mem::replace(own, replaced.then_some(Action { mask: new.mask & !UNBLOCKABLE, ..new }));
    Ok(old.unwrap_or(real_old))
}
