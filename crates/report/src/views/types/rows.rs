//! The lines of a layout: members, holes and cache-line boundaries.

use super::syntax::{self, Code};
use crate::phrases::LINE_BYTES;
use memops_analysis::types::{Idle, Layout, Member};
use memops_analysis::{Tally, words};
use memops_profile::{FieldRole, Language, RecordKind, Type};

pub struct Row<'a> {
    pub depth: usize,
    pub kind: RowKind<'a>,
}

pub enum RowKind<'a> {
    /// A brace, or an arm with no data, with nothing beside it.
    Brace(Code),
    Member(Code, &'a Member<'a>),
    /// The closing brace of an open member, with the sum of what is in it.
    Sum(Code, &'a Member<'a>),
    /// Accesses to a whole union or enum.
    NoArm(Code, Tally),
    Gap(String),
    Boundary(String),
}

pub struct Rows<'a> {
    pub rows: Vec<Row<'a>>,
    /// In the holes and the padding that the rows show.
    pub unused_bits: u128,
    language: Language,
    expand: bool,
    /// The last cache line that has been announced.
    cache_line: u64,
}

impl<'a> Rows<'a> {
    pub fn of(layout: &'a Layout<'a>, expand: bool) -> Self {
        let mut rows = Self { rows: Vec::new(), unused_bits: 0, language: layout.ty.language, expand, cache_line: 0 };
        rows.record(1, layout.ty, 0, &layout.fields, layout.no_arm, FieldRole::Member);
        rows
    }

    /// Adds the inside of a record at `offset`, and gives the bit at which its data ends.
    fn record(
        &mut self,
        depth: usize,
        ty: &Type,
        offset: u64,
        members: &'a [Member<'a>],
        no_arm: Option<Tally>,
        role: FieldRole,
    ) -> u128 {
        let overlaps = matches!(ty.record_kind(), Some(RecordKind::Union | RecordKind::Enum));
        // What an arm of an enum leaves free may hold the tag, or another arm.
        let has_gaps = !overlaps && role != FieldRole::Variant;
        let (first_line, unused_before) = (self.cache_line, self.unused_bits);
        let mut end = bits(offset);
        for member in members.iter().filter(|member| !is_marker(member, ty)) {
            let start = bits(member.offset) + u128::from(member.bit_offset.unwrap_or(0));
            if overlaps {
                self.cache_line = first_line;
            } else if has_gaps {
                self.gap(depth, end, start, "hole");
            }
            self.boundary(depth, member.offset);
            end = end.max(self.member(depth, member, start));
        }
        if let Some(tally) = no_arm {
            self.rows.push(Row { depth, kind: RowKind::NoArm(Code::plain("/* as a whole */"), tally) });
        }
        if overlaps {
            self.unused_bits = unused_before;
        }
        // A derived class may put its members in the padding of its base.
        if has_gaps && role == FieldRole::Member && !members.is_empty() {
            self.gap(depth, end, bits(offset) + bits(ty.size), "padding");
        }
        end
    }

    /// Gives the bit at which the member ends.
    fn member(&mut self, depth: usize, member: &'a Member<'a>, start: u128) -> u128 {
        let role = member.field.role;
        let is_base = matches!(role, FieldRole::Base | FieldRole::VirtualBase);
        let end = start + member.bit_size.map_or(bits(member.size), u128::from);
        let is_part_of_parent = member.field.step().is_empty() || role == FieldRole::Variant;
        if role == FieldRole::Variant && !member.holds_data && member.tally.heat() == 0 {
            self.rows.push(Row { depth, kind: RowKind::Brace(syntax::declaration(self.language, member)) });
            return start;
        }
        // The insides of the standard library are worth their lines only where something touched them.
        let is_idle_library = member.idle == Some(Idle::NeverTouched) && member.element.is_standard_library();
        if member.fields.is_empty() || is_idle_library || !(self.expand || is_part_of_parent) {
            self.rows.push(Row { depth, kind: RowKind::Member(syntax::declaration(self.language, member), member) });
            return end;
        }
        let (opening, closing) = syntax::braces(self.language, member);
        self.rows.push(Row { depth, kind: RowKind::Brace(opening) });
        let data_end = self.record(depth + 1, member.element, member.offset, &member.fields, member.no_arm, role);
        let repeats_its_member = member.fields.len() == 1
            && member.no_arm.is_none()
            && (is_part_of_parent || member.fields[0].size == member.size);
        self.rows.push(Row {
            depth,
            kind: if repeats_its_member { RowKind::Brace(closing) } else { RowKind::Sum(closing, member) },
        });
        if is_base { data_end } else { end }
    }

    fn gap(&mut self, depth: usize, from: u128, to: u128, name: &str) {
        if to > from {
            self.unused_bits += to - from;
            self.rows.push(Row { depth, kind: RowKind::Gap(format!("/* {} {name} */", amount(to - from))) });
        }
    }

    fn boundary(&mut self, depth: usize, offset: u64) {
        let line = offset / LINE_BYTES;
        if line > self.cache_line {
            self.cache_line = line;
            let ago = if offset.is_multiple_of(LINE_BYTES) {
                String::new()
            } else {
                format!(" was {} ago", amount(bits(offset % LINE_BYTES)))
            };
            let text = format!("/* --- cacheline {line} ({} bytes){ago} --- */", line * LINE_BYTES);
            self.rows.push(Row { depth, kind: RowKind::Boundary(text) });
        }
    }
}

/// An empty base class, or a library's own field of no size.
fn is_marker(member: &Member, parent: &Type) -> bool {
    let is_hidden =
        member.field.role == FieldRole::Base || parent.is_standard_library() && member.field.role == FieldRole::Member;
    is_hidden && !member.holds_data && member.tally.heat() == 0
}

fn bits(bytes: u64) -> u128 {
    u128::from(bytes) * 8
}

/// `4 bytes`, `3 bits`, or `2 bytes and 5 bits`.
pub fn amount(bits: u128) -> String {
    let (bytes, bits) = (u64::try_from(bits / 8).unwrap_or(u64::MAX), (bits % 8) as u64);
    let parts = [(bytes, "byte"), (bits, "bit")].into_iter().filter(|(count, _)| *count > 0);
    parts.map(|(count, unit)| words::plural(count, unit)).collect::<Vec<_>>().join(" and ")
}
