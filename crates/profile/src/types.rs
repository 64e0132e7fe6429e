//! Type layouts.

use serde::{Deserialize, Serialize};

crate::id! {
    /// An index into `Profile::types`. A type comes after every type that it contains, so none contains itself.
    TypeId
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    #[default]
    C,
    Cpp,
    Rust,
}

/// A layout. Equal layouts of one name are one type, whichever module or unit they came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    /// Qualified, with no keyword. An anonymous type goes by its typedef, and is empty without one.
    pub name: String,
    /// Typedefs that name this type.
    pub aliases: Vec<String>,
    pub language: Language,
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    /// A number, a pointer, or an enum without data.
    Scalar,
    /// `count` is `None` for a flexible array.
    Array {
        element: TypeId,
        count: Option<u64>,
    },
    Record {
        kind: RecordKind,
        fields: Vec<Field>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RecordKind {
    Struct,
    Class,
    Union,
    /// A Rust enum with data: one `Variant` field for each arm, and a `Tag` unless the tag lives in a niche.
    Enum,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// Empty for a base class and for an anonymous struct or union, which add nothing to a member's path.
    pub name: String,
    pub role: FieldRole,
    pub ty: TypeId,
    /// The declared type in the language's own syntax. In C and C++ the name goes between the two parts:
    /// `char` and `[56]`, or `int (*` and `)(void)`.
    pub spelling: (String, String),
    pub offset: u64,
    pub bits: Option<Bits>,
    /// The alignment that the field needs, counting an `alignas` on the field itself.
    pub align: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FieldRole {
    Member,
    Base,
    VirtualBase,
    VtablePointer,
    Variant,
    Tag,
}

/// A bitfield's place, counted from the least significant bit of the byte at the field's offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bits {
    pub offset: u32,
    pub size: u32,
}

/// The way from a type to one of its members: a field index for each record on the way. Arrays add no step.
pub type MemberPath = Vec<u32>;
