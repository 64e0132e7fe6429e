//! Interior pointers that own their block, because a language or a library lays the block out that way.

use crate::stopped::{Block, Memory};

const MOST_REFERENCES: u64 = 1 << 20;
/// The control bytes that hashbrown compares at once.
const GROUP: u64 = 16;
const EMPTY_BUCKET: u8 = 0xff;
const CONTROL_BYTES_SEARCHED: u64 = 4096;

pub fn owns(memory: &impl Memory, block: Block, pointer: u64) -> bool {
    let offset = pointer - block.start;
    let (rest, header) = (block.size - offset, |index: u64| memory.value::<u64>(block.start + 8 * index).unwrap_or(0));
    let follows_header = match offset {
        // The count of a `new T[n]`, or a length in bytes as SQLite keeps.
        8 => rest.checked_rem(header(0)) == Some(0),
        // Rust's `Arc::into_raw` and `Rc::into_raw`, after the strong count and the weak one that those share.
        16 => header(1) == 1 && (1..MOST_REFERENCES).contains(&header(0)),
        // The length and the capacity of a copy-on-write `std::string`.
        24 => header(1) == rest - 1 && header(0) < rest,
        _ => false,
    };
    follows_header
        || (offset.is_multiple_of(8) && is_base_class(memory, pointer, offset))
        || (offset.is_multiple_of(GROUP) && is_hash_table(memory, pointer, offset, rest))
}

/// The vtable of a later base class says how far back the whole object starts.
fn is_base_class(memory: &impl Memory, pointer: u64, offset: u64) -> bool {
    let offset_to_top = || memory.value::<u64>(memory.value::<u64>(pointer)?.checked_sub(16)?);
    offset_to_top() == Some(offset.wrapping_neg())
}

/// Rust's `HashMap` points between its buckets and its control bytes: one for each bucket, then the first group again.
fn is_hash_table(memory: &impl Memory, pointer: u64, offset: u64, rest: u64) -> bool {
    let buckets = rest.saturating_sub(GROUP);
    if buckets < 4 || !buckets.is_power_of_two() || !offset.is_multiple_of(buckets) {
        return false;
    }
    let repeated = buckets.min(GROUP) as usize;
    let (mut control, mut copy) = (vec![0; buckets.min(CONTROL_BYTES_SEARCHED) as usize], vec![0; repeated]);
    memory.read(pointer, &mut control);
    memory.read(pointer + buckets.max(GROUP), &mut copy);
    control[..repeated] == copy && control.contains(&EMPTY_BUCKET)
}
