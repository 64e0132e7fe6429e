//! What an event's `perf_event_attr` says about its records.

use super::{Cursor, Endian};
use memops_sys::perf::abi;
use rustc_hash::FxHashMap;

/// An index into [`Layouts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventId(pub usize);

/// What an event's samples are counted for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Both,
    Stacks,
    Accesses,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub name: String,
    pub role: Role,
    pub kind: u32,
    pub config: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub interrupt_registers: u64,
    pub precise_ip: u8,
    pub sample_id_all: bool,
}

impl Layout {
    pub fn of(name: &str, role: Role, attr: &abi::perf_event_attr) -> Self {
        Self {
            name: name.into(),
            role,
            kind: attr.type_,
            config: attr.config,
            sample_type: attr.sample_type,
            read_format: attr.read_format,
            branch_sample_type: attr.branch_sample_type,
            user_registers: attr.sample_regs_user,
            interrupt_registers: attr.sample_regs_intr,
            precise_ip: attr.precise_ip() as u8,
            sample_id_all: attr.sample_id_all() != 0,
        }
    }

    /// Reads a `perf_event_attr` of any version. The fields that an old one lacks are zero.
    pub fn parse(mut attr: Cursor) -> Option<Self> {
        let (kind, _size, config, _period) = (attr.u32()?, attr.u32()?, attr.u64()?, attr.u64()?);
        let (sample_type, read_format, flags) = (attr.u64()?, attr.u64()?, attr.u64()?);
        // A big-endian compiler fills a word of bitfields from the top.
        let field = |first: u32, bits: u32| {
            let shift = if attr.endian == Endian::Big { 64 - first - bits } else { first };
            (flags >> shift) as u8 & ((1 << bits) - 1)
        };
        let (precise_ip, sample_id_all) = (field(15, 2), field(18, 1) != 0);
        let [_wakeup, _config1, _config2, branch_sample_type, user_registers, _stack, interrupt_registers] =
            std::array::from_fn(|_| attr.u64().unwrap_or(0));
        Some(Self {
            name: default_name(kind, config),
            role: Role::Both,
            kind,
            config,
            sample_type,
            read_format,
            branch_sample_type,
            user_registers,
            interrupt_registers,
            precise_ip,
            sample_id_all,
        })
    }

    pub fn has(&self, fields: abi::perf_event_sample_format) -> bool {
        self.sample_type & u64::from(fields) != 0
    }

    pub fn count(&self, fields: abi::perf_event_sample_format) -> usize {
        (self.sample_type & u64::from(fields)).count_ones() as usize
    }

    fn is_timer(&self) -> bool {
        self.kind == abi::PERF_TYPE_SOFTWARE && self.config <= abi::PERF_COUNT_SW_TASK_CLOCK.into()
    }

    pub fn measures_time(&self) -> bool {
        // On a hybrid CPU the upper half of a hardware event's config names the kind of core.
        let cycles = [abi::PERF_COUNT_HW_CPU_CYCLES, abi::PERF_COUNT_HW_REF_CPU_CYCLES];
        self.is_timer() || (self.kind == abi::PERF_TYPE_HARDWARE && cycles.contains(&(self.config as u32)))
    }

    /// Whether a sample's address is that of the instruction which caused it, and not of a later one.
    pub fn is_precise(&self) -> bool {
        let synchronous = [abi::PERF_TYPE_SOFTWARE, abi::PERF_TYPE_TRACEPOINT].contains(&self.kind) && !self.is_timer();
        synchronous || self.precise_ip >= 2
    }
}

/// For a file that has lost its event descriptions.
fn default_name(kind: u32, config: u64) -> String {
    match (kind, config) {
        (abi::PERF_TYPE_HARDWARE, 0) => "cycles".into(),
        (abi::PERF_TYPE_SOFTWARE, 0) => "cpu-clock".into(),
        (abi::PERF_TYPE_SOFTWARE, 1) => "task-clock".into(),
        _ => format!("event {kind}:{config:#x}"),
    }
}

/// The events of one recording, and the ids by which records refer to them.
#[derive(Clone, Debug, Default)]
pub struct Layouts {
    pub events: Vec<Layout>,
    ids: FxHashMap<u64, EventId>,
}

impl Layouts {
    pub fn add(&mut self, layout: Layout) -> EventId {
        self.events.push(layout);
        EventId(self.events.len() - 1)
    }

    pub fn identify(&mut self, id: u64, event: EventId) {
        self.ids.insert(id, event);
    }

    pub fn rename(&mut self, id: u64, name: String) {
        if let Some(event) = self.ids.get(&id) {
            self.events[event.0].name = name;
        }
    }

    /// The event that wrote a record, and the id in it. perf keeps the id in one place for all events of a file,
    /// and gives the records that it makes up itself the first event's layout.
    pub fn event_of(&self, is_sample: bool, body: Cursor) -> Option<(EventId, u64)> {
        let id = id_of(self.events.first()?, is_sample, body).unwrap_or(0);
        Some((self.ids.get(&id).copied().unwrap_or(EventId(0)), id))
    }
}

fn id_of(layout: &Layout, is_sample: bool, mut body: Cursor) -> Option<u64> {
    let fixed = layout.has(abi::PERF_SAMPLE_IDENTIFIER);
    if !(fixed || layout.has(abi::PERF_SAMPLE_ID)) || !(is_sample || layout.sample_id_all) {
        return None;
    }
    let before = abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_ADDR;
    let after = abi::PERF_SAMPLE_STREAM_ID | abi::PERF_SAMPLE_CPU;
    let offset = match (is_sample, fixed) {
        (true, true) => 0,
        (true, false) => 8 * layout.count(before),
        (false, true) => body.rest.len().checked_sub(8)?,
        (false, false) => body.rest.len().checked_sub(8 + 8 * layout.count(after))?,
    };
    body.bytes(offset as u64)?;
    body.u64()
}
