//! Types in the syntax of their language.

use super::build::{dimensions, own_name};
use crate::Language;
use crate::dwarf::Entry;

/// How many entries one spelling may visit. It ends the loops of damaged entries.
const BUDGET: u32 = 200;

/// A type as the source wrote it, in the two parts that go around a name. `None` is `void`.
pub(super) fn declared(entry: Option<Entry>, language: Language) -> (String, String) {
    Speller { language, canonical: false, budget: BUDGET }.parts(entry)
}

/// The same without typedefs, qualifiers and keywords, so that equal types read alike.
pub(super) fn canonical_parts(entry: Option<Entry>, language: Language) -> (String, String) {
    Speller { language, canonical: true, budget: BUDGET }.parts(entry)
}

pub(super) fn canonical(entry: &Entry) -> String {
    let (before, after) = canonical_parts(Some(entry.clone()), entry.language());
    before + &after
}

struct Speller {
    language: Language,
    canonical: bool,
    budget: u32,
}

impl Speller {
    fn whole(&mut self, entry: Option<Entry>) -> String {
        let (before, after) = self.parts(entry);
        before + &after
    }

    fn parts(&mut self, entry: Option<Entry>) -> (String, String) {
        let word = |word: String| (word, String::new());
        let Some(entry) = entry else {
            return word(if self.language == Language::Rust { "()" } else { "void" }.into());
        };
        let Some(left) = self.budget.checked_sub(1) else { return word("...".into()) };
        self.budget = left;
        match entry.tag() {
            _ if self.language == Language::Rust => word(self.rust(&entry)),
            gimli::DW_TAG_pointer_type => self.pointer(&entry, "*"),
            gimli::DW_TAG_reference_type => self.pointer(&entry, "&"),
            gimli::DW_TAG_rvalue_reference_type => self.pointer(&entry, "&&"),
            gimli::DW_TAG_ptr_to_member_type => {
                let class = self.whole(entry.reference(gimli::DW_AT_containing_type));
                self.pointer(&entry, &format!("{class}::*"))
            }
            gimli::DW_TAG_const_type => self.qualified(&entry, "const"),
            gimli::DW_TAG_volatile_type => self.qualified(&entry, "volatile"),
            gimli::DW_TAG_restrict_type => self.qualified(&entry, "restrict"),
            gimli::DW_TAG_atomic_type => self.qualified(&entry, "_Atomic"),
            gimli::DW_TAG_array_type => {
                let (before, after) = self.parts(entry.ty());
                let bracket = |count: Option<u64>| count.map_or("[]".into(), |count| format!("[{count}]"));
                (before, dimensions(&entry).into_iter().map(bracket).chain([after]).collect())
            }
            gimli::DW_TAG_subroutine_type => self.function(&entry),
            gimli::DW_TAG_typedef if self.canonical => match self.parts(entry.ty()) {
                (before, _) if before.is_empty() => word(own_name(&entry)),
                parts => parts,
            },
            _ => word(self.named(&entry)),
        }
    }

    fn named(&self, entry: &Entry) -> String {
        let keyword = match entry.tag() {
            _ if self.canonical => return own_name(entry),
            gimli::DW_TAG_structure_type => "struct",
            gimli::DW_TAG_class_type => "class",
            gimli::DW_TAG_union_type => "union",
            gimli::DW_TAG_enumeration_type => "enum",
            _ => return own_name(entry),
        };
        match entry.qualified_name() {
            Some(name) if self.language == Language::Cpp => name,
            Some(name) => format!("{keyword} {name}"),
            None => format!("{keyword} {{...}}"),
        }
    }

    fn pointer(&mut self, entry: &Entry, sign: &str) -> (String, String) {
        let (before, after) = self.parts(entry.ty());
        let space = if before.ends_with(['*', '&']) { "" } else { " " };
        if after.starts_with(['[', '(']) {
            (format!("{before}{space}({sign}"), format!("){after}"))
        } else {
            (format!("{before}{space}{sign}"), after)
        }
    }

    fn qualified(&mut self, entry: &Entry, qualifier: &str) -> (String, String) {
        let (before, after) = self.parts(entry.ty());
        // gcc qualifies both an array and its elements.
        let repeated = before.split([' ', '*']).next_back() == Some(qualifier)
            || (!before.contains('*') && before.split(' ').next() == Some(qualifier));
        match before.ends_with(['*', '&']) {
            _ if self.canonical || repeated => (before, after),
            true => (format!("{before}{qualifier}"), after),
            false => (format!("{qualifier} {before}"), after),
        }
    }

    fn function(&mut self, entry: &Entry) -> (String, String) {
        let (before, after) = self.parts(entry.ty());
        let prototyped = entry.flag(gimli::DW_AT_prototyped);
        let mut parameters = Vec::new();
        for child in entry.children().filter(|child| !child.flag(gimli::DW_AT_artificial)) {
            match child.tag() {
                gimli::DW_TAG_formal_parameter => parameters.push(self.whole(child.ty())),
                gimli::DW_TAG_unspecified_parameters if !parameters.is_empty() => parameters.push("...".into()),
                _ => {}
            }
        }
        if parameters.is_empty() && prototyped && self.language == Language::C {
            parameters.push("void".into());
        }
        (before, format!("({}){after}", parameters.join(", ")))
    }

    /// rustc names nearly every type itself.
    fn rust(&mut self, entry: &Entry) -> String {
        if let Some(name) = entry.qualified_name() {
            return name;
        }
        let inner = self.whole(entry.ty());
        match entry.tag() {
            gimli::DW_TAG_array_type => match dimensions(entry).first() {
                Some(Some(count)) => format!("[{inner}; {count}]"),
                _ => format!("[{inner}]"),
            },
            gimli::DW_TAG_pointer_type => format!("*const {inner}"),
            _ => inner,
        }
    }
}
