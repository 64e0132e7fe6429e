//! The CPU's own memory sampling, as sysfs describes it: Intel's PEBS and AMD's IBS.

use crate::procfs;
use std::fs;
use std::path::Path;

pub const DEVICES: &str = "/sys/bus/event_source/devices";

/// The `config`, `config1` and `config2` of an event.
pub type Config = [u64; 3];

#[derive(Debug, PartialEq)]
pub struct MemoryEvent {
    pub name: &'static str,
    pub kind: u32,
    pub config: Config,
    pub precise_ip: u64,
    /// From Sapphire Rapids on, loads are sampled only in a group that this event leads.
    pub leader: Option<Config>,
    /// Each kind of core in a hybrid CPU has its own events.
    pub cpus: Option<Vec<u32>>,
}

pub fn memory_events(devices: &Path) -> Vec<MemoryEvent> {
    let mut events = Vec::new();
    for unit in ["cpu", "cpu_core", "cpu_atom"].map(|name| devices.join(name)) {
        let named = |name: &str| encode(&unit, &fs::read_to_string(unit.join("events").join(name)).ok()?);
        for (name, leader) in [("mem-loads", named("mem-loads-aux")), ("mem-stores", None)] {
            if let (Some(kind), Some(config)) = (kind(&unit), named(name)) {
                events.push(MemoryEvent {
                    name,
                    kind,
                    config,
                    precise_ip: 2,
                    leader,
                    cpus: procfs::cpus(&unit.join("cpus")),
                });
            }
        }
    }
    let unit = devices.join("ibs_op");
    if let Some(kind) = kind(&unit) {
        // IBS cannot tell the user from the kernel. Since Linux 6.14, `swfilt` has the kernel do so.
        let config = encode(&unit, "swfilt=1").unwrap_or_default();
        events.push(MemoryEvent { name: "ibs_op", kind, config, precise_ip: 0, leader: None, cpus: None });
    }
    events
}

fn kind(unit: &Path) -> Option<u32> {
    fs::read_to_string(unit.join("type")).ok()?.trim().parse().ok()
}

/// Turns terms such as `event=0xcd,ldlat=3` into bits, by files such as `format/event`: `config:0-7,32-35`.
fn encode(unit: &Path, terms: &str) -> Option<Config> {
    let mut config = Config::default();
    for term in terms.trim().split(',') {
        let (name, value) = term.split_once('=').unwrap_or((term, "1"));
        let value =
            value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u64::from_str_radix(digits, 16)).ok()?;
        let format = fs::read_to_string(unit.join("format").join(name)).ok()?;
        let (word, bits) = format.split_once(':')?;
        let word = ["config", "config1", "config2"].iter().position(|name| *name == word)?;
        for (from, to) in (0..64).zip(procfs::ranges(bits)?.into_iter().flatten()) {
            config[word] |= (value >> from & 1).checked_shl(to)?;
        }
    }
    Some(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events_of(files: &[(&str, &str)]) -> Vec<MemoryEvent> {
        let devices = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = devices.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{contents}\n")).unwrap();
        }
        memory_events(devices.path())
    }

    #[test]
    fn a_hybrid_intel_core_samples_loads_behind_their_leader() {
        let events = events_of(&[
            ("cpu_core/type", "4"),
            ("cpu_core/cpus", "0-1,4"),
            ("cpu_core/format/event", "config:0-7"),
            ("cpu_core/format/umask", "config:8-15"),
            ("cpu_core/format/ldlat", "config1:0-15"),
            ("cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("cpu_core/events/mem-loads-aux", "event=0x03,umask=0x82"),
            ("cpu_core/events/mem-stores", "event=0xcd,umask=0x2"),
        ]);
        let event = |name, config, leader| MemoryEvent {
            name,
            kind: 4,
            config,
            precise_ip: 2,
            leader,
            cpus: Some(vec![0, 1, 4]),
        };
        assert_eq!(
            events,
            [event("mem-loads", [0x1cd, 3, 0], Some([0x8203, 0, 0])), event("mem-stores", [0x2cd, 0, 0], None)]
        );
    }

    #[test]
    fn amd_filters_in_software_and_a_virtual_machine_has_nothing() {
        let events = events_of(&[("cpu/type", "4"), ("ibs_op/type", "11"), ("ibs_op/format/swfilt", "config2:0")]);
        assert_eq!(events.iter().map(|event| (event.kind, event.config)).collect::<Vec<_>>(), [(11, [0, 0, 1])]);
        assert_eq!(events_of(&[("software/type", "1")]), []);
    }
}
