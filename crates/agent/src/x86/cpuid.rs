//! The processor as the program sees it: without the extensions that the decoder does not know.

use super::{Context, RAX, RBX, RCX, RDX};
use core::arch::x86_64::__cpuid_count;

/// Leaf, subleaf, register, and the bits to clear.
const HIDDEN: [(u32, u32, usize, u32); 5] = [
    // HLE and RTM: translated code aborts every transaction.
    (7, 0, RBX, 1 << 4 | 1 << 11),
    // The shadow stack, which translated calls do not push.
    (7, 0, RCX, 1 << 7),
    // User interrupts, whose handlers would run untranslated.
    (7, 0, RDX, 1 << 5),
    // MOVRS.
    (7, 1, RAX, 1 << 31),
    // USER_MSR, AVX10 and APX.
    (7, 1, RDX, 1 << 15 | 1 << 19 | 1 << 21),
];

pub fn answer_cpuid(context: &mut Context) {
    let (leaf, subleaf) = (context.registers[RAX] as u32, context.registers[RCX] as u32);
    let answer = __cpuid_count(leaf, subleaf);
    for (register, value) in [(RAX, answer.eax), (RBX, answer.ebx), (RCX, answer.ecx), (RDX, answer.edx)] {
        let hidden = HIDDEN.iter().find(|entry| (entry.0, entry.1, entry.2) == (leaf, subleaf, register));
        context.registers[register] = u64::from(value & !hidden.map_or(0, |entry| entry.3));
    }
}
