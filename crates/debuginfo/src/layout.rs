//! Type layouts, as callers see them.

/// A type of one [`Module`](crate::Module). Equal definitions in different units have one id.
///
/// Typedefs and qualifiers are seen through, and have no id. A type's id is greater than that of any type it contains.
/// Ids depend on the order of the queries, so they are no key to sort output by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeId(pub(crate) u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Language {
    #[default]
    C,
    Cpp,
    Rust,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    /// Qualified, with no keyword. An anonymous record goes by its typedef, and is empty without one. Pointers and
    /// arrays are spelled out: `char *`, `int[4]`.
    pub name: String,
    pub language: Language,
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar(ScalarKind),
    /// `count` is `None` for a flexible array, and for the `[0]` that older code writes instead.
    Array {
        element: TypeId,
        count: Option<u64>,
    },
    /// The fields are in offset order.
    ///
    /// Storage that a standard library sets aside for one value, such as `__aligned_membuf<T>`, has one field of
    /// type `T` in place of its bytes.
    Record {
        kind: RecordKind,
        fields: Vec<Field>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarKind {
    /// `char`, `unsigned char`, `u8` or `std::byte`, through which a program may reach any object.
    Byte,
    /// Any other integer, a boolean, or an enum without data.
    Integer,
    Float,
    /// A pointer or a reference. [`Module::pointee`](crate::Module::pointee) gives its target.
    Pointer,
    /// A SIMD vector, through which a program may reach any object.
    Vector,
    /// A member whose type the debug info only declares, or describes in damaged entries. Its size is the room it has.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecordKind {
    Struct,
    Class,
    Union,
    /// A Rust enum with data: one `Variant` field for each arm, and a `Tag` unless the tag lives in a niche.
    Enum,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Empty for a base class and for an anonymous struct or union. The fields of a Rust tuple are `0`, `1` and so on.
    pub name: String,
    pub role: FieldRole,
    pub ty: TypeId,
    /// The declared type in the language's own syntax. In C and C++ the name goes between the two parts:
    /// `char` and `[56]`, or `int (*` and `)(void)`.
    pub spelling: (String, String),
    /// For a bitfield, the offset of the storage unit, as pahole gives it.
    pub offset: u64,
    pub bits: Option<Bits>,
    /// The alignment that the field needs, counting an `alignas` on the field itself.
    pub align: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldRole {
    Member,
    /// A base that has virtual bases of its own is a type of the same name without them.
    Base,
    /// A complete class lists each of its virtual bases once, be it direct or indirect.
    VirtualBase,
    VtablePointer,
    /// An arm of a Rust enum: a record at offset 0 that is as large as the enum.
    Variant,
    Tag,
}

/// A bitfield's place, counted from the least significant bit of the byte at the field's offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits {
    pub offset: u32,
    pub size: u32,
}

impl Type {
    /// Empty unless this is a record.
    pub fn fields(&self) -> &[Field] {
        match &self.shape {
            Shape::Record { fields, .. } => fields,
            _ => &[],
        }
    }
}
