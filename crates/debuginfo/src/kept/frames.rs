//! The frames at the addresses that earlier runs asked about, so that line tables need not be read again.

use super::sorted::Sorted;
use crate::Frame;
use crate::store::Slot;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// One frame. The file has the number of rows, the rows in their order, and the texts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    address: u64,
    /// Zero for the innermost.
    position: u16,
    /// Nonzero when debug info has the variables of the function.
    described: u16,
    /// Zero for none.
    line: u32,
    function: Text,
    file: Text,
}

/// A part of the texts. An empty one stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Text {
    start: u32,
    end: u32,
}

pub(crate) struct Frames {
    slot: Slot,
    old: Sorted<Row>,
    texts: &'static str,
    new: Mutex<Additions>,
}

#[derive(Default)]
struct Additions {
    rows: Vec<Row>,
    /// These go after the old ones.
    texts: String,
    places: FxHashMap<String, Text>,
}

fn parse(bytes: &[u8]) -> Option<(&[Row], &str)> {
    let (count, rest) = usize::read_from_prefix(bytes).ok()?;
    let (rows, texts) = <[Row]>::ref_from_prefix_with_elems(rest, count).ok()?;
    Some((rows, str::from_utf8(texts).ok()?))
}

impl Frames {
    pub fn load(slot: Slot) -> Self {
        let (rows, texts) = slot.get().and_then(parse).unwrap_or_default();
        Self { slot, old: Sorted::new(rows), texts, new: Mutex::default() }
    }

    fn rows_at(&self, address: u64) -> impl Iterator<Item = &Row> {
        self.old.from(|row| row.address < address).iter().take_while(move |row| row.address == address)
    }

    pub fn get(&self, address: u64) -> Option<Vec<Frame>> {
        let text = |Text { start, end }| self.texts.get(start as usize..end as usize).filter(|text| !text.is_empty());
        let frame = |row: &Row| Frame {
            function: text(row.function).map(Cow::Borrowed),
            file: text(row.file).map(Cow::Borrowed),
            line: (row.line != 0).then_some(row.line),
        };
        Some(self.rows_at(address).map(frame).collect::<Vec<_>>()).filter(|frames| !frames.is_empty())
    }

    pub fn is_described(&self, address: u64) -> Option<bool> {
        self.rows_at(address).next().map(|row| row.described != 0)
    }

    /// Leaves out frames that rows cannot hold.
    pub fn add(&self, address: u64, frames: &[Frame], described: bool) -> Option<()> {
        let mut new = self.new.lock().unwrap_or_else(PoisonError::into_inner);
        let row = |(position, frame): (usize, &Frame)| {
            let mut place = |text: &Option<Cow<str>>| {
                text.as_deref().map_or(Some(Text::default()), |text| new.place(text, self.texts.len()))
            };
            let (function, file, line) = (place(&frame.function)?, place(&frame.file)?, frame.line.unwrap_or(0));
            Some(Row {
                address,
                position: position.try_into().ok()?,
                described: described.into(),
                line,
                function,
                file,
            })
        };
        let rows: Vec<_> = frames.iter().enumerate().map(row).collect::<Option<_>>()?;
        new.rows.extend(rows);
        Some(())
    }

    pub fn save(&self) {
        // The additions stay, since a thread that still adds counts on the places of their texts.
        let new = self.new.lock().unwrap_or_else(PoisonError::into_inner);
        if !new.rows.is_empty() {
            let mut rows = [self.old.rows, &new.rows].concat();
            rows.sort();
            rows.dedup_by_key(|row| (row.address, row.position));
            let count = rows.len();
            self.slot.put(&[count.as_bytes(), rows.as_bytes(), self.texts.as_bytes(), new.texts.as_bytes()].concat());
        }
    }
}

impl Additions {
    fn place(&mut self, text: &str, old_bytes: usize) -> Option<Text> {
        if let Some(&known) = self.places.get(text) {
            return Some(known);
        }
        let start = old_bytes + self.texts.len();
        let end = u32::try_from(start + text.len()).ok().filter(|_| !text.is_empty())?;
        self.texts.push_str(text);
        Some(*self.places.entry(text.to_owned()).or_insert(Text { start: start as u32, end }))
    }
}
