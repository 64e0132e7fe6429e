//! `PERF_RECORD_SAMPLE`.

use super::{Cursor, DataSource, EventId, Layout, Role};
use memops_sys::perf::abi;

/// Whose code an address belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    User,
    Kernel,
    /// A hypervisor or a guest, whose mappings are not followed.
    Other,
}

impl Context {
    pub fn of(misc: u16) -> Self {
        match u32::from(misc) & abi::PERF_RECORD_MISC_CPUMODE_MASK {
            abi::PERF_RECORD_MISC_USER => Self::User,
            abi::PERF_RECORD_MISC_KERNEL => Self::Kernel,
            _ => Self::Other,
        }
    }
}

/// The registers of 64-bit code, by the numbers of the architecture's `perf_regs.h`.
#[derive(Clone, Debug, Default)]
pub struct Registers {
    mask: u64,
    values: Vec<u64>,
}

impl Registers {
    /// `values` has an entry for each bit of `mask`.
    pub fn new(mask: u64, values: Vec<u64>) -> Self {
        Self { mask, values }
    }

    pub fn get(&self, number: u8) -> Option<u64> {
        let bit = 1 << number;
        (self.mask & bit != 0).then(|| self.values[(self.mask & (bit - 1)).count_ones() as usize])
    }

    fn parse(body: &mut Cursor, mask: u64) -> Option<Self> {
        let kind = body.u64()?;
        let values = body.words(if kind == 0 { 0 } else { mask.count_ones().into() })?;
        Some(if kind == abi::PERF_SAMPLE_REGS_ABI_64.into() { Self::new(mask, values) } else { Self::default() })
    }
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub event: EventId,
    pub role: Role,
    pub context: Context,
    /// `ip` is the instruction that caused the sample.
    pub precise: bool,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub data_address: Option<u64>,
    pub callchain: Vec<u64>,
    pub user_registers: Registers,
    pub interrupt_registers: Registers,
    /// A copy of the user stack, from the stack pointer up.
    pub stack: Vec<u8>,
    pub weight: u64,
    pub source: Option<DataSource>,
}

impl Sample {
    pub fn parse(event: EventId, layout: &Layout, misc: u16, mut body: Cursor) -> Option<Self> {
        let body = &mut body;
        let word = |body: &mut Cursor, field| if layout.has(field) { body.u64() } else { Some(0) };
        let registers = |body: &mut Cursor, field, mask| {
            if layout.has(field) { Registers::parse(body, mask) } else { Some(Registers::default()) }
        };
        word(body, abi::PERF_SAMPLE_IDENTIFIER)?;
        let ip = word(body, abi::PERF_SAMPLE_IP)?;
        let (pid, tid) = if layout.has(abi::PERF_SAMPLE_TID) { (body.u32()?, body.u32()?) } else { (0, 0) };
        let time = word(body, abi::PERF_SAMPLE_TIME)?;
        let data_address = word(body, abi::PERF_SAMPLE_ADDR)?;
        let unused = abi::PERF_SAMPLE_ID | abi::PERF_SAMPLE_STREAM_ID | abi::PERF_SAMPLE_CPU | abi::PERF_SAMPLE_PERIOD;
        body.skip_words(layout.count(unused) as u64)?;
        skip_counter_values(body, layout)?;
        let depth = word(body, abi::PERF_SAMPLE_CALLCHAIN)?;
        let callchain = body.words(depth)?;
        skip_raw_and_branches(body, layout)?;
        let user_registers = registers(body, abi::PERF_SAMPLE_REGS_USER, layout.user_registers)?;
        let stack = match word(body, abi::PERF_SAMPLE_STACK_USER)? {
            0 => Vec::new(),
            size => body.bytes(size)?.get(..usize::try_from(body.u64()?).ok()?)?.to_vec(),
        };
        let weight = word(body, abi::PERF_SAMPLE_WEIGHT | abi::PERF_SAMPLE_WEIGHT_STRUCT)?;
        let source = DataSource::decode(word(body, abi::PERF_SAMPLE_DATA_SRC)?);
        word(body, abi::PERF_SAMPLE_TRANSACTION)?;
        Some(Self {
            event,
            role: layout.role,
            // A precise sample keeps its address, but has the mode of the interrupt, which may come after a return.
            context: if Context::of(misc) == Context::User && ip >> 63 != 0 {
                Context::Kernel
            } else {
                Context::of(misc)
            },
            precise: layout.is_precise() || u32::from(misc) & abi::PERF_RECORD_MISC_EXACT_IP != 0,
            ip,
            pid,
            tid,
            time,
            data_address: (data_address != 0).then_some(data_address),
            callchain,
            user_registers,
            interrupt_registers: registers(body, abi::PERF_SAMPLE_REGS_INTR, layout.interrupt_registers)?,
            stack,
            // The upper half of the structure holds other latencies than that of the access.
            weight: if layout.has(abi::PERF_SAMPLE_WEIGHT_STRUCT) { weight & 0xffff_ffff } else { weight },
            source,
        })
    }

    /// The registers of the code that was interrupted.
    pub fn registers(&self) -> &Registers {
        let user_only = self.context == Context::User && self.interrupt_registers.mask == 0;
        if user_only { &self.user_registers } else { &self.interrupt_registers }
    }

    /// The kernel's call chain, innermost first: each address, whose it is, and whether it was interrupted.
    pub fn chain(&self) -> impl Iterator<Item = (u64, Context, bool)> {
        let (mut context, mut first) = (Some(self.context), true);
        self.callchain.iter().filter_map(move |&entry| {
            if entry < abi::PERF_CONTEXT_MAX {
                return context.filter(|_| entry != 0).map(|context| (entry, context, std::mem::take(&mut first)));
            }
            first = true;
            context = match entry {
                abi::PERF_CONTEXT_USER => Some(Context::User),
                abi::PERF_CONTEXT_KERNEL => Some(Context::Kernel),
                abi::PERF_CONTEXT_USER_DEFERRED => None,
                _ => Some(Context::Other),
            };
            None
        })
    }
}

fn skip_counter_values(body: &mut Cursor, layout: &Layout) -> Option<()> {
    if !layout.has(abi::PERF_SAMPLE_READ) {
        return Some(());
    }
    let count = |fields: u32| u64::from((layout.read_format & u64::from(fields)).count_ones());
    let counters = if count(abi::PERF_FORMAT_GROUP) == 1 { body.u64()? } else { 1 };
    body.skip_words(count(abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING))?;
    body.skip_words(counters.checked_mul(1 + count(abi::PERF_FORMAT_ID | abi::PERF_FORMAT_LOST))?)
}

fn skip_raw_and_branches(body: &mut Cursor, layout: &Layout) -> Option<()> {
    if layout.has(abi::PERF_SAMPLE_RAW) {
        let size = body.u32()?;
        body.bytes(size.into())?;
    }
    if layout.has(abi::PERF_SAMPLE_BRANCH_STACK) {
        let has = |field: u32| u64::from(layout.branch_sample_type & u64::from(field) != 0);
        let branches = body.u64()?;
        body.skip_words(has(abi::PERF_SAMPLE_BRANCH_HW_INDEX))?;
        body.skip_words(branches.checked_mul(3 + has(abi::PERF_SAMPLE_BRANCH_COUNTERS))?)?;
    }
    Some(())
}
