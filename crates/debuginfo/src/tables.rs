//! The tables of pointers that compilers and linkers make.

use crate::Module;
use crate::demangle::vtable_class;
use crate::image::Global;
use crate::x86::WORD;

/// A word that no variable of the source holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Table {
    /// A slot of the global offset table.
    Linkage,
    /// An entry in the vtable of this class, or of this implementation of a trait.
    Vtable(String),
}

impl Module {
    /// Given an address of compiler data, up to where [`Self::static_at`] and [`Self::table_at`] say the same.
    pub fn compiler_data_end(&self, address: u64) -> u64 {
        let (image, least) = (&self.image, address.saturating_add(1));
        if image.file.is_in_section_at_zero(address)
            || image.described(Global { address, thread_local: false }).is_some()
        {
            return least;
        }
        let words_end = address.saturating_add((image.file.bytes_at(address).len() as u64).saturating_sub(WORD - 1));
        let variable = image.dwarf().and_then(|dwarf| dwarf.catalog().next_variable(address));
        image.symbols().data.next_edge(address).into_iter().chain(variable).fold(words_end, u64::min).max(least)
    }

    pub fn table_at(&self, address: u64) -> Option<Table> {
        let image = &self.image;
        if image.table_word(address).is_some() {
            return Some(Table::Linkage);
        }
        let in_rust = || {
            let ty = self.ty(image.described(Global { address, thread_local: false })?.ty);
            ty.name.strip_suffix("::{vtable_type}").map(str::to_owned)
        };
        let in_cpp = image.symbols().data.at(address).and_then(|symbol| vtable_class(symbol.name));
        in_cpp.or_else(in_rust).map(Table::Vtable)
    }
}
