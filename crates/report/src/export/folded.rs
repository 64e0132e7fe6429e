//! Folded stacks, for flamegraph.pl, inferno and speedscope: `main;parse;grow 4096`.

use super::{Export, NO_STACK};
use crate::printable;
use memops_analysis::weights::Weighted;
use std::collections::BTreeMap;

/// An access ends in its member, a wait in its lock, and a block in its function.
pub fn write(weighted: &Weighted) -> Export {
    let mut lines: BTreeMap<String, u64> = BTreeMap::new();
    for entry in weighted.stacks.iter().filter(|entry| entry.values[weighted.chosen] > 0) {
        let mut frames: Vec<_> = entry.stack.frames().map(|frame| frame.function()).collect();
        frames.extend(frames.is_empty().then(|| NO_STACK.to_owned()));
        frames.reverse();
        frames.extend(entry.label.iter().filter(|(key, _)| *key != "type").map(|(_, value)| format!("[{value}]")));
        // A Rust array type has a semicolon, which would start another frame.
        let frames: Vec<_> = frames.iter().map(|frame| printable(frame).replace(';', ",")).collect();
        let sum = lines.entry(frames.join(";")).or_default();
        *sum = sum.saturating_add(entry.values[weighted.chosen]);
    }
    lines.into_iter().map(|(stack, weight)| format!("{stack} {weight}\n")).collect::<String>().into_bytes().into()
}
