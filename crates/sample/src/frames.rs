//! Call frame information: `.eh_frame`, and `.debug_frame` for code that has only that.

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EndianSlice, Expression, LittleEndian, Register,
    RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Clone, Copy, Debug)]
enum Section {
    Eh,
    Debug,
}

struct Entry {
    code: Range<u64>,
    section: Section,
    offset: usize,
}

/// How to find the caller's registers at one address.
pub struct Rule {
    pub cfa: CfaRule<usize>,
    pub registers: Vec<(Register, RegisterRule<usize>)>,
    /// The frame is the kernel's, around a signal handler: its caller was interrupted.
    pub signal: bool,
    section: Section,
}

#[derive(Default)]
pub struct FrameTable {
    eh_frame: Vec<u8>,
    debug_frame: Vec<u8>,
    bases: BaseAddresses,
    entries: Vec<Entry>,
    rules: RefCell<FxHashMap<u64, Option<Arc<Rule>>>>,
}

impl FrameTable {
    pub fn read(elf: &object::File) -> Self {
        let address = |name| elf.section_by_name(name).map_or(0, |section| section.address());
        let data = |name| elf.section_by_name(name).and_then(|section| section.uncompressed_data().ok());
        let mut table = Self {
            eh_frame: data(".eh_frame").unwrap_or_default().into_owned(),
            debug_frame: data(".debug_frame").unwrap_or_default().into_owned(),
            bases: BaseAddresses::default().set_eh_frame(address(".eh_frame")).set_text(address(".text")),
            ..Self::default()
        };
        let mut entries = table.index(Section::Debug, &table.debug());
        entries.extend(table.index(Section::Eh, &table.eh()));
        entries.sort_by_key(|entry| entry.code.start);
        table.entries = entries;
        table
    }

    fn eh(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.eh_frame, LittleEndian)
    }

    fn debug(&self) -> DebugFrame<Bytes<'_>> {
        DebugFrame::new(&self.debug_frame, LittleEndian)
    }

    fn index<'a, S: UnwindSection<Bytes<'a>>>(&self, section: Section, data: &S) -> Vec<Entry> {
        let (mut found, mut entries) = (Vec::new(), data.entries(&self.bases));
        while let Ok(Some(entry)) = entries.next() {
            // The linker leaves the entries of discarded functions at address zero.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(fde) = partial.parse(S::cie_from_offset)
                && fde.initial_address() != 0
                && fde.len() != 0
            {
                found.push(Entry { code: fde.initial_address()..fde.end_address(), section, offset: fde.offset() });
            }
        }
        found
    }

    fn entry(&self, address: u64) -> Option<&Entry> {
        let before = &self.entries[..self.entries.partition_point(|entry| entry.code.start <= address)];
        before.last().filter(|entry| entry.code.contains(&address))
    }

    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.entry(address).map(|entry| entry.code.clone())
    }

    pub fn rule(&self, address: u64) -> Option<Arc<Rule>> {
        let find = || {
            let entry = self.entry(address)?;
            match entry.section {
                Section::Eh => self.evaluate(&self.eh(), entry, address),
                Section::Debug => self.evaluate(&self.debug(), entry, address),
            }
        };
        self.rules.borrow_mut().entry(address).or_insert_with(|| find().map(Arc::new)).clone()
    }

    fn evaluate<'a, S: UnwindSection<Bytes<'a>>>(&self, data: &S, entry: &Entry, address: u64) -> Option<Rule> {
        let fde = data.fde_from_offset(&self.bases, entry.offset.into(), S::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = fde.unwind_info_for_address(data, &self.bases, &mut context, address).ok()?;
        Some(Rule {
            cfa: row.cfa().clone(),
            registers: row.registers().cloned().collect(),
            signal: fde.is_signal_trampoline(),
            section: entry.section,
        })
    }

    pub fn expression(&self, rule: &Rule, expression: &UnwindExpression<usize>) -> Option<Expression<Bytes<'_>>> {
        match rule.section {
            Section::Eh => expression.get(&self.eh()).ok(),
            Section::Debug => expression.get(&self.debug()).ok(),
        }
    }
}
