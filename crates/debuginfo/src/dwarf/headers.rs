//! The headers of the units in `.debug_info`, including those that follow damage.

use super::{Reader, Sections};
use gimli::{DebugInfoOffset, Section, UnitHeader};

/// The headers in the order of their offsets, and whether the section is whole.
pub(super) fn unit_headers(sections: &Sections) -> (Vec<UnitHeader<Reader>>, bool) {
    let end = sections.debug_info.reader().len();
    let read = |offset| {
        let header = sections.debug_info.header_from_offset(DebugInfoOffset(offset)).ok()?;
        let has_table = header.debug_abbrev_offset().0 < sections.debug_abbrev.reader().len();
        (has_table && header.address_size() == 8).then_some((header, offset + header.length_including_self()))
    };
    // Other bytes can look like a header, but hardly like one whose length leads to another.
    let is_start = |&offset: &usize| read(offset).is_some_and(|(_, next)| next == end || read(next).is_some());
    let (mut headers, mut is_whole, mut last, mut offset) = (Vec::new(), true, 0, 0);
    while offset < end {
        if let Some((header, next)) = read(offset) {
            headers.push(header);
            (last, offset) = (offset, next);
        } else {
            // The damage may be in the length of the last unit.
            is_whole = false;
            offset = (last + 1..end).find(is_start).unwrap_or(end);
        }
    }
    (headers, is_whole)
}
