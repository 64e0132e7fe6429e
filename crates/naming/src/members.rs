//! From bytes of a type to the members that hold them.

use crate::types::{Field, Shape, Ty};
use memops_debuginfo::{OperandKind, ScalarKind};
use memops_profile::{FieldRole, RecordKind};
use smallvec::SmallVec;
use std::ops::Range;

/// A `MemberPath`, and those of one access. Nearly all fit in place, which spares each tally several allocations.
pub(crate) type Path = SmallVec<[u32; 6]>;
pub(crate) type Paths = SmallVec<[Path; 1]>;

/// What lies beyond the end of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Beyond {
    Nothing,
    /// More of its flexible array, if it has one.
    Tail,
    /// The next element.
    Neighbour,
}

/// What an instruction says about the arm of a union that it means.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hints<'a> {
    /// The way to a type that the code is known to access.
    pub route: &'a [u32],
    pub kind: OperandKind,
    /// The scalar type through which the code accesses the bytes.
    pub scalar: Option<Ty>,
    /// What the value points to.
    pub target: Option<Ty>,
}

/// The members that `width` bytes at `offset` overlap, starting with the first that they do.
pub(crate) fn touched(ty: Ty, offset: u64, width: u64, beyond: Beyond, hints: Hints) -> Paths {
    let mut walk = Walk { hints, width, path: Path::new(), found: Paths::new() };
    let bytes = offset..offset.saturating_add(width);
    match beyond {
        Beyond::Neighbour => walk.elements(ty, bytes),
        _ => walk.visit(ty, bytes, beyond == Beyond::Tail),
    }
    walk.found
}

/// The fields that hold a byte, each with the offset in it and whether it may run past its own end.
pub(crate) fn fields_at(ty: Ty, offset: u64, open: bool) -> impl Iterator<Item = (u32, &'static Field, u64, bool)> {
    overlapping(ty, offset..offset.saturating_add(1), open)
        .map(move |(index, field, open)| (index, field, offset - field.offset, open))
}

fn overlapping(ty: Ty, bytes: Range<u64>, open: bool) -> impl Iterator<Item = (u32, &'static Field, bool)> {
    let fields = ty.fields();
    ty.fields_near(&bytes).filter_map(move |index| {
        let field = &fields[index];
        let open = open && (index + 1 == fields.len() || ty.has_arms()) && field.ty.tail().is_some();
        let held = field.bytes();
        let overlaps = held.start < bytes.end && (open || bytes.start < held.end && !held.is_empty());
        overlaps.then_some((index as u32, field, open))
    })
}

/// Whether some scalar that holds this byte passes `test`, which gets the member's type and the offset in it.
pub(crate) fn any_leaf(ty: Ty, offset: u64, open: bool, test: &dyn Fn(Ty, u64) -> bool) -> bool {
    match ty.shape {
        _ if ty.scalar_kind().is_some() => test(ty, offset),
        Shape::Array { element, .. } => element.size != 0 && any_leaf(element, offset % element.size, false, test),
        _ => fields_at(ty, offset, open).any(|(_, field, inner, open)| any_leaf(field.ty, inner, open, test)),
    }
}

/// Whether `width` bytes at `offset` of a member are exactly one of its scalars.
pub(crate) fn is_whole_scalar(leaf: Ty, offset: u64, width: u64) -> bool {
    leaf.element().size == width && offset.is_multiple_of(width)
}

struct Walk<'a> {
    hints: Hints<'a>,
    width: u64,
    path: Path,
    found: Paths,
}

impl Walk<'_> {
    fn visit(&mut self, ty: Ty, bytes: Range<u64>, open: bool) {
        match ty.shape {
            _ if ty.scalar_kind().is_some() => self.found.push(Path::from_slice(&self.path)),
            Shape::Array { element, .. } => self.elements(element, bytes),
            _ if ty.has_arms() => self.arms(ty, bytes, open),
            _ => overlapping(ty, bytes.clone(), open).for_each(|field| self.field(field, &bytes)),
        }
    }

    fn field(&mut self, (index, field, open): (u32, &Field, bool), bytes: &Range<u64>) {
        let end = bytes.end - field.offset;
        self.path.push(index);
        self.visit(
            field.ty,
            bytes.start.saturating_sub(field.offset)..if open { end } else { end.min(field.ty.size) },
            open,
        );
        self.path.pop();
    }

    /// Elements fold onto one layout, in which a member counts once however many of its copies are overlapped.
    fn elements(&mut self, element: Ty, bytes: Range<u64>) {
        let Some(start) = bytes.start.checked_rem(element.size) else { return };
        let end = start.saturating_add(bytes.end - bytes.start);
        let before = self.found.len();
        self.visit(element, start..end.min(element.size), false);
        if end > element.size && start > 0 {
            let first_part = self.found.len();
            self.visit(element, 0..(end - element.size).min(start), false);
            let mut second_part: Paths = self.found.drain(first_part..).collect();
            second_part.retain(|path| !self.found[before..].contains(path));
            self.found.append(&mut second_part);
        }
    }

    fn arms(&mut self, ty: Ty, bytes: Range<u64>, open: bool) {
        let (tags, mut arms): (SmallVec<[_; 4]>, SmallVec<_>) =
            overlapping(ty, bytes.clone(), open).partition(|(_, field, _)| field.role == FieldRole::Tag);
        arms.retain(|&mut (_, field, open)| holds_any(field, &bytes, open));
        let arm = self.choose(ty, &arms, &bytes);
        if arm.is_none() && !arms.is_empty() {
            return self.found.push(Path::from_slice(&self.path));
        }
        tags.into_iter().chain(arm).for_each(|field| self.field(field, &bytes));
    }

    fn choose<'f>(&self, ty: Ty, arms: &[Arm<'f>], bytes: &Range<u64>) -> Option<Arm<'f>> {
        let routed = self.hints.route.strip_prefix(self.path.as_slice()).and_then(|rest| rest.first());
        // A pointer to one arm stays in scope while the code goes on to another.
        let starts_inside = |(_, field, open): &Arm| {
            let offset = bytes.start.saturating_sub(field.offset);
            !any_leaf(field.ty, offset, *open, &|leaf, at| at.checked_rem(leaf.element().size).is_none_or(|at| at == 0))
        };
        let is_doubtful = |arm: &Arm| starts_inside(arm) && !arms.iter().all(starts_inside);
        if let Some(&arm) = arms.iter().find(|arm| Some(&arm.0) == routed && !is_doubtful(arm)) {
            return Some(arm);
        }
        if arms.len() <= 1 {
            return arms.first().copied();
        }
        // Rust moves an enum in words, whatever its arm.
        let is_enum = matches!(ty.shape, Shape::Record { kind: RecordKind::Enum, .. });
        let may_be_copy = is_enum && self.width >= 8 && self.hints.kind == OperandKind::Unknown;
        if bytes.end - bytes.start != self.width {
            return None;
        }
        let only = |test: &dyn Fn(Ty) -> bool| {
            let fits = |leaf: Ty, offset| is_whole_scalar(leaf, offset, self.width) && test(leaf.element());
            let mut fitting = arms.iter().filter(|(_, field, open)| {
                bytes.start.checked_sub(field.offset).is_some_and(|offset| any_leaf(field.ty, offset, *open, &fits))
            });
            fitting.next().filter(|_| fitting.next().is_none()).copied()
        };
        only(&|leaf| Some(leaf) == self.hints.scalar)
            .or_else(|| only(&|leaf| self.hints.target.is_some_and(|target| points_to(leaf, target))))
            .or_else(|| only(&|leaf| !may_be_copy && suits(leaf, self.hints.kind)))
    }
}

type Arm<'f> = (u32, &'f Field, bool);

/// Whether the bytes overlap more than padding. An enum's arm is as large as the enum, whatever it holds.
fn holds_any(field: &Field, bytes: &Range<u64>, open: bool) -> bool {
    let inner = bytes.start.saturating_sub(field.offset)..bytes.end - field.offset;
    !field.ty.is_record()
        || overlapping(field.ty, inner.clone(), open).any(|(_, field, open)| holds_any(field, &inner, open))
}

fn suits(leaf: Ty, kind: OperandKind) -> bool {
    use ScalarKind::{Byte, Float, Integer, Pointer, Vector};
    match kind {
        OperandKind::Unknown => true,
        OperandKind::Integer => matches!(leaf.scalar_kind(), Some(Integer | Byte)),
        OperandKind::IntegerOrPointer => matches!(leaf.scalar_kind(), Some(Integer | Byte | Pointer)),
        OperandKind::Float => leaf.scalar_kind() == Some(Float),
        OperandKind::Vector => leaf.scalar_kind() == Some(Vector),
        OperandKind::Pointer => leaf.scalar_kind() == Some(Pointer),
    }
}

/// A pointer type is known only by its spelling, since layouts hold no cycles.
fn points_to(leaf: Ty, target: Ty) -> bool {
    const DECORATIONS: [&str; 7] = ["const", "volatile", "struct", "union", "class", "mut", ""];
    let words = leaf.name.split([' ', '*', '&']).filter(|word| !DECORATIONS.contains(word));
    leaf.scalar_kind() == Some(ScalarKind::Pointer)
        && leaf.name.matches(['*', '&']).count() == 1
        && words.eq(target.name.split(' '))
}
