//! What to do about a shared line, in one sentence.

use super::{Between, Kind, parting};
use crate::names;
use crate::words::list;
use memops_profile::sharing::{Group, Part};
use memops_profile::{Field, Language, Profile, Shape, TypeId};

const TYPE_WIDTH: usize = 40;

pub fn fix(profile: &Profile, group: &Group, line_bytes: u32) -> String {
    let typed = group.parts.iter().filter(|part| part.member.is_some()).min_by_key(|part| part.writers.is_none());
    let language = typed.and_then(|part| part.member.as_ref()).map(|(ty, _)| profile.ty(*ty).language);
    let align = match language.unwrap_or_default() {
        Language::C => format!("_Alignas({line_bytes})"),
        Language::Cpp => format!("alignas({line_bytes})"),
        Language::Rust => format!("#[repr(align({line_bytes}))]"),
    };
    // C++ and Rust allocate by the alignment of the type.
    let is_malloced = matches!(language, None | Some(Language::C)) && group.parts.iter().any(|p| p.block.is_some());
    let allocate =
        if is_malloced { format!(", and allocate with aligned_alloc({line_bytes}, ...)") } else { "".into() };
    let own_name = |id: TypeId| {
        let ty = profile.ty(id);
        let is_own = ty.record_kind().is_some() && !ty.is_standard_library() && !ty.is_lock_or_atomic();
        is_own.then(|| names::shorten(profile.type_name(id), TYPE_WIDTH))
    };
    let first_member = if language == Some(Language::C) { " on its first member" } else { "" };
    match (group.kind, group.between) {
        (Kind::True, _) => true_fix(profile, group).into(),
        (_, Between::Members) => match members_to_move(profile, group) {
            Some(moved) if language == Some(Language::Rust) => format!("Put {moved}: wrap in a {align} struct"),
            Some(moved) => format!("Put {moved}: {align}{allocate}"),
            None => format!("Keep what each thread writes on a line of its own: {align}{allocate}"),
        },
        (_, Between::Elements) => match typed.and_then(|part| element(profile, part)).and_then(own_name) {
            Some(name) => format!("Give each {name} its own line: {align}{first_member}{allocate}"),
            None => format!("Wrap each thread's element in a struct with {align}{allocate}, or work on a local copy"),
        },
        (_, Between::Blocks) if is_malloced => {
            format!("Allocate each block with aligned_alloc({line_bytes}, ...), its size rounded up to {line_bytes}")
        }
        (_, Between::Blocks) => format!("Give the blocks a type with {align}, so that each has lines of its own"),
        (_, Between::Variables) if language == Some(Language::Rust) => format!("Wrap each in a {align} struct"),
        (_, Between::Variables) => format!("Declare each of the variables with {align}"),
    }
}

/// Whether a place is a lock or an atomic.
pub fn is_synchronised(profile: &Profile, group: &Group) -> bool {
    let is_sealed = |id: TypeId| profile.ty(profile.element_of(id)).is_lock_or_atomic();
    let is_declared_so = |field: &Field| is_sealed(field.ty) || field.spelling.0.to_lowercase().contains("atomic");
    // A recording does not have the qualifiers of a variable, but a scalar one is no pooled object either.
    group.parts.iter().any(|part| match &part.member {
        Some((_, path)) if path.is_empty() => part.block.is_none(),
        Some((ty, path)) => is_sealed(*ty) || profile.fields_on(*ty, path).any(|(_, field)| is_declared_so(field)),
        None => false,
    })
}

fn true_fix(profile: &Profile, group: &Group) -> &'static str {
    let is_lock = |id: TypeId| {
        let ty = profile.ty(profile.element_of(id));
        ty.is_lock_or_atomic() && !ty.bare_name().to_lowercase().starts_with("atomic")
    };
    let holds_lock = |(ty, path): &(TypeId, Vec<u32>)| {
        is_lock(*ty) || profile.fields_on(*ty, path).any(|(_, field)| is_lock(field.ty))
    };
    if group.parts.iter().flat_map(|part| &part.member).any(holds_lock) {
        "Take the lock less often, or split it and its data by thread; padding does not help"
    } else {
        "Give each thread its own copy and combine them later, or update in batches; padding does not help"
    }
}

/// The first member of each set of writers but the first set.
fn members_to_move(profile: &Profile, group: &Group) -> Option<String> {
    let (record, fields) = parting(profile, group)?;
    let (_, staying) = *fields.first()?;
    let mut moved: Vec<_> = fields.iter().filter(|(_, writers)| *writers != staying).collect();
    moved.sort_by_key(|(_, writers)| *writers);
    let sets: Vec<_> = moved.chunk_by(|a, b| a.1 == b.1).collect();
    let name = |index: usize| format!("`{}`", profile.ty(record).fields()[index].step());
    match sets[..] {
        [] => None,
        [[(only, _)]] => Some(format!("{} on its own line", name(*only))),
        [set] => Some(format!("{} together on another line", list(set.iter().map(|field| name(field.0))))),
        _ => Some(format!("{} at the start of a line each", list(sets.iter().map(|set| name(set[0].0))))),
    }
}

/// What the innermost array on the way to a member holds, or else the outermost type.
fn element(profile: &Profile, part: &Part) -> Option<TypeId> {
    let (ty, path) = part.member.as_ref()?;
    let types = profile.fields_on(*ty, path).map(|(_, field)| field.ty);
    let array = types.filter(|id| matches!(profile.ty(*id).shape, Shape::Array { .. })).last();
    Some(profile.element_of(array.unwrap_or(*ty)))
}
