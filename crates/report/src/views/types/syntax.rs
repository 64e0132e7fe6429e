//! Declarations in each language's own syntax.

use memops_analysis::names;
use memops_analysis::types::Member;
use memops_profile::{FieldRole, Language, RecordKind, Type};

/// A line of code, in which only the name of a type may be shortened.
#[derive(Clone, Default)]
pub struct Code {
    before: String,
    type_name: String,
    after: String,
}

impl Code {
    fn new(before: impl Into<String>, type_name: &str, after: impl Into<String>) -> Self {
        Self { before: before.into(), type_name: type_name.to_owned(), after: after.into() }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, "", "")
    }

    /// The code in `width` columns, or as near as leaves the type readable.
    pub fn fit(&self, width: usize) -> String {
        const SHORTEST_TYPE: usize = 16;
        let room = width.saturating_sub(self.before.chars().count() + self.after.chars().count());
        format!("{}{}{}", self.before, names::shorten(&self.type_name, room.max(SHORTEST_TYPE)), self.after)
    }

    /// As [`Code::fit`] for a whole line, where a function pointer that is still too long loses its parameters.
    pub fn fit_alone(&self, width: usize) -> String {
        let code = self.fit(width);
        match self.after.split_once(")(") {
            Some((name, _)) if code.chars().count() > width => {
                Self::new(&self.before, &self.type_name, format!("{name})(…);")).fit(width)
            }
            _ => code,
        }
    }
}

fn keyword(ty: &Type) -> &'static str {
    match ty.record_kind() {
        Some(RecordKind::Class) => "class",
        Some(RecordKind::Union) => "union",
        Some(RecordKind::Enum) => "enum",
        _ => "struct",
    }
}

/// `struct flow {`.
pub fn opening(ty: &Type) -> Code {
    Code::new(format!("{} ", keyword(ty)), &ty.name, if ty.name.is_empty() { "{" } else { " {" })
}

pub fn closing(language: Language) -> &'static str {
    if language == Language::Rust { "}" } else { "};" }
}

/// A member on one line.
pub fn declaration(language: Language, member: &Member) -> Code {
    let (field, (before, after)) = (member.field, &member.field.spelling);
    match (language, field.role) {
        (Language::Rust, FieldRole::Variant) => Code::plain(format!("{},", field.name)),
        (Language::Rust, _) => Code::new(format!("{}: ", field.step()), &member.type_name, ","),
        (_, FieldRole::Base | FieldRole::VirtualBase) => Code::new(base_label(field.role), &member.element.name, ";"),
        _ => {
            let gap = if before.ends_with(['*', '&', '(', ' ']) { "" } else { " " };
            let bits = member.bit_size.map(|bits| format!(":{bits}")).unwrap_or_default();
            Code::new("", before, format!("{gap}{}{}{bits};", field.step(), names::tidy(after)))
        }
    }
}

/// The lines before and after the members of a member.
pub fn braces(language: Language, member: &Member) -> (Code, Code) {
    let field = member.field;
    match (language, field.role) {
        (Language::Rust, FieldRole::Variant) => (Code::plain(format!("{} {{", field.name)), Code::plain("},")),
        (Language::Rust, _) => (Code::new(format!("{}: ", field.step()), &member.type_name, " {"), Code::plain("},")),
        (_, FieldRole::Base | FieldRole::VirtualBase) => {
            (Code::new(base_label(field.role), &member.element.name, " {"), Code::plain("};"))
        }
        _ => {
            let gap = if field.name.is_empty() { "" } else { " " };
            (opening(member.element), Code::plain(format!("}}{gap}{}{};", field.name, field.spelling.1)))
        }
    }
}

fn base_label(role: FieldRole) -> &'static str {
    if role == FieldRole::VirtualBase { "/* virtual base */ " } else { "/* base */ " }
}
