//! A plan as source code, in the language of its type.

use super::Remedy;
use super::layout::{Record, Slot};
use super::members::Members;
use super::plans::Plan;
use crate::names;
use memops_profile::{Field, FieldRole, Language, Profile, RecordKind};

const INDENT: &str = "    ";
/// Anonymous types are spelled out to this depth.
const DEEPEST: usize = 4;

/// `note` gives the comment on a field.
pub fn definition(members: &Members, plan: &Plan, note: &dyn Fn(usize) -> &'static str) -> String {
    let ty = members.ty;
    let name = if ty.name.is_empty() { members.profile.type_name(members.id) } else { ty.bare_name() };
    let writer = Writer { members, name, note };
    let suffixed = |snake, camel| format!("{name}{}", if name.starts_with(char::is_uppercase) { camel } else { snake });
    let cold = suffixed("_cold", "Cold");
    let mut lines = Vec::new();
    if ty.name.ends_with('>') {
        lines.push("// Give the template or generic type this order of members.".to_owned());
    }
    match (plan.remedy, &plan.records[..]) {
        (Remedy::Split, [first, second]) => {
            lines.extend(writer.record(&cold, second, &cold));
            lines.push(String::new());
            lines.extend(writer.record(name, first, &cold));
        }
        (Remedy::StructOfArrays, _) => lines.extend(writer.columns(&suffixed("_columns", "Columns"))),
        (_, records) => lines.extend(writer.record(name, &records[0], &cold)),
    }
    lines.join("\n") + "\n"
}

struct Writer<'a> {
    members: &'a Members<'a>,
    name: &'a str,
    note: &'a dyn Fn(usize) -> &'static str,
}

impl Writer<'_> {
    fn record(&self, name: &str, record: &Record, cold: &str) -> Vec<String> {
        let (fields, language) = (self.members.fields(), self.members.ty.language);
        let natural = record.slots.iter().map(|slot| self.alignment(slot).unwrap_or(fields[slot.field].align)).max();
        let align = Some(record.align).filter(|&align| record.link.is_none() && Some(align) > natural);
        let mut body = Vec::new();
        for slot in record.slots.iter().filter(|slot| fields[slot.field].role == FieldRole::Member) {
            let (field, note) = (&fields[slot.field], (self.note)(slot.field));
            let code = match (language, self.alignment(slot)) {
                (Language::Rust, aligned) => {
                    let marker = |line| format!("_before_{}: [{name}Align{line}; 0],", field.name);
                    body.extend(aligned.map(|line| (marker(line), "starts a line; initialise with []")));
                    format!("{}: {},", field.name, rust_type(field))
                }
                (_, aligned) => {
                    let keyword = if language == Language::C { "_Alignas" } else { "alignas" };
                    let prefix = aligned.map(|align| format!("{keyword}({align}) ")).unwrap_or_default();
                    prefix + &declaration(self.members.profile, field, &field.name, 0)
                }
            };
            body.push((code, note));
        }
        body.extend(record.link.map(|_| match language {
            Language::C => (format!("struct {cold} *cold;"), ""),
            Language::Cpp => (format!("{cold} *cold;"), ""),
            Language::Rust => (format!("cold: Box<{cold}>,"), ""),
        }));
        let mut lines = Vec::new();
        if language == Language::Rust {
            let mut markers: Vec<_> = record.slots.iter().filter_map(|slot| self.alignment(slot)).collect();
            markers.sort_unstable();
            markers.dedup();
            for line in markers {
                lines.extend([format!("#[repr(align({line}))]"), format!("struct {name}Align{line};"), String::new()]);
            }
            lines.push(align.map_or("#[repr(C)]".into(), |align| format!("#[repr(C, align({align}))]")));
        }
        lines.extend(self.braced(name, align, body));
        lines
    }

    /// The alignment that the declaration of a field has to state.
    fn alignment(&self, slot: &Slot) -> Option<u64> {
        let field = &self.members.fields()[slot.field];
        slot.aligned.or(Some(field.align).filter(|&align| align > self.members.profile.ty(field.ty).align))
    }

    fn columns(&self, name: &str) -> Vec<String> {
        let column = |(index, field): (usize, &Field)| {
            let code = match self.members.ty.language {
                Language::Rust => format!("{}: Vec<{}>,", field.name, rust_type(field)),
                _ if field.spelling.1.starts_with('[') => {
                    declaration(self.members.profile, field, &format!("(*{})", field.name), 0)
                }
                _ => declaration(self.members.profile, field, &format!("*{}", field.name), 0),
            };
            (code, (self.note)(index))
        };
        self.braced(name, None, self.members.fields().iter().enumerate().map(column).collect())
    }

    fn braced(&self, name: &str, align: Option<u64>, body: Vec<(String, &str)>) -> Vec<String> {
        let (ty, is_itself) = (self.members.ty, name == self.name);
        let (opening, closing) = match ty.language {
            Language::Rust => {
                let borrows = body.iter().any(|(code, _)| code.contains("&'a "));
                (format!("struct {name}{} {{", if borrows { "<'a>" } else { "" }), "}".to_owned())
            }
            Language::C => {
                let attribute = align.map(|align| format!("__attribute__((aligned({align}))) ")).unwrap_or_default();
                match is_itself && ty.aliases.iter().any(|alias| alias == name) {
                    true => (format!("typedef struct {attribute}{name} {{"), format!("}} {name};")),
                    false => (format!("struct {attribute}{name} {{"), "};".to_owned()),
                }
            }
            Language::Cpp => (self.class_head(name, align, is_itself), "};".to_owned()),
        };
        let width = body.iter().filter(|(_, note)| !note.is_empty()).map(|(code, _)| code.chars().count()).max();
        let line = |(code, note): (String, &str)| match (note, ty.language, width.unwrap_or(0)) {
            ("", ..) => format!("{INDENT}{code}"),
            (_, Language::C, width) => format!("{INDENT}{code:width$} /* {note} */"),
            (.., width) => format!("{INDENT}{code:width$} // {note}"),
        };
        [opening].into_iter().chain(body.into_iter().map(line)).chain([closing]).collect()
    }

    fn class_head(&self, name: &str, align: Option<u64>, is_itself: bool) -> String {
        let bases = self.members.fields().iter().filter(|field| is_itself && field.role == FieldRole::Base);
        let bases: Vec<_> = bases.map(|base| format!("public {}", names::tidy(&base.spelling.0))).collect();
        let bases = if bases.is_empty() { String::new() } else { format!(" : {}", bases.join(", ")) };
        let align = align.map(|align| format!("alignas({align}) ")).unwrap_or_default();
        match self.members.ty.record_kind() {
            Some(RecordKind::Class) if is_itself => format!("class {align}{name}{bases} {{\npublic:"),
            _ => format!("struct {align}{name}{bases} {{"),
        }
    }
}

/// A member in C or C++.
fn declaration(profile: &Profile, field: &Field, name: &str, depth: usize) -> String {
    let (before, after) = (names::tidy(&field.spelling.0), names::tidy(&field.spelling.1));
    let inner = profile.ty(profile.element_of(field.ty));
    let before = if before.ends_with("{...}") && inner.record_kind().is_some() && depth < DEEPEST {
        let parts: Vec<_> =
            inner.fields().iter().map(|part| declaration(profile, part, &part.name, depth + 1)).collect();
        before.replace("{...}", &format!("{{ {} }}", parts.join(" ")))
    } else {
        before.replace("{...}", "{ /* as before */ }")
    };
    let gap = if name.is_empty() || before.ends_with(['*', '&', '(']) { "" } else { " " };
    let bits = field.bits.map(|bits| format!(" : {}", bits.size)).unwrap_or_default();
    format!("{before}{gap}{name}{after}{bits};")
}

/// Debug info has whole paths, some of them private, and no lifetimes.
fn rust_type(field: &Field) -> String {
    let mut text = String::new();
    for (index, segment) in names::tidy(&format!("{}{}", field.spelling.0, field.spelling.1)).split("::").enumerate() {
        if index > 0 {
            text.truncate(text.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len());
        }
        text.push_str(segment);
    }
    text.replace('&', "&'a ")
}
