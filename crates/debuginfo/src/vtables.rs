//! The class that a vtable pointer stands for.

use crate::TypeId;
use crate::demangle::vtable_class;
use crate::image::Image;
use crate::symbols::Word;
use crate::types::MAX_SIZE;
use crate::x86::WORD;

/// The class of an object that holds `pointer` as a vtable pointer, and the offset at which it holds it.
pub(crate) fn class_at(image: &Image, pointer: u64) -> Option<(TypeId, i64)> {
    let vtable = image.symbols().data.at(pointer.checked_sub(WORD)?)?;
    let mangled = vtable.name.strip_prefix("_ZTV")?;
    let types = image.types()?;
    // The ABI puts the distance to the start of the object two words before the entries.
    let to_top = i64::from_le_bytes(*image.file.bytes_at(pointer.checked_sub(2 * WORD)?).first_chunk()?);
    let offset = to_top.checked_neg().filter(|offset| (0..MAX_SIZE as i64).contains(offset))?;
    // Demanglers and compilers spell template arguments differently, so one of the class's own methods is asked first.
    let nested = mangled.strip_prefix('N').and_then(|name| name.strip_suffix('E')).unwrap_or(mangled);
    let by_method = (vtable.address..vtable.address.saturating_add(vtable.size))
        .step_by(WORD as usize)
        .map_while(|at| image.word(at))
        .find_map(|word| {
            let Word::Address(address) = word else { return None };
            let symbol = image.symbols().code.at(address)?.name.strip_prefix("_ZN")?;
            let method = symbol.strip_prefix('K').unwrap_or(symbol).strip_prefix(nested)?;
            // An `I` would start the arguments of a template of the same name.
            (!method.starts_with('I')).then_some(())?;
            let function = types
                .dwarf
                .function_at(address)
                .filter(|function| function.linkage_name().is_none_or(|name| name.contains(nested)))?;
            let this = function.children().find(|child| child.tag() == gimli::DW_TAG_formal_parameter)?;
            types.pointee(types.of(this.type_id()?)?)
        });
    let class = by_method.or_else(|| types.of(types.definition_of(vtable_class(vtable.name)?)?))?;
    Some((class, offset))
}
