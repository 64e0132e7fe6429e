//! Calls and instructions as stacks of named frames.

use crate::frames::Code;
use crate::lock;
use crate::process::ProcessNames;
use crate::testimony::is_call;
use memops_observed::{CallId, FileAddr, SiteId};
use memops_profile::{FrameId, StackId, StackSamples};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;

impl ProcessNames<'_> {
    /// A call's stack, with inlined frames expanded.
    pub fn stack(&self, call: Option<CallId>) -> Option<StackId> {
        self.stacks()[call?.index()]
    }

    /// By call.
    pub fn stacks(&self) -> &[Option<StackId>] {
        self.stacks.get_or_init(|| self.all_stacks())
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
    pub fn code(&self, site: SiteId) -> Option<StackId> {
        let site = self.observation.sites[site.index()];
        let (is_return, tables) = (is_call(site.operand), &self.namer.tables);
        match site.code.module {
            Some(module) => self.modules[module.index()].instruction(self.code_at(site.code, is_return), tables),
            None => {
                let frames = self.frames(site.code, is_return);
                lock(tables).stack(&frames, None)
            }
        }
    }

    /// The sampler's stacks.
    pub fn cpu(&self) -> Vec<StackSamples> {
        let mut stacks = BTreeMap::new();
        for &(call, samples) in &self.observation.sampled.stacks {
            *stacks.entry(self.stack(Some(call))).or_default() += samples;
        }
        stacks.into_iter().map(|(stack, samples)| StackSamples { stack, samples }).collect()
    }

    fn code_at(&self, at: FileAddr, is_return: bool) -> Code<'_> {
        let sampled_name = self.observation.sampled.functions.get(&at).map(String::as_str);
        Code { address: at.address, is_return, sampled_name }
    }

    /// The frames at one address, innermost first.
    fn frames(&self, at: FileAddr, is_return: bool) -> Arc<[FrameId]> {
        let (code, tables) = (self.code_at(at, is_return), &self.namer.tables);
        match at.module {
            Some(module) => self.modules[module.index()].frames(code, tables),
            None => Arc::new([lock(tables).frame(code.bare_frame())]),
        }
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
