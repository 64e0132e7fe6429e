//! The methods of a Rust global allocator, which optimised code calls directly instead of through `__rust_alloc`.
//!
//! The optimiser drops the arguments that a method does not use. The shims, whose arguments are fixed, show where the
//! rest have gone.

use super::x86::{Target, first_call};
use memops_wire::{self as wire, HookKind};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

/// The hooks for the methods. There are none unless `dealloc` has one, since no block would ever end.
pub fn methods(file: &ElfFile64<LittleEndian>, shims: &[(u64, &str)]) -> Vec<wire::Hook> {
    let hooks: Vec<_> = shims.iter().filter_map(|&(address, name)| method(file, address, name)).collect();
    if hooks.iter().any(|hook| hook.kind == HookKind::DeallocMethod as u32) { hooks } else { Vec::new() }
}

fn method(file: &ElfFile64<LittleEndian>, shim: u64, name: &str) -> Option<wire::Hook> {
    let text = file.section_by_name(".text")?;
    let (target, passed) = first_call(text.data().ok()?.get(shim.checked_sub(text.address())? as usize..)?, shim)?;
    let address = match target {
        Target::Direct(address) => address,
        Target::Slot(slot) => file.dynamic_relocations()?.find(|(at, _)| *at == slot)?.1.addend() as u64,
    };
    let mangled = format!("{}{name}", name.len());
    let is_method = |symbol: &str| {
        symbol.split("GlobalAlloc").skip(1).any(|rest| rest.trim_start_matches("$GT$").starts_with(&mangled))
    };
    file.symbols().find(|symbol| symbol.address() == address && symbol.name().is_ok_and(is_method))?;
    let position =
        |argument| passed.iter().position(|&passed| passed == Some(argument)).map(|position| position as u16);
    let (kind, block, size) = match name {
        "dealloc" => (HookKind::DeallocMethod, position(0)?, 0),
        "realloc" => (HookKind::ReallocMethod, position(0)?, position(3)?),
        _ => (HookKind::AllocMethod, 0, position(0)?),
    };
    Some(wire::Hook { address, kind: kind as u32, unit: block | size << wire::SIZE_POSITION_SHIFT, resolver: 0 })
}
