//! What the code of a module said in earlier runs, so that its functions need not be analysed again.

use super::sorted::Sorted;
use crate::dwarf::EntryId;
use crate::image::{Global, Image};
use crate::store::Slot;
use crate::{Evidence, Index, Operand, OperandKind, Pointee, Source, TypeId};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use zerocopy::{FromZeros, Immutable, IntoBytes, TryFromBytes};

#[derive(Clone, Copy)]
pub(crate) enum Question {
    Evidence(Operand),
    CallResult,
    ReturnsCallResult,
}

impl Question {
    fn number(self) -> u16 {
        match self {
            Self::CallResult => 0,
            Self::ReturnsCallResult => 1,
            Self::Evidence(Operand::Memory) => 2,
            Self::Evidence(Operand::StringSource) => 3,
            Self::Evidence(Operand::StringDestination) => 4,
            Self::Evidence(Operand::CallArgument(at)) => 5 + u16::from(at),
        }
    }
}

/// One pointee of an answer, or an answer with none. A type goes by an entry that describes it, and zero is none.
#[derive(Clone, Copy, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    address: u64,
    question: u16,
    position: u16,
    kind: OperandKind,
    source: Source,
    flags: u16,
    value_pointee: EntryId,
    displacement: i64,
    ty: EntryId,
    offset: i64,
    stride: u64,
    count: u64,
    variable: u64,
}

const HAS_DISPLACEMENT: u16 = 1;
const IN_ARRAY: u16 = 2;
const INSIDE: u16 = 4;
const HAS_COUNT: u16 = 8;
const HAS_VARIABLE: u16 = 16;
const THREAD_LOCAL: u16 = 32;

pub(crate) struct Answers {
    slot: Slot,
    old: Sorted<Row>,
    new: Mutex<Vec<Row>>,
}

impl Answers {
    pub fn load(slot: Slot) -> Self {
        let old = slot.get().and_then(|bytes| <[Row]>::try_ref_from_bytes(bytes).ok()).unwrap_or_default();
        Self { slot, old: Sorted::new(old), new: Mutex::default() }
    }

    fn rows_from(&self, address: u64, question: u16) -> impl Iterator<Item = &Row> {
        self.old.from(|row| (row.address, row.question) < (address, question)).iter()
    }

    fn rows(&self, address: u64, question: Question) -> impl Iterator<Item = &Row> {
        let key = (address, question.number());
        self.rows_from(key.0, key.1).take_while(move |row| (row.address, row.question) == key)
    }

    /// Whether an earlier run asked about any of these addresses.
    pub fn covers(&self, code: &Range<u64>) -> bool {
        self.rows_from(code.start, 0).next().is_some_and(|row| row.address < code.end)
    }

    pub fn has(&self, address: u64, question: Question) -> bool {
        self.rows(address, question).next().is_some()
    }

    pub fn get(&self, image: &Image, address: u64, question: Question) -> Option<Evidence> {
        let mut rows = self.rows(address, question).peekable();
        let (first, types) = (**rows.peek()?, image.types()?);
        let is_set = |entry: &EntryId| *entry != EntryId::new_zeroed();
        let pointees = rows.filter(|row| is_set(&row.ty)).map(|row| Some(row.pointee(image, types.of(row.ty)?)));
        Some(Evidence {
            pointees: pointees.collect::<Option<_>>()?,
            kind: first.kind,
            value_pointee: Some(first.value_pointee).filter(is_set).and_then(|entry| types.of(entry)),
            displacement: first.has(HAS_DISPLACEMENT).then_some(first.displacement),
        })
    }

    /// Leaves out an answer with a type that no entry describes.
    pub fn add(&self, image: &Image, address: u64, question: Question, answer: &Evidence) -> Option<()> {
        let types = image.types()?;
        let common = Row {
            address,
            question: question.number(),
            kind: answer.kind,
            flags: flag(HAS_DISPLACEMENT, answer.displacement.is_some()),
            value_pointee: answer.value_pointee.map_or(Some(EntryId::new_zeroed()), |ty| types.source(ty))?,
            displacement: answer.displacement.unwrap_or(0),
            ..Row::new_zeroed()
        };
        let row = |(pointee, position): (&Pointee, _)| Some(common.with(pointee, types.source(pointee.ty)?, position));
        let rows: Vec<_> = answer.pointees.iter().zip(0..).map(row).collect::<Option<_>>()?;
        let mut new = self.new.lock().unwrap_or_else(PoisonError::into_inner);
        new.extend(if rows.is_empty() { std::slice::from_ref(&common) } else { &rows });
        Some(())
    }

    pub fn save(&self) {
        let mut rows = std::mem::take(&mut *self.new.lock().unwrap_or_else(PoisonError::into_inner));
        if !rows.is_empty() {
            let key = |row: &Row| (row.address, row.question, row.position);
            rows.extend(self.old.rows);
            rows.sort_by_key(key);
            rows.dedup_by_key(|row| key(row));
            self.slot.put(rows.as_bytes());
        }
    }
}

fn flag(flag: u16, is_set: bool) -> u16 {
    if is_set { flag } else { 0 }
}

impl Row {
    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    fn with(self, pointee: &Pointee, ty: EntryId, position: u16) -> Self {
        let Pointee { offset, index, in_array, inside, source, global, .. } = *pointee;
        let count = index.and_then(|index| index.count);
        let flags = self.flags
            | flag(IN_ARRAY, in_array)
            | flag(INSIDE, inside)
            | flag(HAS_COUNT, count.is_some())
            | flag(HAS_VARIABLE, global.is_some())
            | flag(THREAD_LOCAL, global.is_some_and(|global| global.thread_local));
        let (stride, variable) = (index.map_or(0, |index| index.stride), global.map_or(0, |global| global.address));
        Self { position, source, flags, ty, offset, stride, count: count.unwrap_or(0), variable, ..self }
    }

    fn pointee(&self, image: &Image, ty: TypeId) -> Pointee {
        let global = Global { address: self.variable, thread_local: self.has(THREAD_LOCAL) };
        let global = self.has(HAS_VARIABLE).then_some(global);
        let index = Index { stride: self.stride, count: self.has(HAS_COUNT).then_some(self.count) };
        Pointee {
            ty,
            offset: self.offset,
            index: (self.stride != 0).then_some(index),
            in_array: self.has(IN_ARRAY),
            inside: self.has(INSIDE),
            source: self.source,
            variable: global.and_then(|global| Some(image.variable(global)?.name)),
            global,
        }
    }
}
