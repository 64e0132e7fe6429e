//! Reading the agent's shadow, whose layout [`memops_wire::shadow`] gives.

use super::{Block, Blocks, Memory};
use crate::procfs::Mapping;
use memops_wire::shadow::*;
use memops_wire::{self as wire, OFFSET_BITS, PAGE};
use std::mem::offset_of;
use zerocopy::{FromBytes, IntoBytes};

const LEAF_BYTES: u64 = size_of::<Leaf>() as u64;
const LEAVES_AT_ONCE: usize = 64;

/// The address of a page's entry in its table.
fn entry_address(memory: &impl Memory, address: u64) -> Option<u64> {
    let table: u64 = memory.value(wire::DIRECTORY + (address >> TABLE_SHIFT) * 8)?;
    wire::AREA.contains(&table).then(|| table + address / PAGE % TABLE_ENTRIES as u64 * 8)
}

fn extent(memory: &impl Memory, value: u32) -> Option<Extent> {
    Extent::read_from_bytes(&memory.value::<[u8; size_of::<Extent>()]>(wire::EXTENTS + u64::from(value))?).ok()
}

fn small_cell(value: u32, address: u64) -> u64 {
    wire::cell_of_small(wire::small_key(value, address))
}

/// The class and the offset of an address.
pub fn cell_at(memory: &impl Memory, address: u64) -> u64 {
    let look_up = || {
        let leaf = memory.value::<u64>(entry_address(memory, address)?)? & !UNIFORM;
        let value: u32 =
            memory.value(leaf.wrapping_add(offset_of!(Leaf, values) as u64 + address % PAGE / GRANULE * 4))?;
        Some(if value & SMALL != 0 {
            small_cell(value, address)
        } else {
            address.wrapping_add(extent(memory, value)?.delta)
        })
    };
    look_up().unwrap_or(address)
}

pub fn live_blocks(memory: &impl Memory, mappings: &[Mapping], generation: u32) -> Blocks {
    let own = (generation << MARK_GENERATION_SHIFT) as u16;
    let mut blocks = Blocks::default();
    let may_hold_blocks = |mapping: &&Mapping| mapping.inode == 0 || mapping.protection & libc::PROT_WRITE as u32 != 0;
    for mapping in mappings.iter().filter(may_hold_blocks) {
        let leaves = leaves(memory, mapping);
        // A heap that grows gets its leaves side by side.
        let neighbours = leaves.chunk_by(|(_, a), (_, b)| b.wrapping_sub(*a) <= 2 * LEAF_BYTES);
        for run in neighbours.flat_map(|run| run.chunks(LEAVES_AT_ONCE)) {
            let first = run[0].1;
            let mut words = vec![0u64; ((run[run.len() - 1].1 - first + LEAF_BYTES) / 8) as usize];
            memory.read(first, words.as_mut_bytes());
            for &(page, address) in run {
                if let Ok((leaf, _)) = Leaf::read_from_prefix(&words.as_bytes()[(address - first) as usize..])
                    && leaf.marks != [0; GRANULES]
                {
                    let marked = (0..GRANULES).filter(|&granule| leaf.marks[granule] != 0);
                    marked
                        .filter_map(|granule| block(memory, page, &leaf, granule, own))
                        .for_each(|block| blocks.push(block));
                }
            }
        }
    }
    blocks
}

/// The pages of a mapping that have leaves of their own, each with its leaf's address.
fn leaves(memory: &impl Memory, mapping: &Mapping) -> Vec<(u64, u64)> {
    let (mut start, mut leaves) = (mapping.start, Vec::new());
    while start < mapping.end {
        let end = mapping.end.min(((start >> TABLE_SHIFT) + 1) << TABLE_SHIFT);
        if let Some(first) = entry_address(memory, start) {
            let entries = memory.words(first..first + (end - start) / PAGE * 8);
            let own = entries.filter(|(_, entry)| entry & UNIFORM == 0 && wire::AREA.contains(entry));
            leaves.extend(own.map(|(address, leaf)| (start + (address - first) / 8 * PAGE, leaf)));
        }
        start = end;
    }
    leaves
}

fn block(memory: &impl Memory, page: u64, leaf: &Leaf, granule: usize, own_generation: u16) -> Option<Block> {
    let (address, value, mark) = (page + granule as u64 * GRANULE, leaf.values[granule], leaf.marks[granule]);
    let (start, size, cell) = match mark & MARK_SIZE {
        MARK_SIZE if value & SMALL == 0 => {
            let extent = extent(memory, value)?;
            (extent.start, extent.size, extent.start.wrapping_add(extent.delta))
        }
        size if value & SMALL != 0 => (address, u64::from(size.checked_sub(1)?), small_cell(value, address)),
        _ => return None,
    };
    let is_whole = start / GRANULE == address / GRANULE && size >> OFFSET_BITS == 0 && cell % (1 << OFFSET_BITS) == 0;
    let class = wire::class_of(cell);
    is_whole.then_some(Block { start, size, class, inherited: mark & !MARK_SIZE != own_generation })
}
