//! The table of a module's types, filled from DWARF as they are asked for.

mod build;
mod geometry;
mod lookup;
mod pointers;
mod record;
mod spelling;
mod storage;
mod virtual_bases;

pub(crate) use geometry::InnerArray;
pub(crate) use pointers::{Extent, Referent};

use crate::dwarf::{Dwarf, Entry, EntryId};
use crate::kept::Copies;
use crate::shared::Cache;
use crate::{Shape, Type, TypeId};
use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

/// No size or offset is larger, so sums and small multiples of them cannot overflow.
pub(crate) const MAX_SIZE: u64 = 1 << 47;

pub(crate) struct Types {
    pub dwarf: Dwarf,
    stored: boxcar::Vec<Stored>,
    by_entry: Cache<EntryId, Option<TypeId>>,
    by_key: Cache<(u64, u64), TypeId>,
    /// The definition of each record that some unit only declares.
    definitions: Cache<String, Option<EntryId>>,
    typedefs: OnceLock<Cow<'static, [lookup::Typedef]>>,
    /// `None` when nothing is kept for the module.
    pub copies: Option<Copies>,
}

struct Stored {
    ty: Type,
    entry: Option<EntryId>,
    /// An entry from which it is built.
    source: OnceLock<EntryId>,
    /// A hash of the layout in which a pointer counts by its name alone, because one unit may define the target that
    /// another only declares.
    layout: u64,
    open_ended: bool,
    pointee: OnceLock<Option<TypeId>>,
    contents: OnceLock<Option<Referent>>,
}

impl Types {
    pub fn new(dwarf: Dwarf) -> Self {
        Self {
            copies: dwarf.slot("copies").map(Copies::load),
            dwarf,
            stored: boxcar::Vec::new(),
            by_entry: Cache::default(),
            by_key: Cache::default(),
            definitions: Cache::default(),
            typedefs: OnceLock::new(),
        }
    }

    fn stored(&self, id: TypeId) -> &Stored {
        &self.stored[id.0 as usize]
    }

    pub fn get(&self, id: TypeId) -> &Type {
        &self.stored(id).ty
    }

    /// The type that an entry describes. `None` for one with no layout.
    pub fn of(&self, entry: EntryId) -> Option<TypeId> {
        build::Builder::new(self).build(entry)
    }

    /// The same, for an entry that later runs will ask about too, and whose unit they may have no other use for.
    pub fn of_copy(&self, entry: EntryId) -> Option<TypeId> {
        let Some(copies) = &self.copies else { return self.of(entry) };
        match copies.original(entry) {
            Some(original) => self.of(original),
            None => self.of(entry).inspect(|&id| copies.add(entry, self.source(id).unwrap_or(entry))),
        }
    }

    /// An entry for which [`of`](Self::of) gives this type. `None` for one that is only made as a part of another.
    pub fn source(&self, id: TypeId) -> Option<EntryId> {
        self.stored(id).source.get().copied()
    }

    fn entry(&self, id: TypeId) -> Option<Entry<'_>> {
        self.dwarf.entry(self.stored(id).entry?)
    }

    pub fn pointee(&self, pointer: TypeId) -> Option<TypeId> {
        let target = || self.of(self.entry(pointer).filter(build::is_pointer)?.type_id()?);
        *self.stored(pointer).pointee.get_or_init(target)
    }

    /// The function type that a pointer points to.
    pub fn function_behind(&self, pointer: TypeId) -> Option<Entry<'_>> {
        let target = build::unqualified(self.entry(pointer).filter(build::is_pointer)?.ty()?)?;
        (target.tag() == gimli::DW_TAG_subroutine_type).then_some(target)
    }

    pub fn arguments(&self, id: TypeId) -> Vec<Option<TypeId>> {
        let Some(entry) = self.entry(id) else { return Vec::new() };
        record::type_arguments(&entry).map(|argument| self.of(argument?)).collect()
    }

    /// Gives equal types one id. `distinction` tells apart those whose layouts are equal.
    fn intern(&self, ty: Type, entry: Option<EntryId>, distinction: u64) -> TypeId {
        let mut hasher = DefaultHasher::new();
        (&ty.name, ty.size).hash(&mut hasher);
        match &ty.shape {
            Shape::Scalar(kind) => kind.hash(&mut hasher),
            Shape::Array { element, count } => (self.stored(*element).layout, count).hash(&mut hasher),
            Shape::Record { fields, .. } => {
                for field in fields {
                    (&field.name, field.role, field.offset, field.bits, self.stored(field.ty).layout).hash(&mut hasher);
                }
            }
        }
        let layout = hasher.finish();
        let store = || {
            TypeId(self.stored.push(Stored {
                open_ended: self.ends_openly(&ty),
                ty,
                entry,
                source: OnceLock::new(),
                layout,
                pointee: OnceLock::new(),
                contents: OnceLock::new(),
            }) as u32)
        };
        self.by_key.get_or((layout, distinction), store)
    }
}
