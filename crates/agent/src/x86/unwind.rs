//! Stepping from a frame to its caller's, by rules boiled down from `.eh_frame`.

use super::SignalContext;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule, UnwindContext, UnwindSection, X86_64,
};
use memops_wire::Module;

/// `mov rax, 15; syscall`: what a signal handler returns to.
const RESTORER: [u8; 9] = *b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05";

#[derive(Clone, Copy)]
pub struct Frame {
    pub pc: u64,
    pub sp: u64,
    pub bp: u64,
    /// `pc` is where a signal came, and not a return address.
    pub interrupted: bool,
}

/// How to find a frame's end. `saved_bp` counts from that end, and is zero when rbp has not been saved.
#[derive(Clone, Copy, Default)]
pub enum Rule {
    #[default]
    Outermost,
    FromSp {
        size: i32,
        saved_bp: i16,
    },
    FromBp {
        size: i32,
        saved_bp: i16,
    },
    /// The function aligned its stack, and keeps the frame's end at this offset from rbp.
    Realigned {
        slot: i8,
    },
    Signal,
}

impl Rule {
    /// For code with no unwind information, which may well keep a frame pointer.
    pub const GUESS: Self = Self::FromBp { size: 16, saved_bp: -16 };

    pub fn is_restorer(pc: u64) -> bool {
        crate::os::read(pc) == Some(RESTORER)
    }

    /// The rule for an address inside an instruction, and the start of its function.
    pub fn find(module: &Module, address: u64) -> Option<(Self, u64)> {
        // SAFETY: the recorder gives these sections' places in a module that is mapped while its code is on a stack.
        let section =
            |[start, size]: [u64; 2]| unsafe { core::slice::from_raw_parts(start as *const u8, size as usize) };
        if module.eh_frame[1] == 0 {
            return None;
        }
        let frames = EhFrame::new(section(module.eh_frame), LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(module.eh_frame[0]).set_eh_frame_hdr(module.eh_frame_hdr[0]);
        let index = (module.eh_frame_hdr[1] != 0)
            .then(|| EhFrameHdr::new(section(module.eh_frame_hdr), LittleEndian).parse(&bases, 8).ok())
            .flatten();
        let entry = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => table.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset),
            None => frames.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        let entry = entry.ok()?;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;
        let saved_bp = match row.register(X86_64::RBP) {
            RegisterRule::Offset(offset) => offset as i16,
            _ => 0,
        };
        let rule = match *row.cfa() {
            _ if row.register(X86_64::RA) != RegisterRule::Offset(-8) => Self::Outermost,
            CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => {
                Self::FromSp { size: offset as i32, saved_bp }
            }
            CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => {
                Self::FromBp { size: offset as i32, saved_bp }
            }
            CfaRule::RegisterAndOffset { .. } => Self::Outermost,
            // DW_OP_breg6 with a one-byte offset, then DW_OP_deref.
            CfaRule::Expression(expression) => match *expression.get(&frames).ok()?.0.slice() {
                [0x76, offset, 0x06] => Self::Realigned { slot: (offset << 1) as i8 >> 1 },
                _ => Self::Outermost,
            },
        };
        Some((rule, entry.initial_address()))
    }

    /// The caller's frame, and where its `pc` is stored.
    #[inline(always)]
    pub fn step(self, frame: &Frame, read: impl Fn(u64) -> Option<u64>) -> Option<(Frame, u64)> {
        let saved =
            |end: u64, offset: i16| if offset == 0 { Some(frame.bp) } else { read(end.wrapping_add(offset as u64)) };
        let (sp, bp) = match self {
            Self::Outermost => return None,
            Self::FromSp { size, saved_bp } | Self::FromBp { size, saved_bp } => {
                let base = if matches!(self, Self::FromSp { .. }) { frame.sp } else { frame.bp };
                let end = base.wrapping_add(size as u64);
                (end, saved(end, saved_bp)?)
            }
            Self::Realigned { slot } => (read(frame.bp.wrapping_add(slot as u64))?, read(frame.bp)?),
            Self::Signal => {
                let [pc, sp, bp] = SignalContext::UNWIND_OFFSETS.map(|offset| frame.sp + offset as u64);
                return Some((Frame { pc: read(pc)?, sp: read(sp)?, bp: read(bp)?, interrupted: true }, pc));
            }
        };
        let slot = sp.wrapping_sub(8);
        (sp > frame.sp).then_some((Frame { pc: read(slot)?, sp, bp, interrupted: false }, slot))
    }
}
