//! The names that users know members by: `ship_to.zip` and `order::ship_to.zip`.

use crate::{Field, FieldRole, Language, Profile, RecordKind, Shape, Type, TypeId};

const CPP_LIBRARY: &[&str] = &["std::", "__gnu_cxx::", "__cxxabiv1::"];
const RUST_LIBRARY: &[&str] = &["std::", "core::", "alloc::", "hashbrown::", "lock_api::", "parking_lot::", "("];

/// Locks and atomics, whose members are no business of their users.
const SEALED: &[&str] = &[
    "pthread_mutex_t",
    "pthread_cond_t",
    "pthread_rwlock_t",
    "pthread_barrier_t",
    "sem_t",
    "mtx_t",
    "cnd_t",
    "atomic_flag",
    "atomic_t",
    "atomic64_t",
    "spinlock",
    "raw_spinlock",
];
const SEALED_IN_LIBRARY: &[&str] = &[
    "atomic",
    "atomic_flag",
    "barrier",
    "condition_variable",
    "condition_variable_any",
    "counting_semaphore",
    "latch",
    "mutex",
    "once_flag",
    "recursive_mutex",
    "recursive_timed_mutex",
    "shared_mutex",
    "shared_timed_mutex",
    "timed_mutex",
    "Barrier",
    "Condvar",
    "Mutex",
    "Once",
    "RwLock",
];

/// Storage that adds nothing to what it holds, and so nothing to a member's path.
const TRANSPARENT: &[&str] =
    &["Cell", "ManuallyDrop", "MaybeDangling", "MaybeUninit", "UnsafeCell", "__aligned_buffer", "__aligned_membuf"];

impl Type {
    /// Empty unless this is a record.
    pub fn fields(&self) -> &[Field] {
        match &self.shape {
            Shape::Record { fields, .. } => fields,
            _ => &[],
        }
    }

    pub fn record_kind(&self) -> Option<RecordKind> {
        match self.shape {
            Shape::Record { kind, .. } => Some(kind),
            _ => None,
        }
    }

    /// The name without its namespace and its template arguments.
    pub fn bare_name(&self) -> &str {
        let name = self.name.split('<').next().unwrap_or_default();
        name.rsplit("::").next().unwrap_or_default()
    }

    pub fn is_standard_library(&self) -> bool {
        let prefixes = if self.language == Language::Rust { RUST_LIBRARY } else { CPP_LIBRARY };
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    pub fn is_lock_or_atomic(&self) -> bool {
        let bare = self.bare_name();
        SEALED.contains(&self.name.as_str())
            || self.is_standard_library() && (SEALED_IN_LIBRARY.contains(&bare) || bare.starts_with("Atomic"))
    }

    /// Whether it is a named type of the program's own, by which its members are known.
    pub fn can_own_places(&self) -> bool {
        !self.name.is_empty() && !self.is_standard_library() && !self.is_lock_or_atomic()
    }

    /// The field that a transparent wrapper such as `MaybeUninit<T>` keeps its value in, with its index.
    pub fn wrapped(&self) -> Option<(u32, &Field)> {
        let is_transparent = self.is_standard_library() && TRANSPARENT.contains(&self.bare_name());
        let value = || (0..).zip(self.fields()).filter(|(_, field)| field.role == FieldRole::Member).last();
        is_transparent.then(value).flatten()
    }

    /// The value that a Rust lock guards, which is the program's own data.
    fn guarded_field(&self) -> Option<&Field> {
        self.fields().iter().find(|field| self.language == Language::Rust && field.name == "data")
    }
}

impl Field {
    /// What the field adds to a member's path. Empty for a base class and for an anonymous struct or union.
    pub fn step(&self) -> &str {
        match (self.role, self.name.as_str()) {
            (FieldRole::Tag, "") => "<tag>",
            (FieldRole::VtablePointer, "") => "<vptr>",
            (_, name) => name,
        }
    }
}

impl Profile {
    pub fn ty(&self, id: TypeId) -> &Type {
        &self.types[id.index()]
    }

    /// The type itself, or what an array of any rank holds.
    pub fn element_of(&self, mut id: TypeId) -> TypeId {
        while let Shape::Array { element, .. } = self.ty(id).shape {
            id = element;
        }
        id
    }

    /// The type itself, or what its transparent wrappers hold.
    pub fn unwrapped(&self, mut id: TypeId) -> TypeId {
        while let Some((_, field)) = self.ty(id).wrapped() {
            id = field.ty;
        }
        id
    }

    /// Each record on a member's path, with the field taken in it. It ends early where the path leaves the type.
    pub fn fields_on<'a>(&'a self, ty: TypeId, path: &[u32]) -> impl Iterator<Item = (TypeId, &'a Field)> {
        path.iter().scan(ty, |ty, &index| {
            let record = self.element_of(*ty);
            let field = self.ty(record).fields().get(index as usize)?;
            *ty = field.ty;
            Some((record, field))
        })
    }

    /// Whether a member of this type is one thing to its user: a scalar, a lock, an atomic, or a wrapper of the
    /// standard library around one scalar, such as `Cell<u64>` or `unique_ptr<T>`.
    pub fn is_leaf(&self, id: TypeId) -> bool {
        let mut ty = self.ty(self.element_of(id));
        loop {
            if ty.fields().is_empty() || ty.is_lock_or_atomic() && ty.guarded_field().is_none() {
                return true;
            }
            if !ty.is_standard_library() {
                return false;
            }
            let mut filled = ty.fields().iter().map(|field| self.ty(field.ty)).filter(|inner| self.holds_data(inner));
            match (filled.next(), filled.next()) {
                (None, _) => return true,
                (Some(only), None) if !matches!(only.shape, Shape::Array { .. }) => ty = only,
                _ => return false,
            }
        }
    }

    /// False for a marker type, and for an empty C++ class, which has a size of one all the same.
    pub fn holds_data(&self, ty: &Type) -> bool {
        match &ty.shape {
            Shape::Record { fields, .. } if ty.size == 1 && ty.language == Language::Cpp => {
                // A member that is a record holds data only as the last: any other shares its byte, so it is empty.
                fields.iter().any(|field| self.ty(field.ty).record_kind().is_none())
                    || fields.last().is_some_and(|last| self.holds_data(self.ty(last.ty)))
            }
            Shape::Array { count: None, .. } => true,
            _ => ty.size > 0,
        }
    }

    /// The type that names a member, and the dotted path in it: the outermost type outside the standard library,
    /// and no further than a lock or an atomic.
    pub fn place_parts(&self, ty: TypeId, path: &[u32]) -> (TypeId, String) {
        let steps: Vec<_> =
            self.fields_on(ty, path).filter(|&(record, _)| self.ty(record).wrapped().is_none()).collect();
        let first = steps.iter().position(|&(record, _)| self.ty(record).can_own_places()).unwrap_or(0);
        let mut names = Vec::new();
        for (index, &(record, field)) in steps.iter().enumerate().skip(first) {
            if self.ty(record).is_lock_or_atomic() || index > first && !names.is_empty() && self.is_leaf(record) {
                break;
            }
            names.extend(Some(field.step()).filter(|step| !step.is_empty()));
        }
        (steps.get(first).map_or(self.element_of(ty), |&(record, _)| record), names.join("."))
    }

    /// `type::path`, as [`Profile::place_parts`] gives them.
    pub fn place(&self, ty: TypeId, path: &[u32]) -> String {
        let (owner, path) = self.place_parts(ty, path);
        let name = self.type_name(owner);
        if path.is_empty() { name.to_owned() } else { format!("{name}::{path}") }
    }

    /// Never empty.
    pub fn type_name(&self, id: TypeId) -> &str {
        let ty = self.ty(id);
        [&ty.name].into_iter().chain(&ty.aliases).find(|name| !name.is_empty()).map_or("(anonymous)", String::as_str)
    }
}
