//! Checks every index into the shared tables, wherever in the model it stands.
//!
//! The check is a serializer that writes nothing, so a new field is covered as soon as it derives `Serialize`.

use crate::Profile;
use serde::de::value::Error;
use serde::ser::{self, Error as _, Serialize};

pub fn check(value: &impl Serialize, tables: &Profile) -> Result<(), String> {
    value.serialize(Walk { tables, index_into: None }).map_err(|error| error.to_string())
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    tables: &'a Profile,
    /// Inside an id: what it names, and how many of those there are.
    index_into: Option<(&'static str, usize)>,
}

macro_rules! accept {
    ($($method:ident($($argument:ty),*);)*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<(), Error> { Ok(()) })*
    };
}

macro_rules! enter {
    ($($method:ident($($argument:ty),*) -> $kind:ident;)*) => {
        $(type $kind = Self;
        fn $method(self, $(_: $argument),*) -> Result<Self, Error> { Ok(self) })*
    };
}

macro_rules! visit_parts {
    ($($kind:ident { $($method:ident($($key:ty)?)),* })*) => {
        $(impl ser::$kind for Walk<'_> {
            type Ok = ();
            type Error = Error;
            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<(), Error> {
                value.serialize(*self)
            })*
            fn end(self) -> Result<(), Error> { Ok(()) }
        })*
    };
}

type Name = &'static str;

impl ser::Serializer for Walk<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<(), Error> {
        let index_into = match name {
            "TypeId" => Some(("type", self.tables.types.len())),
            "FrameId" => Some(("frame", self.tables.frames.len())),
            "StackId" => Some(("stack", self.tables.stacks.len())),
            _ => None,
        };
        value.serialize(Walk { index_into, ..self })
    }

    fn serialize_u32(self, index: u32) -> Result<(), Error> {
        match self.index_into {
            Some((what, count)) if index as usize >= count => {
                Err(Error::custom(format!("{what} {index} is named, but there are only {count}")))
            }
            _ => Ok(()),
        }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, _: Name, value: &T) -> Result<(), Error>
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self)
    }

    accept! {
        serialize_bool(bool); serialize_char(char); serialize_str(&str); serialize_bytes(&[u8]);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64);
        serialize_u8(u8); serialize_u16(u16); serialize_u64(u64); serialize_f32(f32); serialize_f64(f64);
        serialize_none(); serialize_unit(); serialize_unit_struct(Name); serialize_unit_variant(Name, u32, Name);
    }

    enter! {
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(Name, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(Name, u32, Name, usize) -> SerializeTupleVariant;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct(Name, usize) -> SerializeStruct;
        serialize_struct_variant(Name, u32, Name, usize) -> SerializeStructVariant;
    }
}

visit_parts! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
