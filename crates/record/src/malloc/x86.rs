//! The arguments of a SystemTap probe, which its note gives as `SIZE@OPERAND` in the assembler's syntax.

use memops_wire::malloc::Argument;

/// In the processor's order. The narrower names of a register follow from these.
const REGISTERS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Operand {
    argument: Argument,
    /// The displacement is an address in the file.
    moves: bool,
}

impl Operand {
    /// `symbol` gives a name's address in the file.
    pub fn parse(text: &str, symbol: &dyn Fn(&str) -> Option<u64>) -> Option<Self> {
        let (size, text) = text.split_once('@')?;
        let mut argument = Argument { size: size.parse().ok()?, ..Argument::default() };
        if text.starts_with('%') {
            return Some(Self { argument: Argument { base: register(text)?, ..argument }, moves: false });
        }
        let constant = text.strip_prefix('$');
        argument.in_memory = constant.is_none().into();
        let text = constant.unwrap_or(text);
        let (sum, registers) = text.strip_suffix(')').map_or(Some((text, "")), |text| text.split_once('('))?;
        let mut parts = registers.split(',').map(|part| Some(part).filter(|part| !matches!(*part, "" | "%rip")));
        let mut next = || parts.next().flatten();
        (argument.base, argument.index) = (next().map_or(Some(0), register)?, next().map_or(Some(0), register)?);
        argument.scale = next().map_or(Some(1), |scale| scale.parse().ok())?;
        let mut moves = false;
        for term in sum.replace('-', "+-").split('+').filter(|term| !term.is_empty()) {
            let number = term.parse::<i64>().ok().map(|number| number as u64);
            moves |= number.is_none();
            argument.displacement = argument.displacement.wrapping_add(number.or_else(|| symbol(term))?);
        }
        Some(Self { argument, moves })
    }

    pub fn loaded_at(self, bias: u64) -> Argument {
        let displacement = self.argument.displacement.wrapping_add(if self.moves { bias } else { 0 });
        Argument { displacement, ..self.argument }
    }
}

/// A register's number plus one.
fn register(text: &str) -> Option<u8> {
    let name = text.strip_prefix('%')?;
    if let Ok(number @ 8..16) = name.trim_start_matches('r').trim_end_matches(['d', 'w', 'b']).parse::<u8>() {
        return Some(number + 1);
    }
    let is_named = |known: &&str| {
        name.trim_start_matches(['r', 'e']) == *known || name.strip_suffix('l') == Some(known.trim_end_matches('x'))
    };
    REGISTERS.iter().position(is_named).map(|number| number as u8 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Size, base, index, scale, displacement, and whether it is in memory.
    fn parsed(text: &str) -> Option<(i32, u8, u8, u8, i64, bool)> {
        let found = Operand::parse(text, &|name| (name == "mp_").then_some(0x500))?.loaded_at(0x1000);
        Some((found.size, found.base, found.index, found.scale, found.displacement as i64, found.in_memory != 0))
    }

    #[test]
    fn registers_go_by_all_their_names() {
        let base = |text| parsed(text).map(|found| found.1);
        assert_eq!(
            ["8@%rax", "-4@%ebx", "1@%sil", "1@%cl", "4@%r9d", "8@%r15"].map(base),
            [1, 4, 7, 2, 10, 16].map(Some)
        );
    }

    #[test]
    fn memory_and_constants_have_their_addresses() {
        assert_eq!(parsed("-4@52+mp_(%rip)"), Some((-4, 0, 0, 1, 0x1500 + 52, true)));
        assert_eq!(parsed("8@mp_-8(%rip)"), Some((8, 0, 0, 1, 0x1500 - 8, true)));
        assert_eq!(parsed("8@-16(%rbp,%rdx,4)"), Some((8, 6, 3, 4, -16, true)));
        assert_eq!(parsed("-4@$-1"), Some((-4, 0, 0, 1, -1, false)));
    }

    #[test]
    fn what_cannot_be_found_is_none() {
        for text in ["8@stripped(%rip)", "8@%xmm0", "1@%ah", "8@%fs:16", "%rax", "8@%rax)", ""] {
            assert_eq!(parsed(text), None, "{text}");
        }
    }
}
