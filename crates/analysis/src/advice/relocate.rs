//! Where an access goes when a type is laid out anew, alone or inside other types.

use super::layout::{POINTER_BYTES, Record, bits_of};
use super::members::Members;
use memops_profile::advice::{Placement, Touch};
use memops_profile::{Profile, RecordKind, Shape, TypeId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Each record of a plan has addresses of its own, above those of the program.
const SPACE_SHIFT: u32 = 48;
/// An access that runs on for more than this past its object is taken to cover whole objects.
const WIDEST_VECTOR: u64 = 64;
/// Nested unions can make one access overlap any number of members.
const MOST_VISITS: usize = 4096;

/// Some bytes of the new layout.
#[derive(Clone, Copy)]
pub struct Piece {
    /// The size of the object before, and the size and alignment of the record that has these bytes now.
    sizes: (u64, u64, u64),
    record: usize,
    offset: u64,
    pub length: u64,
    /// For bytes of the type itself: where it starts in the present object, the field, and the offset in the field.
    pub member: Option<(u64, usize, u64)>,
}

/// A type that holds the changed one.
#[derive(Clone)]
struct Changed {
    size: u64,
    align: u64,
    offsets: Vec<u64>,
}

pub struct Relocation<'a> {
    profile: &'a Profile,
    members: &'a Members<'a>,
    /// The first takes the place of the type.
    records: &'a [Record],
    /// By field: its record and its bytes there.
    homes: Vec<(usize, Range<u64>)>,
    changed: FxHashMap<TypeId, Changed>,
}

/// The pieces of one touch, as they are found.
struct Walk {
    pieces: Vec<Piece>,
    sizes: (u64, u64, u64),
    visits: usize,
}

impl<'a> Relocation<'a> {
    pub fn new(members: &'a Members<'a>, records: &'a [Record]) -> Self {
        let mut homes = vec![(0, 0..0); members.fields().len()];
        for (index, record) in records.iter().enumerate() {
            record.slots.iter().for_each(|slot| homes[slot.field] = (index, slot.bytes()));
        }
        let own = Changed { size: records[0].size, align: records[0].align, offsets: Vec::new() };
        let changed = [(members.id, own)].into_iter().collect();
        let mut relocation = Self { profile: members.profile, members, records, homes, changed };
        // A type comes after those that it holds.
        for id in (members.id.0 + 1..members.profile.types.len() as u32).map(TypeId) {
            let change = relocation.change_of(id);
            relocation.changed.extend(change.map(|change| (id, change)));
        }
        relocation
    }

    fn change_of(&self, id: TypeId) -> Option<Changed> {
        let ty = self.profile.ty(id);
        if let Shape::Array { element, count } = ty.shape {
            let inner = self.changed.get(&element).filter(|_| !self.profile.is_traced_apart(id))?;
            return Some(Changed { size: inner.size.checked_mul(count?)?, align: inner.align, offsets: Vec::new() });
        }
        ty.fields().iter().find(|field| self.changed.contains_key(&field.ty))?;
        let has_arms = matches!(ty.record_kind(), Some(RecordKind::Union | RecordKind::Enum));
        let (mut offsets, mut align, mut end, mut shift) = (Vec::new(), ty.align.max(1), 0, 0);
        for field in ty.fields() {
            let old_size = self.profile.ty(field.ty).size;
            let (size, own_align) = self.changed.get(&field.ty).map_or((old_size, 1), |new| (new.size, new.align));
            let offset =
                field.offset.checked_add_signed(shift)?.checked_next_multiple_of(own_align.max(field.align))?;
            let own_end = offset.checked_add(size).filter(|&end| end < 1 << SPACE_SHIFT)?;
            shift = if has_arms { 0 } else { own_end as i64 - (field.offset + old_size) as i64 };
            (align, end) = (align.max(own_align), end.max(own_end));
            offsets.push(offset);
        }
        Some(Changed { size: end.checked_next_multiple_of(align)?, align, offsets })
    }

    /// `None` for a touch that stays as it is.
    pub fn pieces(&self, touch: &Touch) -> Option<Vec<Piece>> {
        let (id, new) = self.changed.get_key_value(&touch.ty?)?;
        let size = Some(self.profile.ty(*id).size).filter(|&size| size > 0)?;
        let mut walk = Walk { pieces: Vec::new(), sizes: (size, new.size, new.align), visits: 0 };
        let (offset, width) = (u64::from(touch.offset), u64::from(touch.width));
        let is_array = matches!(touch.placement, Placement::Array { .. });
        if is_array && offset + width > size + WIDEST_VECTOR {
            let whole = |record: usize| {
                let sizes = self.sizes(record, &walk);
                Piece { sizes, record, offset: 0, length: width.div_ceil(size).saturating_mul(sizes.1), member: None }
            };
            return Some((0..self.records.len()).map(whole).collect());
        }
        self.elements(*id, offset..(offset + width).min(if is_array { u64::MAX } else { size }), (0, 0), &mut walk);
        Some(walk.pieces)
    }

    fn sizes(&self, record: usize, walk: &Walk) -> (u64, u64, u64) {
        if record == 0 { walk.sizes } else { (walk.sizes.0, self.records[record].size, self.records[record].align) }
    }

    /// `starts` has the offset of the first element in the present object and in the new one.
    fn elements(&self, id: TypeId, bytes: Range<u64>, starts: (u64, u64), walk: &mut Walk) {
        let (old, new) = (self.profile.ty(id).size.max(1), self.changed[&id].size);
        for index in bytes.start / old..bytes.end.div_ceil(old) {
            let starts = (starts.0 + index * old, starts.1.wrapping_add(index.wrapping_mul(new)));
            if let Some(inner) = within(&bytes, index * old..(index + 1) * old) {
                self.visit(id, inner, starts, walk);
            }
        }
    }

    fn visit(&self, id: TypeId, bytes: Range<u64>, starts: (u64, u64), walk: &mut Walk) {
        let ty = self.profile.ty(id);
        walk.visits += 1;
        match (self.changed.get(&id), &ty.shape) {
            _ if walk.visits > MOST_VISITS => {}
            (None, _) => {
                let (offset, length) = (starts.1.wrapping_add(bytes.start), bytes.end - bytes.start);
                walk.pieces.push(Piece { sizes: walk.sizes, record: 0, offset, length, member: None });
            }
            _ if id == self.members.id => self.own_fields(bytes, starts, walk),
            (_, Shape::Array { element, .. }) => self.elements(*element, bytes, starts, walk),
            (Some(new), _) => {
                for (field, offset) in ty.fields().iter().zip(&new.offsets) {
                    if let Some(inner) = within(&bytes, field.offset..field.offset + self.profile.ty(field.ty).size) {
                        self.visit(field.ty, inner, (starts.0 + field.offset, starts.1.wrapping_add(*offset)), walk);
                    }
                }
            }
        }
    }

    fn own_fields(&self, bytes: Range<u64>, starts: (u64, u64), walk: &mut Walk) {
        for (index, field) in self.members.fields().iter().enumerate() {
            let (bits, (record, home)) = (bits_of(self.profile, field), self.homes[index].clone());
            let Some(inner) = within(&bytes, bits.start / 8..bits.end.div_ceil(8)) else { continue };
            let inner = if field.bits.is_some() { 0..home.end - home.start } else { inner };
            let sizes = self.sizes(record, walk);
            let start = if record == 0 { starts.1 } else { starts.0 / sizes.0 * sizes.1 };
            let (offset, length) = (start.wrapping_add(home.start + inner.start), inner.end - inner.start);
            walk.pieces.push(Piece { sizes, record, offset, length, member: Some((starts.0, index, inner.start)) });
            if let Some(offset) = self.records[0].link.filter(|_| record > 0) {
                walk.pieces.push(Piece { sizes: walk.sizes, record: 0, offset, length: POINTER_BYTES, member: None });
            }
        }
    }
}

/// The part of `bytes` that lies in `whole`, counted from its start.
fn within(bytes: &Range<u64>, whole: Range<u64>) -> Option<Range<u64>> {
    let (start, end) = (bytes.start.max(whole.start), bytes.end.min(whole.end));
    (start < end).then(|| start - whole.start..end - whole.start)
}

impl Piece {
    /// The new address of these bytes, for the object that is at `object` now.
    pub fn address(&self, placement: Placement, object: u64) -> u64 {
        let (old, new, align) = self.sizes;
        if self.record == 0 && old == new && object.is_multiple_of(align) {
            return object.wrapping_add(self.offset);
        }
        // Objects that were side by side stay so.
        let spaced = |old: u64, new: u64| (object / old).wrapping_mul(new).wrapping_add(object % old / align * align);
        let start = match placement {
            Placement::Fixed => object / align * align,
            Placement::Block
                if self.record == 0 && chunk(old, 1) == chunk(new, align) && object.is_multiple_of(align) =>
            {
                return object.wrapping_add(self.offset);
            }
            Placement::Block if self.record == 0 => spaced(chunk(old, 1), chunk(new, align)),
            Placement::Block => spaced(chunk(old, 1), new),
            Placement::Pool | Placement::Array { start: None } => spaced(old, new),
            Placement::Array { start: Some(start) } => {
                (object.wrapping_sub(start) / old).wrapping_mul(new).wrapping_add(start / align * align)
            }
        };
        start.wrapping_add((self.record as u64 + 1) << SPACE_SHIFT).wrapping_add(self.offset)
    }
}

/// How far apart glibc's malloc puts blocks of one size.
fn chunk(size: u64, align: u64) -> u64 {
    (size + POINTER_BYTES).next_multiple_of(align.max(16)).max(32)
}
