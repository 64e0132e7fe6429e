//! The agent's executable, laid out and relocated for its place in a process.

use memops_wire::{IMAGE, PAGE};
use object::{Object, ObjectSegment};
use std::sync::LazyLock;

/// The stack on which the agent makes the first thread's own.
const STACK_BYTES: u64 = 256 << 10;

#[repr(align(8))]
struct Aligned<T: ?Sized>(T);

static FILE: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/agent")));

pub struct Image {
    /// What goes at [`IMAGE`]. Zeros follow, up to `end`.
    pub bytes: Vec<u8>,
    pub entry: u64,
    /// This is also the top of the stack.
    pub end: u64,
}

pub static AGENT: LazyLock<Image> = LazyLock::new(|| lay_out().expect("the build made a valid agent"));

fn lay_out() -> Option<Image> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&FILE.0).ok()?;
    let (mut bytes, mut end) = (Vec::new(), 0);
    for segment in file.segments() {
        bytes.resize(segment.address() as usize, 0);
        bytes.extend(segment.data().ok()?);
        end = segment.address() + segment.size();
    }
    // A static executable has only relative relocations.
    for (offset, relocation) in file.dynamic_relocations()? {
        bytes[offset as usize..][..8].copy_from_slice(&IMAGE.wrapping_add_signed(relocation.addend()).to_le_bytes());
    }
    Some(Image { bytes, entry: IMAGE + file.entry(), end: IMAGE + end.next_multiple_of(PAGE) + STACK_BYTES })
}
