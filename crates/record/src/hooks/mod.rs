//! Which functions the agent watches, by the names of their symbols.

mod locks;
pub mod rust;
mod x86;

use crate::Allocator;
use memops_wire::HookKind::{self, *};

/// Allocators export the same functions under these prefixes too.
const ALLOCATOR_PREFIXES: [&str; 6] = ["__libc_", "je_", "_rjem_", "tc_", "mi_", "rp"];
const WIDE_CHARACTER: u16 = 4;

/// What a module's symbols may be taken for.
pub struct Rules<'a> {
    /// The file's name.
    pub module: &'a str,
    pub allocators: &'a [Allocator],
}

impl Rules<'_> {
    pub fn is_loader(&self) -> bool {
        self.module.starts_with("ld-linux") || self.module.starts_with("ld-2.")
    }

    pub fn is_libc(&self) -> bool {
        self.module.starts_with("libc.so") || self.module.starts_with("libc-2.")
    }

    /// The hook for a function, and the size of its characters.
    pub fn hook(&self, symbol: &str) -> Option<(HookKind, u16)> {
        let name = symbol.split('@').next()?;
        // The dynamic linker's own small allocator never frees, and hands over to the real one.
        let allocator = if self.is_loader() { None } else { self.allocator(name) };
        (allocator.or_else(|| narrow(name)).map(|kind| (kind, 1)))
            .or_else(|| Some((wide(name)?, WIDE_CHARACTER)))
            .or_else(|| Some((Lock, locks::function(name)?.into())))
            .or_else(|| locks::escapes(name).then_some((Escape, 1)))
    }

    fn allocator(&self, name: &str) -> Option<HookKind> {
        let named = self.allocators.iter().find_map(|allocator| {
            [(&allocator.allocate, Malloc), (&allocator.free, Free)]
                .into_iter()
                .find(|(wanted, _)| is_named(name, wanted))
        });
        if let Some((_, kind)) = named {
            return Some(kind);
        }
        if name.starts_with("_Z") {
            // The standard libraries' operators only call `malloc` and `free`, around a handler that must be seen.
            // But their aligned `new` rounds the size up first.
            let is_standard = self.module.starts_with("libstdc++") || self.module.starts_with("libc++");
            return operator(name).filter(|&kind| !is_standard || (kind == Malloc && name.contains("align_val_t")));
        }
        let unprefixed = || ALLOCATOR_PREFIXES.iter().find_map(|prefix| standard(name.strip_prefix(prefix)?));
        standard(name).or_else(|| special(name)).or_else(unprefixed).or_else(|| rust(name))
    }
}

/// Whether a symbol is this function, plain or mangled from a path such as `pool::take`.
fn is_named(symbol: &str, wanted: &str) -> bool {
    let mangled = || wanted.split("::").map(|part| format!("{}{part}", part.len())).collect::<String>();
    symbol == wanted || (symbol.starts_with('_') && !symbol.contains('.') && symbol.contains(&mangled()))
}

fn standard(name: &str) -> Option<HookKind> {
    Some(match name {
        "malloc" | "valloc" | "pvalloc" | "mallocx" => Malloc,
        "calloc" => Calloc,
        "memalign" | "aligned_alloc" => Memalign,
        "posix_memalign" => PosixMemalign,
        "realloc" | "rallocx" => Realloc,
        "reallocarray" => Reallocarray,
        "xallocx" => Xallocx,
        "free" | "cfree" | "free_sized" | "free_aligned_sized" | "dallocx" | "sdallocx" => Free,
        "mallopt" => Mallopt,
        "malloc_trim" => MallocTrim,
        "malloc_usable_size" | "mallinfo" | "mallinfo2" | "malloc_stats" | "sallocx" | "nallocx" | "mallctl"
        | "mallctlbymib" => Internal,
        _ => return None,
    })
}

#[rustfmt::skip]
fn special(name: &str) -> Option<HookKind> {
    Some(match name {
        "tc_new" | "tc_newarray" | "tc_new_nothrow" | "tc_newarray_nothrow" | "tc_new_aligned" | "tc_newarray_aligned"
        | "tc_malloc_skip_new_handler" | "mi_zalloc" | "mi_malloc_small" | "mi_zalloc_small" | "mi_malloc_aligned"
        | "mi_zalloc_aligned" | "mi_malloc_aligned_at" | "mi_zalloc_aligned_at" | "mi_new" | "mi_new_aligned"
        | "mi_new_nothrow" | "mi_new_aligned_nothrow" => Malloc,
        "mi_mallocn" | "mi_calloc_aligned" | "mi_calloc_aligned_at" | "mi_new_n" => Calloc,
        "mi_heap_malloc" | "mi_heap_zalloc" | "mi_heap_malloc_small" | "mi_heap_malloc_aligned"
        | "mi_heap_zalloc_aligned" | "mi_heap_malloc_aligned_at" | "mi_heap_zalloc_aligned_at" => Memalign,
        "mi_heap_calloc" | "mi_heap_mallocn" | "mi_heap_calloc_aligned" => HeapCalloc,
        "mi_realloc_aligned" | "mi_realloc_aligned_at" | "mi_rezalloc" | "mi_rezalloc_aligned" | "mi_new_realloc" => Realloc,
        "mi_reallocn" | "mi_recalloc" | "mi_recalloc_aligned" | "mi_new_reallocn" => Reallocarray,
        "tc_delete" | "tc_deletearray" | "tc_delete_sized" | "tc_deletearray_sized" | "tc_delete_nothrow"
        | "tc_deletearray_nothrow" | "tc_delete_aligned" | "tc_deletearray_aligned" | "mi_free_size" | "mi_free_aligned"
        | "mi_free_size_aligned" | "je_sdallocx_noflags" => Free,
        "__malloc_arena_thread_freeres" | "tcache_thread_shutdown" | "mi_usable_size" | "mi_collect" => Internal,
        "__cxa_allocate_exception" => Escape,
        _ => return None,
    })
}

/// The global `operator new` and `operator delete`, in every form but placement.
fn operator(name: &str) -> Option<HookKind> {
    let (kind, rest) = match name.split_at_checked(4)? {
        ("_Znw" | "_Zna", rest) => (Malloc, rest.strip_prefix('m')?),
        ("_Zdl" | "_Zda", rest) => (Free, rest.strip_prefix("Pv")?.trim_start_matches('m')),
        _ => return None,
    };
    rest.trim_start_matches("St11align_val_t").trim_start_matches("RKSt9nothrow_t").is_empty().then_some(kind)
}

/// The method that a shim of Rust's global allocator stands for. Newer compilers mangle these symbols.
pub fn rust_shim(symbol: &str) -> Option<&str> {
    let (before, method) = symbol.rsplit_once("__rust_")?;
    (before.is_empty() || before.contains("7___rustc")).then_some(method)
}

fn rust(name: &str) -> Option<HookKind> {
    Some(match rust_shim(name)? {
        "alloc" | "alloc_zeroed" => Malloc,
        "realloc" => RustRealloc,
        "dealloc" => Free,
        _ => return None,
    })
}

fn narrow(name: &str) -> Option<HookKind> {
    Some(match name {
        "memcpy" | "memmove" | "mempcpy" | "__mempcpy" => Memcpy,
        "memset" => Memset,
        "bzero" | "explicit_bzero" | "__explicit_bzero_chk" => Bzero,
        "memcmp" | "bcmp" | "__memcmpeq" => Memcmp,
        "memchr" => Memchr,
        "memrchr" => Memrchr,
        "rawmemchr" | "__rawmemchr" => Rawmemchr,
        "memmem" => Memmem,
        "strlen" => Strlen,
        "strnlen" => Strnlen,
        "strchr" | "strchrnul" => Strchr,
        "strrchr" => Strrchr,
        "strcmp" => Strcmp,
        "strncmp" => Strncmp,
        "strcasecmp" | "strcasecmp_l" => Strcasecmp,
        "strncasecmp" | "strncasecmp_l" => Strncasecmp,
        "strcpy" | "stpcpy" | "__strcpy_chk" | "__stpcpy_chk" => Strcpy,
        "strncpy" | "stpncpy" | "__strncpy_chk" | "__stpncpy_chk" => Strncpy,
        "strcat" | "__strcat_chk" => Strcat,
        "strncat" | "__strncat_chk" => Strncat,
        "strstr" | "strcasestr" => Strstr,
        "strspn" | "strcspn" => Strspn,
        "strpbrk" => Strpbrk,
        _ => return None,
    })
}

fn wide(name: &str) -> Option<HookKind> {
    Some(match name {
        "wmemcpy" | "wmemmove" => Memcpy,
        "wmemset" => Memset,
        "wmemcmp" => Memcmp,
        "wmemchr" => Memchr,
        "wcslen" => Strlen,
        "wcsnlen" => Strnlen,
        "wcschr" => Strchr,
        "wcsrchr" => Strrchr,
        "wcscmp" => Strcmp,
        "wcsncmp" => Strncmp,
        "wcscpy" | "wcpcpy" => Strcpy,
        "wcsncpy" | "wcpncpy" => Strncpy,
        "wcscat" => Strcat,
        "wcsncat" => Strncat,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(module: &str, symbol: &str) -> Option<HookKind> {
        let allocators = [Allocator { allocate: "pool::take".into(), free: "give".into() }];
        Rules { module, allocators: &allocators }.hook(symbol).map(|(kind, _)| kind)
    }

    #[test]
    fn operators_are_hooked_unless_they_only_call_malloc() {
        assert_eq!(kind("app", "_ZnwmSt11align_val_tRKSt9nothrow_t"), Some(Malloc));
        assert_eq!(kind("app", "_ZdaPvm"), Some(Free));
        assert_eq!(kind("app", "_ZnwmPv"), None);
        assert_eq!(kind("libstdc++.so.6", "_Znwm"), None);
        assert_eq!(kind("libstdc++.so.6", "_ZnwmSt11align_val_t"), Some(Malloc));
    }

    #[test]
    fn other_allocators_go_by_their_prefixes_and_manglings() {
        assert_eq!(kind("app", "_rjem_sdallocx"), Some(Free));
        assert_eq!(kind("app", "_RNvCs1234_7___rustc14___rust_realloc"), Some(RustRealloc));
        assert_eq!(kind("app", "_ZN4pool4takeEm"), Some(Malloc));
        assert_eq!(kind("app", "xmalloc"), None);
        assert_eq!(kind("ld-linux-x86-64.so.2", "malloc"), None);
    }
}
