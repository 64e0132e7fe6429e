//! Which types may be laid out anew, and which of their members may move.

use super::layout::{Record, bits_of};
use crate::sharing;
use memops_profile::{Field, FieldRole, Language, Profile, RecordKind, Shape, Type, TypeId};
use std::ops::Range;

const MOST_FIELDS: usize = 2000;
const MOST_BYTES: u64 = 1 << 30;
pub const LINE: u64 = 64;

const SYSTEM_PREFIXES: &[&str] = &["__", "_IO_", "Elf32_", "Elf64_", "io_uring_", "libc::", "pthread", "sockaddr"];
#[rustfmt::skip]
const SYSTEM_TYPES: &[&str] = &[
    "addrinfo", "aiocb", "cmsghdr", "cpu_set_t", "dirent", "dirent64", "epoll_event", "fd_set", "glob_t", "in6_addr",
    "inotify_event", "iovec", "itimerspec", "itimerval", "link_map", "malloc_chunk", "malloc_state", "mmsghdr",
    "msghdr", "obstack", "passwd", "pollfd", "re_pattern_buffer", "regmatch_t", "rlimit", "rtld_global", "rusage",
    "sigaction", "siginfo_t", "stat", "stat64", "statfs", "statvfs", "statx", "termios", "timespec", "timeval", "tm",
    "ucontext_t", "utsname",
];

/// Whether this is a struct or a class whose definition is the user's to change.
pub fn is_own(profile: &Profile, id: TypeId) -> bool {
    let (ty, name) = (profile.ty(id), profile.type_name(id));
    let is_system = SYSTEM_TYPES.contains(&name) || SYSTEM_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    // Closures, slices and anonymous types have no definition, and a tuple struct's order is its meaning.
    let is_word = |name: &str| name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains([' ', '{']);
    let is_nameable = is_word(ty.bare_name()) && !name.starts_with(['&', '*']) || ty.name.is_empty() && is_word(name);
    matches!(ty.record_kind(), Some(RecordKind::Struct | RecordKind::Class))
        && is_nameable
        && !(is_system || ty.is_standard_library() || ty.is_lock_or_atomic())
        && ty.fields().iter().all(|field| field.name.is_empty() || is_word(&field.name))
}

pub fn is_padding(field: &Field) -> bool {
    let name = field.name.trim_start_matches('_').to_lowercase();
    let word = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    ["pad", "padding", "reserved", "unused"].iter().any(|known| word == *known || word.ends_with(&format!("_{known}")))
}

/// The fields of a type whose layout follows from their order alone.
pub struct Members<'a> {
    pub profile: &'a Profile,
    pub id: TypeId,
    pub ty: &'a Type,
    /// This many fields stay at the start.
    pub pinned: usize,
    /// What moves as one: a field, or a run of bitfields.
    pub units: Vec<Range<usize>>,
    /// A flexible array, which stays at the end.
    pub tail: Option<usize>,
}

impl<'a> Members<'a> {
    pub fn of(profile: &'a Profile, id: TypeId) -> Option<Self> {
        let (ty, fields) = (profile.ty(id), profile.ty(id).fields());
        // A packed type is most likely a format that others read.
        let is_plain = |field: &Field| {
            let inner = profile.ty(field.ty);
            field.role != FieldRole::VirtualBase
                && field.offset.max(inner.size) <= MOST_BYTES
                && (inner.align.max(1)..=MOST_BYTES).contains(&field.align)
        };
        let is_modest = fields.len() <= MOST_FIELDS && ty.size.max(ty.align) <= MOST_BYTES && ty.size > 0;
        let is_arm = || profile.types.iter().flat_map(Type::fields).any(|f| f.role == FieldRole::Variant && f.ty == id);
        if !is_own(profile, id) || !is_modest || !fields.iter().all(is_plain) || is_arm() {
            return None;
        }
        let tail = Some(fields.len().checked_sub(1)?).filter(|&last| is_flexible(profile, fields[last].ty));
        let end = tail.unwrap_or(fields.len());
        let inherited = fields.iter().rposition(|field| field.role != FieldRole::Member).map_or(0, |last| last + 1);
        let pinned = inherited.max(header(profile, ty)).min(end);
        let mut units: Vec<Range<usize>> = Vec::new();
        for index in pinned..end {
            match units.last_mut().filter(|_| fields[index].bits.is_some() && fields[index - 1].bits.is_some()) {
                Some(run) => run.end += 1,
                None => units.push(index..index + 1),
            }
        }
        let members = Self { profile, id, ty, pinned, units, tail };
        // Anything that debug info does not show, such as an unnamed bitfield, makes the two differ.
        let present = members.present();
        let agrees = present.slots.iter().all(|slot| slot.bits == bits_of(profile, &fields[slot.field]));
        (agrees && present.size == ty.size).then_some(members)
    }

    pub fn fields(&self) -> &'a [Field] {
        self.ty.fields()
    }

    pub fn present(&self) -> Record {
        Record::whole(self, &(0..self.units.len()).collect::<Vec<_>>(), &[])
    }

    pub fn align_of(&self, unit: usize) -> u64 {
        self.fields()[self.units[unit].clone()].iter().map(|field| field.align).max().unwrap_or(1)
    }

    /// Whether the layout seems made to keep threads apart, which packing it would undo.
    pub fn separates_threads(&self) -> bool {
        let separates = |(index, field): (usize, &Field)| {
            index > 0 && field.align >= LINE || is_padding(field) && self.profile.ty(field.ty).size >= LINE / 2
        };
        sharing::has_threads(self.profile) && self.fields().iter().enumerate().any(separates)
    }
}

fn is_flexible(profile: &Profile, id: TypeId) -> bool {
    let ty = profile.ty(id);
    match &ty.shape {
        Shape::Array { count, .. } => count.is_none_or(|count| count <= 1 && ty.language != Language::Rust),
        _ => ty.fields().last().is_some_and(|last| is_flexible(profile, last.ty)),
    }
}

/// How many fields at the start code may reach through a pointer to another type: C's way to inherit.
fn header(profile: &Profile, ty: &Type) -> usize {
    if ty.language == Language::Rust {
        return 0;
    }
    let is_embedded = |first: &Field| ty.language == Language::C && profile.ty(first.ty).record_kind().is_some();
    let others = profile.types.iter().filter(|other| other.name != ty.name && !other.is_standard_library());
    let in_common = others.map(|other| {
        let is_same = |(a, b): &(&Field, &Field)| (&a.name, a.offset, a.ty) == (&b.name, b.offset, b.ty);
        ty.fields().iter().zip(other.fields()).take_while(is_same).count()
    });
    in_common.max().unwrap_or(0).max(ty.fields().first().is_some_and(is_embedded).into())
}
