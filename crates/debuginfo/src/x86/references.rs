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
            for (at, &[opcode, ref number @ ..]) in section.bytes.array_windows::<5>().enumerate() {
                let end = section.addresses.start.wrapping_add(at as u64 + 5);
                let number = i32::from_le_bytes(*number);
                let target = end.wrapping_add_signed(number.into());
                if code.contains(&target) {
                    match (section.bytes.get(at.wrapping_sub(1)), opcode) {
                        (_, 0xe8 | 0xe9) | (Some(0x0f), 0x80..=0x8f) => note(target, Some(end)),
                        // An operand that counts from the instruction pointer.
                        _ if opcode & 0xc7 == 0x05 => note(target, None),
                        _ => {}
                    }
                }
                if is_fixed && code.contains(&(number as u64)) {
                    note(number as u64, None);
                }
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
