//! The places in a module that refer to each of its functions.
//!
//! The code is not decoded: every four bytes are tried as a distance. So no reference is missed, and one that is found
//! may be none.

use super::WORD;
use crate::image::Image;
use rustc_hash::FxHashMap;

/// How far a jump with a distance of one byte can go.
const SHORT_REACH: u64 = 128;

/// By a function's address, the end of each call of it and jump to it. `None` once the address itself is taken.
pub(crate) struct References(FxHashMap<u64, Option<Vec<u64>>>);

impl References {
    pub fn read(image: &Image) -> Self {
        let mut functions: FxHashMap<_, _> = image.symbols().code.starts().map(|at| (at, Some(Vec::new()))).collect();
        let (lowest, highest) = (functions.keys().min().copied(), functions.keys().max().copied());
        let code = lowest.unwrap_or(1)..=highest.unwrap_or(0);
        let mut note = |target: u64, call: Option<u64>| {
            if let Some(known) = functions.get_mut(&target) {
                match (known.as_mut(), call) {
                    (Some(calls), Some(end)) => calls.push(end),
                    _ => *known = None,
                }
            }
        };
        let is_fixed = image.file.has_fixed_address();
        for section in image.file.sections() {
            if !section.executable {
                // Relocations and exported symbols are among the words that are loaded.
                let words =
                    section.bytes.as_chunks::<{ WORD as usize }>().0.iter().map(|&word| u64::from_le_bytes(word));
                words.filter(|word| code.contains(word)).for_each(|word| note(word, None));
                continue;
            }
            for at in positions(section.bytes, may_precede_distance) {
                let Some(&[opcode, ref number @ ..]) = section.bytes[at..].first_chunk::<5>() else { break };
                let end = section.addresses.start.wrapping_add(at as u64 + 5);
                let target = end.wrapping_add_signed(i32::from_le_bytes(*number).into());
                if code.contains(&target) {
                    note(target, (!is_relative_operand(opcode)).then_some(end));
                }
            }
            if is_fixed {
                let numbers = section.bytes.array_windows().map(|&number| i32::from_le_bytes(number) as u64);
                numbers.filter(|number| code.contains(number)).for_each(|number| note(number, None));
            }
        }
        Self(functions)
    }

    /// The ends of the instructions that may lead to a function. `None` if pointers or other modules may lead there.
    pub fn calls(&self, image: &Image, function: u64) -> Option<Vec<u64>> {
        let mut calls = self.0.get(&function)?.clone()?;
        let is_short_jump = |&end: &u64| match *image.file.bytes_at(end.wrapping_sub(2)) {
            [0xeb | 0x70..=0x7f, distance, ..] => end.wrapping_add_signed((distance as i8).into()) == function,
            _ => false,
        };
        calls.extend(
            (function.saturating_sub(SHORT_REACH)..=function.saturating_add(SHORT_REACH)).filter(is_short_jump),
        );
        Some(calls)
    }
}

/// Whether a ModRM byte says that its operand counts from the instruction pointer.
fn is_relative_operand(byte: u8) -> bool {
    byte & 0xc7 == 0x05
}

/// Whether `byte` may be that of such an operand, or end the opcode of a call, a jump or a branch.
fn may_precede_distance(previous: u8, byte: u8) -> bool {
    is_relative_operand(byte) | (byte & 0xfe == 0xe8) | ((previous == 0x0f) & (byte & 0xf0 == 0x80))
}

/// Where `test` holds for a byte and the one before it. This takes no branch for each byte, which would mispredict.
fn positions(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> impl Iterator<Item = usize> {
    (0..bytes.len()).step_by(u64::BITS as usize).flat_map(move |start| {
        let (mut previous, mut mask) = (start.checked_sub(1).map_or(0, |at| bytes[at]), 0);
        for (bit, &byte) in bytes[start..].iter().take(u64::BITS as usize).enumerate() {
            mask |= u64::from(test(std::mem::replace(&mut previous, byte), byte)) << bit;
        }
        let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
        masks.take_while(|&mask| mask != 0).map(move |mask| start + mask.trailing_zeros() as usize)
    })
}
