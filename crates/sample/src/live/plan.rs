//! Which events to open, and what to say when the kernel refuses them.

use super::Options;
use super::hardware::{self, Config, MemoryEvent};
use crate::Error;
use crate::perf::{Layout, Role};
use crate::procfs::setting;
use crate::x86;
use memops_sys::perf::{Event, abi};
use std::io;

type Attr = abi::perf_event_attr;

const DEFAULT_FREQUENCY: u32 = 999;
/// The kernel lowers it by itself when interrupts take long.
const RATE_LIMIT: &str = "kernel.perf_event_max_sample_rate";

pub struct Planned {
    pub layout: Layout,
    pub attr: Attr,
    pub leader: Option<Attr>,
    pub cpus: Vec<u32>,
}

impl Planned {
    /// The event, and its group's leader if it needs one.
    pub fn open(&self, tid: u32, cpu: u32) -> io::Result<(Event, Option<Event>)> {
        let leader = self.leader.map(|attr| Event::open(attr, tid, cpu, None)).transpose()?;
        Ok((Event::open(self.attr, tid, cpu, leader.as_ref())?, leader))
    }

    fn probe(&self) -> io::Result<()> {
        self.open(0, self.cpus.first().copied().unwrap_or(0)).map(drop)
    }
}

/// The timer, then the memory events if this user can open them all, and why not if the CPU has some.
pub fn plan(options: &Options, cpus: &[u32], on_exec: bool) -> Result<(Vec<Planned>, Option<String>), Error> {
    let common = common_attr(frequency(options.frequency, setting(RATE_LIMIT))?, options, on_exec);
    let mut timer = timer(common, options, cpus);
    if timer.probe().is_err_and(|cause| cause.raw_os_error() == Some(libc::EINVAL)) {
        // Linux 5.12 added build ids, and 6.0 the count of lost records.
        timer.attr.set_build_id(0);
        (timer.attr.read_format, timer.layout.read_format) = (0, 0);
    }
    timer.probe().map_err(|cause| refusal(cause, options.kernel, setting("kernel.perf_event_paranoid")))?;
    let offered = if options.timer_only { Vec::new() } else { hardware::memory_events(hardware::DEVICES.as_ref()) };
    let common = Attr { read_format: timer.attr.read_format, ..common };
    let memory: Vec<_> = offered.into_iter().map(|event| memory_event(common, event, cpus)).collect();
    if let Some((event, cause)) = memory.iter().find_map(|event| Some((&event.layout.name, event.probe().err()?))) {
        let warning = format!(
            "the CPU's {event} event cannot be opened, so samples show time and not misses: {cause}\n  \
             try `sudo memops record --mode sample --kernel`, or pass --timer to ask for time"
        );
        return Ok((vec![timer], Some(warning)));
    }
    timer.layout.role = if memory.is_empty() { Role::Both } else { Role::Stacks };
    Ok((std::iter::once(timer).chain(memory).collect(), None))
}

/// An event that counts nothing, and so can own a ring whatever becomes of the sampled threads.
pub fn ring_owner(watermark: u32) -> Attr {
    let mut attr = Attr { type_: abi::PERF_TYPE_SOFTWARE, config: abi::PERF_COUNT_SW_DUMMY.into(), ..Attr::default() };
    attr.set_disabled(1);
    attr.set_exclude_kernel(1);
    attr.set_watermark(1);
    attr.__bindgen_anon_2.wakeup_watermark = watermark;
    attr
}

fn frequency(asked: Option<u32>, limit: Option<i64>) -> Result<u32, Error> {
    let most = limit.and_then(|limit| u32::try_from(limit).ok()).unwrap_or(u32::MAX);
    match asked {
        Some(asked) if asked > most => Err(Error::Setting {
            what: "-F is over the kernel's limit",
            name: RATE_LIMIT,
            value: most.into(),
            needed: asked.into(),
        }),
        _ => Ok(asked.unwrap_or(DEFAULT_FREQUENCY.min(most))),
    }
}

fn common_attr(frequency: u32, options: &Options, on_exec: bool) -> Attr {
    let fields = abi::PERF_SAMPLE_IDENTIFIER | abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME;
    let mut attr = Attr { sample_type: fields.into(), read_format: abi::PERF_FORMAT_LOST.into(), ..Attr::default() };
    attr.__bindgen_anon_1.sample_freq = frequency.into();
    attr.set_freq(1);
    attr.set_disabled(1);
    attr.set_enable_on_exec(on_exec.into());
    attr.set_inherit(1);
    attr.set_sample_id_all(1);
    attr.set_exclude_kernel((!options.kernel).into());
    attr
}

fn timer(mut attr: Attr, options: &Options, cpus: &[u32]) -> Planned {
    (attr.type_, attr.config) = (abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CPU_CLOCK.into());
    attr.sample_type |= u64::from(abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER);
    attr.sample_regs_user = x86::SAMPLED_REGISTERS;
    attr.sample_stack_user = options.stack_bytes.next_multiple_of(8);
    if options.kernel {
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_CALLCHAIN | abi::PERF_SAMPLE_REGS_INTR);
        attr.sample_regs_intr = x86::SAMPLED_REGISTERS;
        attr.set_exclude_callchain_user(1);
    }
    for report in [Attr::set_mmap, Attr::set_mmap2, Attr::set_mmap_data, Attr::set_build_id] {
        report(&mut attr, 1);
    }
    for report in [Attr::set_comm, Attr::set_comm_exec, Attr::set_task] {
        report(&mut attr, 1);
    }
    Planned { layout: Layout::of("cpu-clock", Role::Both, &attr), attr, leader: None, cpus: cpus.into() }
}

fn memory_event(common: Attr, event: MemoryEvent, online: &[u32]) -> Planned {
    let configured = |config: Config| {
        let mut attr = Attr { type_: event.kind, config: config[0], ..common };
        (attr.__bindgen_anon_3.config1, attr.__bindgen_anon_4.config2) = (config[1], config[2]);
        attr
    };
    let mut attr = configured(event.config);
    let fields =
        abi::PERF_SAMPLE_ADDR | abi::PERF_SAMPLE_WEIGHT | abi::PERF_SAMPLE_DATA_SRC | abi::PERF_SAMPLE_REGS_INTR;
    attr.sample_type |= u64::from(fields);
    attr.sample_regs_intr = x86::SAMPLED_REGISTERS;
    attr.set_precise_ip(event.precise_ip);
    let leader = event.leader.map(configured).map(|mut leader| {
        leader.set_freq(0);
        leader.__bindgen_anon_1.sample_period = 0;
        leader
    });
    let cpus = online.iter().copied().filter(|cpu| event.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))).collect();
    Planned { layout: Layout::of(event.name, Role::Accesses, &attr), attr, leader, cpus }
}

/// Why this process may not sample even itself.
fn refusal(cause: io::Error, kernel: bool, paranoid: Option<i64>) -> Error {
    let (what, needed) =
        if kernel { ("sampling the kernel is not allowed", 1) } else { ("sampling is not allowed", 2) };
    match (cause.raw_os_error(), paranoid) {
        (Some(libc::EACCES | libc::EPERM), Some(value)) if value > needed => {
            Error::Setting { what, name: "kernel.perf_event_paranoid", value, needed }
        }
        (Some(libc::EACCES | libc::EPERM), _) => Error::Forbidden(cause),
        (Some(libc::ENOSYS | libc::ENOENT | libc::ENODEV), _) => Error::Unsupported(cause),
        _ => Error::System("open a perf event", cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_rate_gives_way_to_the_limit() {
        assert_eq!(frequency(None, Some(250)).ok(), Some(250));
        assert_eq!(frequency(None, Some(100_000)).ok(), Some(999));
        assert!(frequency(Some(999), Some(250)).unwrap_err().to_string().ends_with("max_sample_rate=999"));
    }

    #[test]
    fn a_refusal_gives_the_setting_the_value_and_the_command() {
        let refused =
            |kernel, paranoid| refusal(io::Error::from_raw_os_error(libc::EACCES), kernel, Some(paranoid)).to_string();
        let expected = "sampling is not allowed: kernel.perf_event_paranoid is 4, and must be 2 or less\n  \
                        sudo sysctl kernel.perf_event_paranoid=2";
        assert_eq!(refused(false, 4), expected);
        assert!(refused(true, 2).ends_with("sudo sysctl kernel.perf_event_paranoid=1"));
        assert!(refused(false, 2).contains("seccomp"));
    }
}
