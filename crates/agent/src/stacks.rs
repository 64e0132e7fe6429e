//! Call stacks, as nodes of one tree.
//!
//! A walk stops at the first frame that the thread's previous walk had too, once the return addresses above it prove
//! unchanged. Recursion is folded, or a tree-shaped recursion would give every allocation a stack of its own.

use crate::arch::{Frame, Rule};
use crate::mappings::{self, CODE_EPOCH};
use crate::sync::Mutex;
use crate::{Map, arch, new_map, segment};
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{Call, Loss};
use zerocopy::FromZeros;

const CACHED_RULES: usize = 1024;
const CACHED_CALLS: usize = 2048;
/// Up to this many nodes, a stack may pass through one call twice. Beyond, once.
const ROOMY: u64 = 100_000;

/// By caller, module and address.
pub static CALLS: Mutex<Map<(u32, u32, u64), u32>> = Mutex::new(new_map());

/// What is known about a return address.
#[derive(Clone, Copy, Default)]
pub struct Code {
    rule: Rule,
    pub module: u32,
    function: u32,
    pub in_libc: bool,
    /// The address is in executable memory.
    runs: bool,
}

#[derive(Clone, Copy)]
struct Walked {
    pc: u64,
    sp: u64,
    /// Where `pc` is stored.
    slot: u64,
    node: u32,
    interrupted: bool,
}

pub struct Unwinder {
    rules: Vec<(u64, Code)>,
    calls: Vec<(u64, u32, u32)>,
    /// The previous walk, outermost first, and the frames of this one that it lacks, innermost first.
    previous: Vec<Walked>,
    fresh: Vec<Walked>,
    /// The mapping that holds the stack. No read leaves it.
    readable: Range<u64>,
    epoch: u32,
}

pub fn start() {
    segment::append(&segment::tables().calls, Call::new_zeroed());
}

impl Unwinder {
    pub fn new() -> Self {
        Self {
            rules: Vec::new(),
            calls: Vec::new(),
            previous: Vec::new(),
            fresh: Vec::new(),
            readable: 0..0,
            epoch: !0,
        }
    }

    #[inline(always)]
    fn refresh(&mut self) {
        let epoch = CODE_EPOCH.load(Relaxed);
        if self.epoch != epoch {
            self.start_again(epoch);
        }
    }

    #[cold]
    fn start_again(&mut self, epoch: u32) {
        let (rules, calls) = (vec![Default::default(); CACHED_RULES], vec![Default::default(); CACHED_CALLS]);
        *self = Self { rules, calls, epoch, ..Self::new() };
    }

    pub fn code_of(&mut self, frame: &Frame) -> Code {
        self.refresh();
        *self.code(frame.pc, frame.interrupted)
    }

    #[inline(always)]
    fn code(&mut self, pc: u64, interrupted: bool) -> &Code {
        // A return address may be the first byte after its function.
        let address = pc.wrapping_sub(u64::from(!interrupted));
        let cached = &mut self.rules[arch::hash(address) as usize % CACHED_RULES];
        if cached.0 != address {
            *cached = (address, describe(address));
        }
        &cached.1
    }

    #[inline(always)]
    fn watch_stack_of(&mut self, frame: &Frame) {
        if !self.readable.contains(&frame.sp) {
            self.readable = mappings::ALL.lock().at(frame.sp).map_or(0..0, |(start, area)| start..area.end);
            self.previous.clear();
        }
    }

    /// The caller's frame, where its `pc` is stored, and its rule.
    #[inline(always)]
    fn step(&mut self, frame: &Frame, rule: Rule) -> Option<(Frame, u64, Rule)> {
        let end = self.readable.end;
        // SAFETY: the word lies in the mapping of the stack that the thread is using, above its stack pointer.
        let read =
            |address: u64| (frame.sp..end.saturating_sub(7)).contains(&address).then(|| unsafe { word(address) });
        let (caller, slot) = rule.step(frame, read)?;
        let code = self.code(caller.pc, caller.interrupted);
        code.runs.then_some((caller, slot, code.rule))
    }

    /// The frame that called this one.
    pub fn caller(&mut self, frame: Frame) -> Option<Frame> {
        self.refresh();
        self.watch_stack_of(&frame);
        let rule = self.code(frame.pc, frame.interrupted).rule;
        self.step(&frame, rule).map(|(caller, ..)| caller)
    }

    /// The node of the stack whose innermost frame is this.
    #[inline(always)]
    pub fn stack(&mut self, frame: Frame) -> u32 {
        self.walk(frame.pc, frame.sp, frame.bp, frame.interrupted)
    }

    /// The frame comes in registers, since a copy of one that has just been stored would stall.
    #[inline(never)]
    fn walk(&mut self, pc: u64, sp: u64, bp: u64, interrupted: bool) -> u32 {
        let mut frame = Frame { pc, sp, bp, interrupted };
        self.refresh();
        self.watch_stack_of(&frame);
        self.fresh.clear();
        let (mut slot, mut rule, mut reusable) = (sp - 8, self.code(pc, interrupted).rule, true);
        loop {
            while self.previous.pop_if(|walked| walked.sp < frame.sp).is_some() {}
            if self.rejoins(&frame) {
                break;
            }
            self.fresh.push(Walked { pc: frame.pc, sp: frame.sp, slot, node: 0, interrupted: frame.interrupted });
            let Some(caller) = self.step(&frame, rule) else {
                self.previous.clear();
                break;
            };
            (frame, slot, rule) = caller;
            if frame.interrupted {
                // The frames above may be on another stack.
                reusable = false;
                self.watch_stack_of(&frame);
            }
        }
        let mut node = self.previous.last().map_or(0, |walked| walked.node);
        while let Some(walked) = self.fresh.pop() {
            node = self.callee(node, &walked);
            self.previous.push(Walked { node, ..walked });
        }
        if !reusable {
            self.previous.clear();
        }
        node
    }

    /// Whether the previous walk ends with this frame, and still holds above it. Drops what no longer holds.
    #[inline(always)]
    fn rejoins(&mut self, frame: &Frame) -> bool {
        let Some((_, above)) =
            self.previous.split_last().filter(|(last, _)| (last.sp, last.pc) == (frame.sp, frame.pc))
        else {
            return false;
        };
        // SAFETY: the previous walk read these slots in this mapping, and they are above the stack pointer.
        let changed = above.iter().position(|walked| unsafe { word(walked.slot) } != walked.pc);
        changed.inspect(|&index| self.previous.truncate(index)).is_none()
    }

    #[inline(always)]
    fn callee(&mut self, caller: u32, walked: &Walked) -> u32 {
        let index = arch::hash(walked.pc ^ u64::from(caller) << 40) as usize % CACHED_CALLS;
        if (self.calls[index].0, self.calls[index].1) != (walked.pc, caller) {
            let Code { module, function, .. } = *self.code(walked.pc, walked.interrupted);
            let call = Call { pc: walked.pc, module, caller, function, interrupted: walked.interrupted.into() };
            self.calls[index] = (walked.pc, caller, intern(&mut CALLS.lock(), call));
        }
        self.calls[index].2
    }
}

/// # Safety
/// The address is readable.
unsafe fn word(address: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { (address as *const u64).read_unaligned() }
}

#[cold]
fn describe(address: u64) -> Code {
    let mut mappings = mappings::ALL.lock();
    if let Some(code) = mappings.unwind_rules.get(&address) {
        return *code;
    }
    let Some((_, area)) = mappings.at(address).filter(|(_, area)| area.executable()) else { return Code::default() };
    let found = area.module().and_then(|module| Rule::find(&module.layout, address));
    let (rule, function) = found.unwrap_or((Rule::GUESS, address));
    let code = Code {
        rule: if Rule::is_restorer(address + 1) { Rule::Signal } else { rule },
        module: area.module().map_or(0, |module| module.number),
        function: function as u32,
        in_libc: area.module().is_some_and(|module| module.layout.is_libc != 0),
        runs: true,
    };
    mappings.unwind_rules.insert(address, code);
    code
}

#[cold]
fn intern(nodes: &mut Map<(u32, u32, u64), u32>, call: Call) -> u32 {
    let key = (call.caller, call.module, call.pc);
    if let Some(&node) = nodes.get(&key) {
        return node;
    }
    let table = &segment::tables().calls;
    let record = |node: u32| segment::get(table, node);
    let ancestors =
        core::iter::successors(Some(call.caller), |&node| Some(record(node).caller)).take_while(|&node| node != 0);
    let mut repeats = ancestors.filter(|&node| (record(node).module, record(node).pc) == (call.module, call.pc));
    let caller = record(call.caller);
    let node = if call.caller != 0 && (caller.module, caller.function) == (call.module, call.function) {
        intern(nodes, Call { caller: caller.caller, ..call })
    } else if let Some(nearest) = repeats.next().filter(|_| table.len.load(Relaxed) > ROOMY || repeats.next().is_some())
    {
        nearest
    } else if let Some((node, _)) = segment::append(table, call) {
        node
    } else {
        segment::report(Loss::Stacks);
        return call.caller;
    };
    nodes.insert(key, node);
    node
}
