//! Lays out fields in a given order, as the System V ABI does.

use super::members::Members;
use memops_profile::{Field, Profile};
use std::ops::Range;

pub const POINTER_BYTES: u64 = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub field: usize,
    pub bits: Range<u64>,
    /// More alignment than the field has now.
    pub aligned: Option<u64>,
}

impl Slot {
    pub fn bytes(&self) -> Range<u64> {
        self.bits.start / 8..self.bits.end.div_ceil(8)
    }
}

/// A struct with some or all of the fields of a type.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub slots: Vec<Slot>,
    pub size: u64,
    pub align: u64,
    /// The offset of a pointer to the record that has the other fields.
    pub link: Option<u64>,
    /// The first free bit.
    end: u64,
}

/// Where a field is now.
pub fn bits_of(profile: &Profile, field: &Field) -> Range<u64> {
    let start = field.offset * 8 + field.bits.map_or(0, |bits| bits.offset.into());
    start..start + field.bits.map_or(profile.ty(field.ty).size * 8, |bits| bits.size.into())
}

impl Record {
    pub fn empty() -> Self {
        Self { slots: Vec::new(), size: 0, align: 1, link: None, end: 0 }
    }

    /// The fields that stay at the start.
    pub fn pinned(members: &Members) -> Self {
        let (fields, mut record) = (members.fields(), Self::empty());
        for (index, field) in fields[..members.pinned].iter().enumerate() {
            let bits = bits_of(members.profile, field);
            (record.end, record.align) = (record.end.max(bits.end), record.align.max(field.align));
            record.slots.push(Slot { field: index, bits, aligned: None });
        }
        // C++ puts members in the padding at the end of a base class, and in all of an empty one.
        if let Some(next) = fields.get(members.pinned) {
            record.end = record.end.min(bits_of(members.profile, next).start);
        }
        record.resize();
        record
    }

    /// All the fields, with the units in this order. `aligned` has the units that start a line, and its size.
    pub fn whole(members: &Members, order: &[usize], aligned: &[(usize, u64)]) -> Self {
        let mut record = Self::pinned(members);
        for &unit in order {
            record.push(members, unit, aligned.iter().find(|(which, _)| *which == unit).map(|(_, line)| *line));
        }
        record.close(members)
    }

    /// Adds the flexible array, and the alignment of the type itself.
    pub fn close(mut self, members: &Members) -> Self {
        if let Some(tail) = members.tail {
            self.push_field(members, tail, None);
        }
        self.align = self.align.max(members.ty.align);
        self.resize();
        self
    }

    pub fn push(&mut self, members: &Members, unit: usize, mut aligned: Option<u64>) {
        for field in members.units[unit].clone() {
            self.push_field(members, field, aligned.take());
        }
    }

    /// Adds units in about this order: a later one comes forward where it fills a hole.
    pub fn pack(&mut self, members: &Members, order: &[usize]) {
        let mut waiting = order.to_vec();
        while let Some(&next) = waiting.first() {
            let start = place(members, members.units[next].start, self.end).start;
            let end_of = |unit: usize| members.units[unit].clone().fold(self.end, |at, f| place(members, f, at).end);
            let filler = (start > self.end).then(|| waiting.iter().position(|&unit| end_of(unit) <= start));
            self.push(members, waiting.remove(filler.flatten().unwrap_or(0)), None);
        }
    }

    pub fn push_link(&mut self) {
        let offset = self.end.div_ceil(8).next_multiple_of(POINTER_BYTES);
        (self.link, self.end, self.align) = (Some(offset), (offset + POINTER_BYTES) * 8, self.align.max(POINTER_BYTES));
        self.resize();
    }

    pub fn push_field(&mut self, members: &Members, field: usize, aligned: Option<u64>) {
        let aligned = aligned.filter(|&line| line > members.fields()[field].align);
        let bits = place(members, field, self.end.next_multiple_of(aligned.map_or(1, |line| line * 8)));
        (self.end, self.align) = (bits.end, self.align.max(aligned.unwrap_or(members.fields()[field].align)));
        self.slots.push(Slot { field, bits, aligned });
        self.resize();
    }

    fn resize(&mut self) {
        self.size = self.end.div_ceil(8).next_multiple_of(self.align);
    }
}

/// The bits that a field takes when the first free one is `free`.
fn place(members: &Members, index: usize, free: u64) -> Range<u64> {
    let field = &members.fields()[index];
    let (align, size) = (field.align * 8, members.profile.ty(field.ty).size * 8);
    match field.bits.map(|bits| u64::from(bits.size)) {
        Some(bits) if free % align + bits <= size => free..free + bits,
        bits => free.next_multiple_of(align)..free.next_multiple_of(align) + bits.unwrap_or(size),
    }
}
