//! The variables in a module's data.

use crate::join::Named;
use crate::lock;
use crate::modules::ModuleNames;
use crate::root::Root;
use crate::types::{Layout, Shape, Ty};
use memops_debuginfo::{ScalarKind, Static, Table};
use memops_observed::Offsets;
use memops_profile::{Language, UnknownReason};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum Data {
    Variable(Global),
    /// What a compiler or a linker made, with its [name](ModuleNames::table_words).
    Compiler(Range<u64>, Option<Named>),
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Global {
    pub name: Arc<str>,
    /// Addresses in the module's file.
    pub bytes: Range<u64>,
    /// The type, or its elements, at those addresses. `None` when only a symbol tells of the variable.
    pub root: Option<Root>,
}

/// What lies at the accessed addresses of one class, in their order.
#[derive(Default)]
pub(crate) struct Accessed(pub Vec<Data>);

impl Data {
    /// Addresses in the module's file.
    pub fn bytes(&self) -> Range<u64> {
        match self {
            Self::Variable(Global { bytes, .. }) | Self::Compiler(bytes, _) => bytes.clone(),
            Self::Unknown => 0..0,
        }
    }
}

impl Accessed {
    pub fn at(&self, address: u64) -> Option<&Data> {
        let before = &self.0[..self.0.partition_point(|data| data.bytes().start <= address)];
        before.last().filter(|data| data.bytes().contains(&address))
    }
}

impl ModuleNames {
    /// Names the words of a linker's or a compiler's table from `first` to `last`.
    pub fn table_words(&self, first: u64, last: u64) -> Option<Named> {
        let debug = self.debug()?;
        let name = match (debug.table_at(first)?, debug.table_at(last)?) {
            (Table::Linkage, _) => return Some(Named::Unknown(UnknownReason::Linkage)),
            _ if !debug.has_debug_info() => return None,
            (Table::Vtable(class), Table::Vtable(other)) if class == other => format!("vtable for {class}"),
            (Table::Vtable(_), Table::Vtable(_)) => "vtables".to_owned(),
            _ => return None,
        };
        let shape = Shape::Scalar(ScalarKind::Pointer);
        let pointer = Layout { name: "void *".to_owned(), language: Language::C, size: 8, align: 8, shape };
        Some(Named::Scalar { variable: Some(name.into()), ty: lock(&self.interner).intern(pointer) })
    }

    pub fn data_at(&self, address: u64) -> Data {
        let Some(debug) = self.debug() else { return Data::Unknown };
        match debug.static_at(address) {
            Static::Variable(variable) => {
                let bytes = variable.address..variable.address.saturating_add(variable.size);
                let root = variable.ty.and_then(|id| root_of(self.ty(debug, id), &bytes));
                Data::Variable(Global { name: variable.name, bytes, root })
            }
            Static::CompilerData => {
                Data::Compiler(address..debug.compiler_data_end(address), self.table_words(address, address))
            }
            Static::Unknown => Data::Unknown,
        }
    }
}

fn root_of(ty: Ty, bytes: &Range<u64>) -> Option<Root> {
    let element = ty.element();
    let count = (bytes.end - bytes.start).checked_div(element.size)?;
    let bases = match element != ty && count > 1 {
        true => Offsets { first: bytes.start, last: bytes.start + (count - 1) * element.size, stride: element.size },
        false => Offsets::single(bytes.start),
    };
    Some(Root::new(element, bases, 0))
}
