//! Rust's primitives for memory, whose type argument says what they access where no variable does.

use super::query::Query;
use super::view::{Located, View};
use crate::code::Point;
use crate::types::{Extent, type_arguments};
use crate::{Language, Source};

const PRIMITIVES: [&str; 6] = ["read<", "write<", "read_volatile<", "write_volatile<", "copy<", "copy_nonoverlapping<"];

impl Query<'_> {
    /// The scalar that a step of `core::ptr::read::<T>` or its like accesses. A `width` of 0 stands for any.
    pub fn primitive(&self, point: Point, width: u64) -> Option<Located> {
        let (types, function) = (self.types, self.analysis.function.as_ref()?);
        let call = types.dwarf.entry(function.entry(function.scope_at(self.analysis.steps[point].address)))?;
        (call.language() == Language::Rust).then_some(())?;
        let name = call.qualified_name()?;
        let own = name.strip_prefix("core::ptr::")?;
        PRIMITIVES.iter().find(|prefix| own.starts_with(*prefix))?;
        let ty = types.of(type_arguments(&call.reference(gimli::DW_AT_abstract_origin)?).next()??)?;
        (!types.is_record(ty) && (width == 0 || width == types.get(ty).size)).then_some(())?;
        View::new(ty, 0, Extent::Unknown, Source::Use).locate(types)
    }
}
