//! The tables of pointers that compilers and linkers make.

use crate::Module;
use crate::demangle::vtable_class;
use crate::image::Global;

/// A word that no variable of the source holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Table {
    /// A slot of the global offset table.
    Linkage,
    /// An entry in the vtable of this class, or of this implementation of a trait.
    Vtable(String),
}

impl Module {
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
