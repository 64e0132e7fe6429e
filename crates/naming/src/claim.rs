//! Instruction evidence: the one type that an instruction's own code gives to the memory that it reaches.

use crate::members::{Hints, Path, any_leaf, fields_at};
use crate::types::{Shape, Ty};
use memops_debuginfo::{Index, OperandKind, ScalarKind, Source};
use memops_profile::FieldRole;
use std::sync::Arc;

/// An address lies `offset` bytes into a record or a scalar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Claim {
    pub ty: Ty,
    pub offset: u64,
    /// The address also moves over an array inside `ty`, of which `offset` is in the first element.
    pub index: Option<Index>,
    pub in_array: bool,
    pub source: Source,
    pub variable: Option<Arc<str>>,
    /// The way to the innermost type that the code also sees at the address.
    pub route: Path,
}

/// Where in a type another one lies.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Embedding {
    Absent,
    At(Path),
    /// In more than one arm of a union.
    Ambiguous,
}

/// What one operand of one instruction says.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Testimony {
    /// Empty when the code gives no type. With several, the code has rival views that only the object can settle.
    pub claims: Vec<Claim>,
    pub kind: OperandKind,
    pub scalar: Option<Ty>,
    pub target: Option<Ty>,
    /// The constant that the instruction adds to its base register.
    pub displacement: Option<u64>,
    /// Debug info describes the function.
    pub described: bool,
}

/// That of code of which nothing is known.
pub(crate) static SILENCE: Testimony = Testimony {
    claims: Vec::new(),
    kind: OperandKind::Unknown,
    scalar: None,
    target: None,
    displacement: None,
    described: false,
};

impl Testimony {
    pub fn claim(&self) -> Option<&Claim> {
        match self.claims.as_slice() {
            [claim] => Some(claim),
            _ => None,
        }
    }

    pub fn hints<'a>(&self, route: &'a [u32]) -> Hints<'a> {
        Hints { route, kind: self.kind, scalar: self.scalar, target: self.target }
    }
}

impl Claim {
    pub fn new(ty: Ty, offset: u64, source: Source) -> Self {
        Self { ty, offset, index: None, in_array: false, source, variable: None, route: Path::new() }
    }

    /// The same claim about the element, when it is about an array.
    pub fn folded(mut self) -> Option<Self> {
        while let Shape::Array { element, .. } = self.ty.shape {
            self.offset = self.offset.checked_rem(element.size)?;
            self.index = self.index.filter(|index| !index.stride.is_multiple_of(element.size));
            (self.ty, self.in_array) = (element, true);
        }
        (self.ty.size != 0 || self.ty.tail().is_some()).then_some(self)
    }

    /// Whether a program may reach any object through this type.
    pub fn is_untyped(&self) -> bool {
        matches!(self.ty.scalar_kind(), Some(ScalarKind::Byte | ScalarKind::Vector | ScalarKind::Opaque))
    }

    /// Where the claimed type lies in `outer`, if the claimed byte is at `offset` of it.
    pub fn embedding(&self, outer: Ty, offset: u64, open: bool) -> Embedding {
        let same = |ty: Ty, role| {
            ty.is_same(self.ty) || matches!(role, FieldRole::Base | FieldRole::VirtualBase) && ty.has_name_of(self.ty)
        };
        match self.search(outer, FieldRole::Member, offset, open, &same) {
            Embedding::Absent => self.search(outer, FieldRole::Member, offset, open, &|ty, _| self.ty.is_header_of(ty)),
            found => found,
        }
    }

    fn search(
        &self,
        ty: Ty,
        role: FieldRole,
        offset: u64,
        open: bool,
        is_it: &dyn Fn(Ty, FieldRole) -> bool,
    ) -> Embedding {
        if let Shape::Array { element, .. } = ty.shape {
            let inner = offset.checked_rem(element.size);
            return inner.map_or(Embedding::Absent, |inner| self.search(element, role, inner, false, is_it));
        }
        if self.allows(offset) && is_it(ty, role) {
            return Embedding::At(Path::new());
        }
        let mut found = Embedding::Absent;
        for (index, field, inner, open) in fields_at(ty, offset, open) {
            found = match (self.search(field.ty, field.role, inner, open, is_it), found) {
                (Embedding::Absent, found) => found,
                (Embedding::At(mut path), Embedding::Absent) => {
                    path.insert(0, index);
                    Embedding::At(path)
                }
                _ => Embedding::Ambiguous,
            };
        }
        found
    }

    /// Whether the instruction can reach this offset of the claimed type.
    pub fn allows(&self, offset: u64) -> bool {
        offset == self.offset || self.index.is_some() && same_member(self.ty, self.offset, offset)
    }
}

/// Whether two offsets are in one member, or in its copies in an array.
fn same_member(ty: Ty, a: u64, b: u64) -> bool {
    match ty.shape {
        _ if ty.scalar_kind().is_some() => true,
        Shape::Array { element, .. } => element.size != 0 && same_member(element, a % element.size, b % element.size),
        _ => fields_at(ty, a, true).any(|(index, field, inner, _)| {
            fields_at(ty, b, true).any(|other| other.0 == index && same_member(field.ty, inner, other.2))
        }),
    }
}

/// Reduces the views that code has of one address, best first, to those that do not enclose each other.
pub(crate) fn reconcile(views: Vec<Claim>) -> Vec<Claim> {
    if !views.iter().any(|view| view.ty.is_record()) {
        return views.into_iter().min_by_key(Claim::is_untyped).map_or(Vec::new(), |view| vec![view]);
    }
    let mut rivals: Vec<Claim> = Vec::with_capacity(1);
    for view in views.into_iter().filter(|view| view.ty.is_record()) {
        if !rivals.iter_mut().any(|rival| absorb(rival, &view)) {
            rivals.push(view);
        }
    }
    // What a pointer is later used as says less than what it is now.
    if rivals.iter().any(|rival| rival.source != Source::Use) {
        rivals.retain(|rival| rival.source != Source::Use);
    }
    rivals
}

/// Merges `view` into `kept`, if one of the two encloses the other.
fn absorb(kept: &mut Claim, view: &Claim) -> bool {
    if let found @ (Embedding::At(_) | Embedding::Ambiguous) = view.embedding(kept.ty, kept.offset, true) {
        match found {
            Embedding::At(route) if route.starts_with(&kept.route) => kept.route = route,
            Embedding::Ambiguous => *kept = view.clone(),
            _ => {}
        }
        return true;
    }
    match kept.embedding(view.ty, view.offset, true) {
        Embedding::At(route) => {
            *kept = Claim { route: route.iter().chain(&kept.route).copied().collect(), ..view.clone() }
        }
        Embedding::Ambiguous => {}
        Embedding::Absent if is_placed_in(view, kept) => *kept = view.clone(),
        Embedding::Absent => return is_placed_in(kept, view),
    }
    true
}

/// Whether all of `guest` up to the accessed byte lies in raw storage of `host`.
fn is_placed_in(guest: &Claim, host: &Claim) -> bool {
    any_leaf(host.ty, host.offset, true, &|leaf, offset| {
        leaf.is_raw() && (offset >= guest.offset || host.index.is_some())
    }) && !any_leaf(guest.ty, guest.offset, true, &|leaf, _| leaf.is_raw() && guest.ty.size > host.ty.size)
}
