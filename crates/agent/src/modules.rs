//! Loaded ELF files. The recorder reads them, and the agent asks about each just before its code first runs.

use crate::heap::classes;
use crate::mappings::{Mappings, Origin};
use crate::{hooks, recorder, segment, shadow};
use alloc::boxed::Box;
use alloc::vec::Vec;
use memops_wire::{self as wire, ClassKind, Request};
use zerocopy::FromBytes;

pub struct Module {
    /// The recorder's number for it.
    pub number: u32,
    pub layout: wire::Module,
}

/// Learns which module holds an address, with its hooks and its data.
pub fn identify(mappings: &mut Mappings, address: u64) {
    let Some((start, area)) = mappings.at(address).filter(|(_, area)| matches!(area.origin, Origin::File)) else {
        return;
    };
    let answer = recorder::ask_and_read(Request::Module, [address, 0], |number, payload| {
        let (layout, mut rest) = wire::Module::read_from_prefix(payload).ok().filter(|_| number != 0)?;
        let hooks: Vec<wire::Hook> = take(&mut rest, layout.hooks);
        Some((Module { number: number as u32, layout }, hooks, take::<wire::Data>(&mut rest, layout.data)))
    });
    let Some((mut module, hooks, data)) = answer.flatten() else {
        return mappings.update(start..area.end, |area| area.origin = Origin::Anonymous);
    };
    let whole = is_whole(mappings, &module);
    if !whole {
        module.layout = wire::Module { start, end: area.end, ..wire::Module::default() };
    }
    let module: &Module = Box::leak(Box::new(module));
    mappings.update(start..area.end, |area| area.origin = Origin::Module(module));
    if !whole {
        return;
    }
    mappings.update(module.layout.start..module.layout.end, |area| {
        if matches!(area.origin, Origin::File) {
            area.origin = Origin::Module(module);
        }
    });
    mappings.hooks.extend(hooks.iter().filter_map(|hook| Some((hook.address, hooks::Hook::from_wire(hook)?))));
    data.iter().for_each(|data| mark(module, data));
}

/// Whether the rest of the file lies where a loader would put it. V8, for one, maps a piece of its own code again.
fn is_whole(mappings: &Mappings, module: &Module) -> bool {
    let is_there = |address| {
        mappings.at(address).is_some_and(|(_, area)| match area.origin {
            _ if area.protection == 0 => false,
            Origin::Anonymous => false,
            Origin::File => true,
            Origin::Module(known) => known.number == module.number,
        })
    };
    let mut sections = [module.layout.eh_frame, module.layout.eh_frame_hdr].into_iter().filter(|[_, size]| *size != 0);
    is_there(module.layout.start)
        && sections.all(|[start, size]| is_there(start) && is_there(start.wrapping_add(size - 1)))
}

fn take<T: FromBytes>(bytes: &mut &[u8], count: u32) -> Vec<T> {
    let next = |_| T::read_from_prefix(bytes).ok().map(|(record, rest)| (*bytes = rest, record).1);
    (0..count).map_while(next).collect()
}

/// Gives a range of data its classes: one for a large object, and one for each page of small ones.
fn mark(module: &Module, data: &wire::Data) {
    let step = if data.large != 0 { data.end - data.start } else { wire::SMALL_BYTES };
    for start in (data.start..data.end).step_by(step.max(1) as usize) {
        let Some(class) = classes::append(ClassKind::Static, module.number, start) else {
            return segment::report(wire::Loss::Classes);
        };
        shadow::mark_static(start, step.min(data.end - start), class, data.large != 0);
    }
}
