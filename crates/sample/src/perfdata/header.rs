//! The start of a perf.data file, and the sections that it points to.

use super::Importer;
use crate::Error;
use crate::perf::{Cursor, Endian, Layout};
use std::fs::{File, Metadata};
use std::io::{BufReader, Read};

const PIPE_HEADER_SIZE: u64 = 16;
const SECTION_SIZE: u64 = 16;
/// `PERF_ATTR_SIZE_VER0`.
const SMALLEST_ATTR: u64 = 64;
const NOT_PERF_DATA: &str =
    "is not a perf.data file\n  make one with `perf record`; `memops report -i` reads memops' own recordings";
pub const NO_EVENTS: &str =
    "ends or is damaged before its list of events, so no sample can be read\n  copy it again, or record again";

#[derive(Clone, Copy)]
struct Section {
    offset: u64,
    size: u64,
}

impl Section {
    fn parse(bytes: &mut Cursor) -> Option<Self> {
        Some(Self { offset: bytes.u64()?, size: bytes.u64()? })
    }

    /// As much of the section as the file has.
    fn within(self, mut file: Cursor) -> Cursor {
        file.rest = file.rest.get(self.offset as usize..).unwrap_or_default();
        file.rest = file.rest.get(..self.size as usize).unwrap_or(file.rest);
        file
    }

    fn whole(self, file: Cursor) -> Option<Cursor> {
        Some(self.within(file)).filter(|part| part.rest.len() as u64 == self.size)
    }
}

impl Importer<'_> {
    pub(super) fn read(&mut self, file: &File, metadata: &Metadata) -> Result<(), Error> {
        let mut start = Vec::new();
        file.take(PIPE_HEADER_SIZE).read_to_end(&mut start).map_err(|cause| self.unreadable(cause))?;
        self.endian = match start.first_chunk() {
            Some(b"PERFILE2") => Endian::Little,
            Some(b"2ELIFREP") => Endian::Big,
            _ => return Err(self.refusal(NOT_PERF_DATA)),
        };
        if Cursor::new(&start[8..], self.endian).u64() == Some(PIPE_HEADER_SIZE) {
            return self.read_records(&mut BufReader::with_capacity(1 << 20, file));
        }
        if !metadata.is_file() {
            return Err(self
                .refusal("is a pipe, but holds perf's file form\n  name the file itself, or use `perf record -o -`"));
        }
        let bytes = memops_sys::file::map(file).map_err(|cause| self.unreadable(cause))?;
        let file = Cursor::new(&bytes, self.endian);
        let (mut data, features) = self.read_events(file).ok_or_else(|| self.refusal(NO_EVENTS))?;
        // perf writes the size of the data, and the sections after it, only when it ends.
        if data.size == 0 {
            (data.size, self.cut) = (u64::MAX, true);
        } else {
            self.read_features(file, data.offset.saturating_add(data.size), &features)?;
        }
        self.cut |= data.whole(file).is_none();
        self.read_records(&mut data.within(file).rest)
    }

    /// Returns the data section and the bitmap of features.
    fn read_events(&mut self, file: Cursor) -> Option<(Section, Vec<u64>)> {
        let mut header = file;
        header.bytes(PIPE_HEADER_SIZE)?;
        let (entry_size, attrs, data) = (header.u64()?, Section::parse(&mut header)?, Section::parse(&mut header)?);
        let (_event_types, features) = (Section::parse(&mut header)?, header.words(4)?);
        let attr_size = entry_size.checked_sub(SECTION_SIZE).filter(|&size| size >= SMALLEST_ATTR)?;
        let mut attrs = attrs.whole(file)?;
        // The lists of ids lie side by side, so together they cannot be longer than the file.
        let mut room_for_ids = file.rest.len() as u64;
        while !attrs.rest.is_empty() {
            let event = self.layouts.add(Layout::parse(Cursor::new(attrs.bytes(attr_size)?, file.endian))?);
            let ids = Section::parse(&mut attrs)?;
            room_for_ids = room_for_ids.checked_sub(ids.size)?;
            ids.whole(file)?.words(ids.size / 8)?.into_iter().for_each(|id| self.layouts.identify(id, event));
        }
        Some((data, features))
    }

    fn read_features(&mut self, file: Cursor, table_offset: u64, bitmap: &[u64]) -> Result<(), Error> {
        let mut table = Section { offset: table_offset, size: u64::MAX }.within(file);
        let features = (0..256usize).filter(|feature| bitmap[feature / 64] >> (feature % 64) & 1 != 0);
        let sections: Vec<_> = features.map(|feature| (feature, Section::parse(&mut table))).collect();
        // The kernel's release comes after its build id, and is needed to look for its vmlinux.
        for (feature, section) in sections.into_iter().rev() {
            match section.and_then(|section| section.whole(file)) {
                Some(contents) => self.feature(feature as u64, contents)?,
                None => self.cut = true,
            }
        }
        Ok(())
    }
}
