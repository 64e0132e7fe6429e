//! Types as the join sees them: one handle for each distinct layout, whichever module described it.

use memops_debuginfo::ScalarKind;
use memops_profile::{Bits, FieldRole, Language, RecordKind};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};

const LEAST_WORKSPACE: u64 = 256;

/// Layouts are never freed, like the debug files that they come from, so that threads share them with no counting.
#[derive(Clone, Copy)]
pub(crate) struct Ty(&'static Interned);

struct Interned {
    /// Greater than that of every type inside.
    serial: u32,
    bulk: u64,
    tail: Option<u64>,
    scalar_kind: Option<ScalarKind>,
    /// By field: its offset, and the furthest that it or an earlier one can reach.
    spans: Vec<Range<u64>>,
    layout: Layout,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub name: String,
    pub language: Language,
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Scalar(ScalarKind),
    Array { element: Ty, count: Option<u64> },
    Record { kind: RecordKind, fields: Vec<Field> },
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub name: String,
    pub role: FieldRole,
    pub ty: Ty,
    pub spelling: (String, String),
    pub offset: u64,
    pub bits: Option<Bits>,
    pub align: u64,
}

impl Deref for Ty {
    type Target = Layout;
    fn deref(&self) -> &Layout {
        &self.0.layout
    }
}

impl PartialEq for Ty {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Ty {}

impl Hash for Ty {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.serial.hash(state);
    }
}

impl std::fmt::Debug for Ty {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Ty {
    /// Empty unless this is a record.
    pub fn fields(self) -> &'static [Field] {
        match &self.0.layout.shape {
            Shape::Record { fields, .. } => fields,
            _ => &[],
        }
    }

    /// The indexes of the fields that may overlap some bytes.
    pub fn fields_near(self, bytes: &Range<u64>) -> Range<usize> {
        let spans = &self.0.spans[..self.0.spans.partition_point(|span| span.start < bytes.end)];
        spans.partition_point(|span| span.end <= bytes.start)..spans.len()
    }

    /// The type itself, or the innermost element of an array.
    pub fn element(self) -> Ty {
        match self.shape {
            Shape::Array { element, .. } => element.element(),
            _ => self,
        }
    }

    /// The kind of a scalar, or of the scalars in an array.
    pub fn scalar_kind(self) -> Option<ScalarKind> {
        self.0.scalar_kind
    }

    pub fn is_record(self) -> bool {
        matches!(self.shape, Shape::Record { .. })
    }

    /// Whether the fields are alternatives.
    pub fn has_arms(self) -> bool {
        matches!(self.shape, Shape::Record { kind: RecordKind::Union | RecordKind::Enum, .. })
    }

    /// Whether this is storage in which a program may place anything.
    pub fn is_raw(self) -> bool {
        match self.shape {
            Shape::Array { .. } => self.scalar_kind() == Some(ScalarKind::Byte),
            Shape::Scalar(kind) => kind == ScalarKind::Opaque,
            Shape::Record { .. } => false,
        }
    }

    /// Whether records may be placed in this: C code keeps a workspace in a long array of integers, for its alignment.
    pub fn is_storage(self) -> bool {
        self.is_raw() || (self.size >= LEAST_WORKSPACE && self.scalar_kind() == Some(ScalarKind::Integer))
    }

    /// Where the array starts that may run past the end of this type. C code declares it with no bound, or with one.
    pub fn tail(self) -> Option<u64> {
        self.0.tail
    }

    /// The fewest bytes that an object of this type takes.
    pub fn least_size(self) -> u64 {
        self.tail().unwrap_or(self.size)
    }

    /// Sorts a type after every type that it contains, and after those that are smaller.
    pub fn rank(self) -> (u64, u32) {
        (self.0.bulk, self.0.serial)
    }

    /// Whether both are one type of the source. Modules can differ in how much they know about its members.
    pub fn is_same(self, other: Ty) -> bool {
        self == other || (self.size == other.size && self.is_record() && self.has_name_of(other))
    }

    pub fn has_name_of(self, other: Ty) -> bool {
        !self.name.is_empty() && self.name == other.name && self.fields().len().abs_diff(other.fields().len()) <= 2
    }

    /// Whether `whole` starts with the same members as this struct and goes on, as when a macro declares a header.
    pub fn is_header_of(self, whole: Ty) -> bool {
        let (own, theirs) = (self.fields(), whole.fields());
        let alike = |(a, b): (&Field, &Field)| (&a.name, a.offset, a.ty.size) == (&b.name, b.offset, b.ty.size);
        self.language != Language::Rust
            && !(own.is_empty() || self.has_arms() || whole.has_arms())
            && own.len() < theirs.len()
            && own.iter().zip(theirs).all(alike)
    }
}

impl Layout {
    fn find_scalar_kind(&self) -> Option<ScalarKind> {
        match self.shape {
            Shape::Scalar(kind) => Some(kind),
            Shape::Array { element, .. } => element.scalar_kind(),
            Shape::Record { .. } => None,
        }
    }

    fn find_spans(&self) -> Vec<Range<u64>> {
        let Shape::Record { kind, fields } = &self.shape else { return Vec::new() };
        let mut reach = 0;
        let span = |(index, field): (usize, &Field)| {
            let is_at_end = index + 1 == fields.len() || matches!(kind, RecordKind::Union | RecordKind::Enum);
            reach = if is_at_end && field.ty.tail().is_some() { u64::MAX } else { reach.max(field.bytes().end) };
            field.offset..reach
        };
        fields.iter().enumerate().map(span).collect()
    }

    fn find_tail(&self) -> Option<u64> {
        let last = match &self.shape {
            Shape::Scalar(_) => return None,
            Shape::Array { count, .. } => {
                return count.is_none_or(|count| count == 1 && self.language != Language::Rust).then_some(0);
            }
            Shape::Record { kind: RecordKind::Union | RecordKind::Enum, fields } => fields,
            Shape::Record { fields, .. } => &fields[fields.len().saturating_sub(1)..],
        };
        last.iter().filter_map(|field| Some(field.offset + field.ty.tail()?)).min()
    }
}

impl Field {
    /// The bytes of its record that the field holds.
    pub fn bytes(&self) -> Range<u64> {
        match self.bits {
            Some(bits) => {
                let (first, end) = (u64::from(bits.offset), u64::from(bits.offset) + u64::from(bits.size));
                self.offset + first / 8..self.offset + end.div_ceil(8)
            }
            None => self.offset..self.offset.saturating_add(self.ty.size),
        }
    }
}

#[derive(Default)]
pub(crate) struct Interner {
    known: FxHashMap<&'static Layout, Ty>,
}

impl Interner {
    pub fn intern(&mut self, layout: Layout) -> Ty {
        if let Some(&ty) = self.known.get(&layout) {
            return ty;
        }
        // A flexible array can hold elements that are larger than the struct around it.
        let inner = match &layout.shape {
            Shape::Scalar(_) => 0,
            Shape::Array { element, .. } => element.0.bulk,
            Shape::Record { fields, .. } => fields.iter().map(|field| field.ty.0.bulk).max().unwrap_or(0),
        };
        let interned = Interned {
            serial: self.known.len() as u32,
            bulk: inner.max(layout.size),
            tail: layout.find_tail(),
            scalar_kind: layout.find_scalar_kind(),
            spans: layout.find_spans(),
            layout,
        };
        let ty = Ty(Box::leak(Box::new(interned)));
        self.known.insert(&ty.0.layout, ty);
        ty
    }
}
