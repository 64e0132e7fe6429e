//! Calls and instructions as stacks of named frames.

use crate::lock;
use crate::process::ProcessNames;
use crate::testimony::is_call;
use memops_observed::{CallId, FileAddr, SiteId};
use memops_profile::{Frame, FrameId, StackId};
use rayon::prelude::*;
use std::sync::Arc;

impl ProcessNames<'_> {
    /// A call's stack, with inlined frames expanded.
    pub fn stack(&self, call: Option<CallId>) -> Option<StackId> {
        self.stacks.get_or_init(|| self.all_stacks())[call?.index()]
    }

    /// As [`stack`](Self::stack), without the frames of the allocator itself.
    pub fn allocation_stack(&self, call: Option<CallId>) -> Option<StackId> {
        let mut stack = self.stack(call)?;
        let tables = lock(&self.namer.tables);
        while let (frame, Some(caller)) = tables.top(stack)
            && frame.function.as_deref().is_some_and(is_allocator)
        {
            stack = caller;
        }
        Some(stack)
    }

    /// A site's instruction, with the functions that it was inlined into.
    ///
    /// Instructions that have no line share one stack for each function, which keeps a run of many processes small.
    pub fn code(&self, site: SiteId) -> Option<StackId> {
        let site = self.observation.sites[site.index()];
        let frames = self.frames(site.code, is_call(site.operand));
        let mut tables = lock(&self.namer.tables);
        let stack = tables.stack(&frames, None)?;
        match (tables.top(stack), site.code.module) {
            ((Frame { line: None, function, .. }, None), Some(module)) => {
                let frame = self.modules[module.index()].function_frame(function.clone(), frames[0]);
                tables.stack(&[frame], None)
            }
            _ => Some(stack),
        }
    }

    /// The frames at one address, innermost first.
    pub fn frames(&self, code: FileAddr, is_return: bool) -> Arc<[FrameId]> {
        let frames = match code.module {
            Some(module) => self.modules[module.index()].frames(code.address, is_return, &self.namer.tables),
            None => Arc::new([lock(&self.namer.tables).frame(Frame { address: code.address, ..Frame::default() })]),
        };
        self.with_sampled_name(code, frames)
    }

    fn all_stacks(&self) -> Vec<Option<StackId>> {
        let calls = &self.observation.calls;
        let frames: Vec<_> =
            calls.par_iter().with_min_len(256).map(|call| self.frames(call.address, !call.interrupted)).collect();
        let mut tables = lock(&self.namer.tables);
        let mut stacks: Vec<Option<StackId>> = Vec::with_capacity(calls.len());
        for (call, frames) in calls.iter().zip(frames) {
            stacks.push(tables.stack(&frames, call.caller.and_then(|caller| stacks[caller.index()])));
        }
        stacks
    }
}

/// The entry points of allocators, and the shims that C++ and Rust put in front of them.
fn is_allocator(function: &str) -> bool {
    const NAMES: [&str; 10] = [
        "malloc",
        "calloc",
        "realloc",
        "reallocarray",
        "memalign",
        "posix_memalign",
        "aligned_alloc",
        "valloc",
        "pvalloc",
        "free",
    ];
    const PREFIXES: [&str; 18] = [
        "operator new",
        "operator delete",
        "std::allocator<",
        "std::allocator_traits<",
        "std::__new_allocator<",
        "__gnu_cxx::new_allocator<",
        "std::__1::allocator<",
        "std::__1::allocator_traits<",
        "std::__1::__libcpp_allocate",
        "std::__1::__libcpp_operator_new",
        "alloc::alloc::",
        "<alloc::alloc::Global",
        "std::alloc::",
        "<std::alloc::System",
        "std::sys::alloc::",
        "__rust_alloc",
        "__rust_realloc",
        "__rust_dealloc",
    ];
    let function = function.strip_prefix("__rustc::").unwrap_or(function);
    let plain = function.trim_start_matches("__GI_").trim_start_matches("__libc_");
    let is_construction = function.contains("::construct") || function.contains("::destroy");
    NAMES.contains(&plain)
        || PREFIXES.iter().any(|prefix| function.starts_with(prefix)) && !is_construction
        || function.contains("GlobalAlloc")
        || ["__rdl_", "__rg_", "::__rust_alloc", "::__rust_realloc"].iter().any(|shim| function.contains(shim))
}
