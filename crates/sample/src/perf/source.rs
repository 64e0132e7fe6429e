//! `perf_mem_data_src`: what the hardware says of one load or store.

use memops_profile::MemoryLevel;
use memops_sys::perf::abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataSource {
    pub store: bool,
    pub level: MemoryLevel,
    /// The line was modified in another core's cache.
    pub hitm: bool,
}

impl DataSource {
    /// `None` for a sample that is not of a load or a store.
    pub fn decode(word: u64) -> Option<Self> {
        let field = |shift: u32, bits: u32| (word >> shift) as u32 & ((1 << bits) - 1);
        let operation = field(abi::PERF_MEM_OP_SHIFT, 5);
        let (flags, number) = (field(abi::PERF_MEM_LVL_SHIFT, 14), field(abi::PERF_MEM_LVLNUM_SHIFT, 4));
        let level = numbered_level(number).unwrap_or_else(|| flagged_level(flags));
        let missed = flags & (abi::PERF_MEM_LVL_HIT | abi::PERF_MEM_LVL_MISS) == abi::PERF_MEM_LVL_MISS;
        let remote = field(abi::PERF_MEM_REMOTE_SHIFT, 1) != 0;
        // AMD calls another core of the same node remote too, at zero hops.
        let other_node = remote && field(abi::PERF_MEM_HOPS_SHIFT, 3) != abi::PERF_MEM_HOPS_0;
        let level = match level {
            MemoryLevel::L1 | MemoryLevel::FillBuffer | MemoryLevel::L2 if missed => MemoryLevel::BeyondL1,
            MemoryLevel::L3 | MemoryLevel::L4 if missed => MemoryLevel::BeyondL3,
            MemoryLevel::L2 | MemoryLevel::L3 | MemoryLevel::L4 | MemoryLevel::BeyondL1 if remote => {
                MemoryLevel::RemoteCache
            }
            MemoryLevel::Ram if other_node => MemoryLevel::RemoteRam,
            level => level,
        };
        (operation & (abi::PERF_MEM_OP_LOAD | abi::PERF_MEM_OP_STORE) != 0).then_some(Self {
            store: operation & abi::PERF_MEM_OP_STORE != 0,
            level,
            hitm: field(abi::PERF_MEM_SNOOP_SHIFT, 5) & abi::PERF_MEM_SNOOP_HITM != 0,
        })
    }
}

fn numbered_level(number: u32) -> Option<MemoryLevel> {
    Some(match number {
        abi::PERF_MEM_LVLNUM_L0 | abi::PERF_MEM_LVLNUM_L1 => MemoryLevel::L1,
        abi::PERF_MEM_LVLNUM_LFB | abi::PERF_MEM_LVLNUM_L2_MHB => MemoryLevel::FillBuffer,
        abi::PERF_MEM_LVLNUM_L2 => MemoryLevel::L2,
        abi::PERF_MEM_LVLNUM_L3 => MemoryLevel::L3,
        abi::PERF_MEM_LVLNUM_L4 | abi::PERF_MEM_LVLNUM_MSC => MemoryLevel::L4,
        abi::PERF_MEM_LVLNUM_ANY_CACHE => MemoryLevel::BeyondL1,
        abi::PERF_MEM_LVLNUM_RAM => MemoryLevel::Ram,
        abi::PERF_MEM_LVLNUM_PMEM | abi::PERF_MEM_LVLNUM_CXL => MemoryLevel::FarMemory,
        abi::PERF_MEM_LVLNUM_IO | abi::PERF_MEM_LVLNUM_UNC => MemoryLevel::Uncached,
        _ => return None,
    })
}

/// The older encoding, which some drivers still use alone.
fn flagged_level(flags: u32) -> MemoryLevel {
    [
        (abi::PERF_MEM_LVL_L1, MemoryLevel::L1),
        (abi::PERF_MEM_LVL_LFB, MemoryLevel::FillBuffer),
        (abi::PERF_MEM_LVL_L2, MemoryLevel::L2),
        (abi::PERF_MEM_LVL_L3, MemoryLevel::L3),
        (abi::PERF_MEM_LVL_LOC_RAM, MemoryLevel::Ram),
        (abi::PERF_MEM_LVL_REM_RAM1 | abi::PERF_MEM_LVL_REM_RAM2, MemoryLevel::RemoteRam),
        (abi::PERF_MEM_LVL_REM_CCE1 | abi::PERF_MEM_LVL_REM_CCE2, MemoryLevel::RemoteCache),
        (abi::PERF_MEM_LVL_IO | abi::PERF_MEM_LVL_UNC, MemoryLevel::Uncached),
    ]
    .into_iter()
    .find_map(|(mask, level)| (flags & mask != 0).then_some(level))
    .unwrap_or(MemoryLevel::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use MemoryLevel::*;

    #[test]
    fn levels_follow_both_encodings() {
        let (load, store, hit, miss) = (0x2, 0x4, 0x2 << 5, 0x4 << 5);
        let (number, remote, hitm) = (|level: u64| level << 33, 1 << 37, 0x10 << 19);
        for (word, level) in [
            (load | hit | 0x08 << 5 | number(1), L1),
            (load | hit | 0x10 << 5, FillBuffer),
            (load | hit | 0x20 << 5 | number(0xf), L2),
            (load | miss | 0x40 << 5 | number(3), BeyondL3),
            (store | miss | 0x08 << 5, BeyondL1),
            (load | hit | number(0xd), Ram),
            (load | hit | number(0xd) | remote, RemoteRam),
            (load | hit | number(0xb) | remote, RemoteCache),
            (load | hit | 0x400 << 5, RemoteCache),
            (store | 0x1 << 5, Unknown),
        ] {
            assert_eq!(DataSource::decode(word), Some(DataSource { store: word & store != 0, level, hitm: false }));
        }
        assert!(DataSource::decode(load | hit | number(3) | hitm).is_some_and(|source| source.hitm));
        assert_eq!(DataSource::decode(0x1e05080021), None, "what a timer reports");
    }
}
