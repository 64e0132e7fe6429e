//! Functions by address: from a symbol table, the kernel's own list, or the map that a JIT writes for perf.

use std::ops::Range;

/// The kernel's list has no sizes, so the last function before a gap would otherwise cover all of it.
const LONGEST_KERNEL_FUNCTION: u64 = 256 << 10;

#[derive(Default)]
pub struct Symbols(Vec<(Range<u64>, String)>);

/// A line of `/proc/kallsyms`.
pub struct KernelSymbol<'a> {
    pub address: u64,
    pub is_code: bool,
    pub name: &'a str,
    pub in_module: bool,
}

pub fn kernel_symbols(text: &str) -> impl Iterator<Item = KernelSymbol<'_>> {
    text.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        let (address, kind, name) = (hex(words.next()?)?, words.next()?, words.next()?);
        Some(KernelSymbol {
            address,
            is_code: matches!(kind, "t" | "T" | "w" | "W"),
            name,
            in_module: words.next().is_some(),
        })
    })
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}

impl Symbols {
    /// `slide` is how far the sampled kernel lay from the one that made the list. Modules move on their own.
    pub fn of_kernel(text: &str, slide: u64) -> Self {
        let code = kernel_symbols(text).filter(|symbol| symbol.is_code && (slide == 0 || !symbol.in_module));
        Self::sorted(code.map(|symbol| (symbol.address.wrapping_add(slide), LONGEST_KERNEL_FUNCTION, symbol.name)))
    }

    /// Lines of `START SIZE NAME`. A later line replaces an earlier one with its start.
    pub fn of_jit(text: &str) -> Self {
        Self::sorted(text.lines().filter_map(|line| {
            let (start, rest) = line.trim().split_once(' ')?;
            let (size, name) = rest.trim_start().split_once(' ')?;
            Some((hex(start)?, hex(size)?, name.trim_start()))
        }))
    }

    /// From each function's start, size and name.
    pub fn sorted<'a>(symbols: impl Iterator<Item = (u64, u64, &'a str)>) -> Self {
        let mut symbols: Vec<_> =
            symbols.map(|(start, size, name)| (start..start.saturating_add(size), name.into())).collect();
        symbols.sort_by_key(|(range, _)| range.start);
        Self(symbols)
    }

    pub fn at(&self, address: u64) -> Option<&(Range<u64>, String)> {
        let before = &self.0[..self.0.partition_point(|(range, _)| range.start <= address)];
        before.last().filter(|(range, _)| range.contains(&address))
    }

    pub fn function(&self, address: u64) -> Option<&str> {
        self.at(address).map(|(_, name)| name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jit_map_gives_the_latest_name_at_an_address() {
        let map =
            Symbols::of_jit("1000 20 old\r\n\r\n0x2000 0x10 void Café.run(int, int)\n1000 10 JS:*fib a.js:1\nnonsense");
        assert_eq!(map.function(0x1008), Some("JS:*fib a.js:1"));
        assert_eq!(map.function(0x200f), Some("void Café.run(int, int)"));
        assert_eq!(map.function(0x2010), None);
    }

    #[test]
    fn another_boot_moves_the_kernel_and_loses_its_modules() {
        let list = "1000000 T schedule\n1000100 D jiffies\n9000000 t ext4_read\t[ext4]\n";
        assert_eq!(Symbols::of_kernel(list, 0).function(0x900_0004), Some("ext4_read"));
        let moved = Symbols::of_kernel(list, 0x20_0000);
        assert_eq!(moved.function(0x120_0104), Some("schedule"));
        assert_eq!(moved.function(0x920_0004), None);
    }
}
