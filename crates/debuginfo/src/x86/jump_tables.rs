//! The targets of indirect jumps.
//!
//! A table's bounds are not checked against the code, so a jump may get more targets than it has. That only costs
//! evidence, while a missing edge could give wrong evidence.

use super::STACK_POINTER;
use crate::code::{Flow, Op, Point, Step, Target, point_at};
use crate::image::Image;
use crate::symbols::Word;
use std::collections::BTreeMap;

/// How far before a jump its table is looked for.
const WINDOW: usize = 32;

/// Each set of targets, with the jumps that may go to any of them.
pub(crate) fn jump_targets(image: &Image, steps: &[Step]) -> Vec<(Vec<Point>, Vec<Point>)> {
    let is_indirect =
        |step: &Step| step.flow == Flow::Jump && matches!(step.target, Some(Target::Register(_) | Target::Memory));
    if !steps.iter().any(is_indirect) {
        return Vec::new();
    }
    let mut starts: Vec<u64> =
        steps.iter().filter_map(data_address).filter(|&start| !image.file.is_code(start)).collect();
    starts.sort_unstable();
    starts.dedup();
    let ends = starts.iter().copied().skip(1).chain([u64::MAX]);
    let tables = starts.iter().zip(ends).map(|(&start, end)| (start, read_table(image, steps, start, end)));
    let tables: BTreeMap<u64, Vec<Point>> = tables.filter(|(_, targets)| !targets.is_empty()).collect();
    let loaded: Vec<(u32, u64)> =
        steps.iter().filter_map(loaded_address).filter(|(_, start)| tables.contains_key(start)).collect();

    let mut jumps = BTreeMap::<Vec<u64>, Vec<Point>>::new();
    for point in (0..steps.len()).filter(|&point| is_indirect(&steps[point])) {
        let before =
            steps[..point].iter().rev().take(WINDOW).take_while(|step| matches!(step.flow, Flow::Next | Flow::Branch));
        let run: Vec<&Step> = [&steps[point]].into_iter().chain(before).collect();
        let chosen = tables_of(&run, &loaded, &tables);
        if !chosen.is_empty() {
            jumps.entry(chosen).or_default().push(point);
        }
    }
    let targets = |chosen: Vec<u64>| chosen.iter().flat_map(|start| &tables[start]).copied().collect();
    jumps.into_iter().map(|(chosen, jumps)| (targets(chosen), jumps)).collect()
}

/// The tables that the jump at the head of `run`, which goes backwards, may read.
fn tables_of(run: &[&Step], loaded: &[(u32, u64)], tables: &BTreeMap<u64, Vec<Point>>) -> Vec<u64> {
    let leaves_frame = |step: &&Step| matches!(step.op, Op::Pop(_) | Op::Leave | Op::Set(STACK_POINTER, _));
    if run.iter().take_while(|step| step.flow != Flow::Branch && !matches!(step.op, Op::Call)).any(leaves_frame) {
        return Vec::new();
    }
    for step in run {
        if let Some(start) = data_address(step).filter(|start| tables.contains_key(start)) {
            return vec![start];
        }
        // A table that a loop uses is loaded into a register long before.
        if let Some([Some(first), Some(second)]) = step.memory.map(|memory| memory.address.terms) {
            let registers = first.0.bit() | second.0.bit();
            let near = run
                .iter()
                .filter_map(|step| loaded_address(step))
                .find(|found| loaded.contains(found) && found.0 & registers != 0);
            let mut chosen: Vec<u64> = match near {
                Some((_, start)) => vec![start],
                None => loaded.iter().filter(|found| found.0 & registers != 0).map(|found| found.1).collect(),
            };
            chosen.sort_unstable();
            chosen.dedup();
            if !chosen.is_empty() {
                return chosen;
            }
        }
    }
    tables.keys().copied().collect()
}

/// The register, as a mask, that a step sets to an address in the module.
fn loaded_address(step: &Step) -> Option<(u32, u64)> {
    let Op::Set(register, sum) = step.op else { return None };
    Some((register.bit(), sum.image_address()?))
}

fn data_address(step: &Step) -> Option<u64> {
    loaded_address(step).map(|found| found.1).or_else(|| step.memory?.address.image_address())
}

/// Entries are addresses, or in position-independent code 32-bit distances from the table.
fn read_table(image: &Image, steps: &[Step], start: u64, end: u64) -> Vec<Point> {
    let absolute = (start..end).step_by(8).map_while(|at| match image.word(at)? {
        Word::Address(address) => Some(address),
        _ => None,
    });
    let distances = image.file.bytes_at(start).as_chunks().0.iter().take(((end - start) / 4) as usize);
    let relative = distances.map(|&bytes| start.wrapping_add_signed(i32::from_le_bytes(bytes).into()));
    Some(targets(steps, absolute)).filter(|found| !found.is_empty()).unwrap_or_else(|| targets(steps, relative))
}

fn targets(steps: &[Step], entries: impl Iterator<Item = u64>) -> Vec<Point> {
    // A case that cannot happen points just past the code.
    let is_end = |address| {
        steps[..steps.partition_point(|step| step.address < address)].last().is_some_and(|step| step.end() == address)
    };
    let points =
        entries.map_while(|address| point_at(steps, address).map(Some).or_else(|| is_end(address).then_some(None)));
    points.flatten().filter(|&point| point > 0).collect()
}
