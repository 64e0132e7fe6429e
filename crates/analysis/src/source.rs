//! Stacks, and the line in a stack that a user can act on.

use crate::{Measured, Tally, TallyKey, names};
use memops_profile::{Counts, Frame, Profile, StackId};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use std::cmp::Reverse;
use std::fmt;

const LIBRARY_FOLDERS: &[&str] = &["/usr/include/", "/usr/lib/", "/rustc/", "/rust/deps/", "library/"];
const LIBRARY_SUBFOLDERS: &[&str] = &["/include/c++/", "-linux-gnu/c++/", "/lib/rustlib/"];
const LIBRARY_MODULES: &[&str] = &["libc.so", "libc-", "libstdc++", "libc++", "libgcc_s", "ld-linux", "ld-musl"];
const LIBRARY_NAMESPACES: &[&str] =
    &["std::", "core::", "alloc::", "hashbrown::", "__gnu_cxx::", "__rust", "operator new"];
const ALLOCATOR_WORDS: &[&str] = &["malloc", "calloc", "realloc", "zalloc", "strdup", "strndup"];

/// Serializes as its frames, innermost first.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    profile: &'a Profile,
    pub id: Option<StackId>,
}

impl<'a> Stack<'a> {
    pub fn new(profile: &'a Profile, id: Option<StackId>) -> Self {
        Self { profile, id }
    }

    pub fn frames(self) -> impl Iterator<Item = Source<'a>> {
        self.profile.frames_of(self.id).map(Source)
    }

    /// The program's own frames, up to `main`. Where none is its own, all of them.
    pub fn own_frames(self) -> Vec<Source<'a>> {
        let is_start_up = |frame: &Source| frame.0.line.is_none() && frame.0.function.as_deref() == Some("_start");
        let mut own: Vec<_> = self.frames().filter(|frame| !frame.is_library() && !is_start_up(frame)).collect();
        // Rust's `main` is called by a C `main` that has no source.
        if let [.., inner, outer] = own[..]
            && outer.0.line.is_none()
            && inner.is_named("main")
        {
            own.pop();
        }
        if own.is_empty() { self.frames().collect() } else { own }
    }

    /// Every frame but the runtime's outermost, which only start the program or the thread.
    pub fn without_start_up(self) -> Vec<Source<'a>> {
        let mut frames: Vec<_> = self.frames().collect();
        let outermost = self.own_frames().pop();
        let last = frames.iter().rposition(|frame| outermost.is_some_and(|own| std::ptr::eq(own.0, frame.0)));
        frames.truncate(last.map_or(0, |last| last + 1));
        frames
    }

    /// The innermost frame outside the standard libraries, or else the library's function that was not inlined.
    pub fn source(self) -> Option<Source<'a>> {
        let address = self.frames().next()?.0.address;
        let not_inlined = || self.frames().take_while(|frame| frame.0.address == address).last();
        self.frames().find(|frame| !frame.is_library()).or_else(not_inlined)
    }

    /// As [`Stack::source`], past wrappers such as `xmalloc`: the line that wanted the memory.
    pub fn origin(self) -> Option<Source<'a>> {
        self.frames().find(|frame| !frame.is_library() && !frame.is_allocator()).or_else(|| self.source())
    }

    /// The stack from the caller of the outermost of these functions, unless that leaves nothing.
    pub fn skipping(self, functions: &[String]) -> Self {
        if functions.is_empty() {
            return self;
        }
        let callers = std::iter::successors(self.id, |id| self.profile.stacks[id.index()].caller).skip(1);
        let skipped = self.frames().zip(callers).filter(|(frame, _)| functions.iter().any(|name| frame.is_named(name)));
        Self { id: skipped.last().map(|(_, caller)| caller).or(self.id), ..self }
    }

    pub fn mentions(self, text: &str) -> bool {
        self.frames().any(|frame| frame.texts().any(|known| known.contains(text)))
    }
}

impl Serialize for Stack<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.frames())
    }
}

/// A frame as users read it: `sweep() flow.c:23`, or `libfoo.so+0x1a2b` with no symbol.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Source<'a>(pub &'a Frame);

/// What tells two source lines apart: a function, a file and a line, or failing those a module and an address.
pub type LineKey<'a> = (Option<&'a str>, Option<&'a str>, u64);

impl<'a> Source<'a> {
    pub fn key(self) -> LineKey<'a> {
        let frame = self.0;
        let position = frame.line.map(u64::from).or(frame.function.as_ref().map(|_| 0)).unwrap_or(frame.address);
        (frame.function.as_deref(), frame.file.as_deref().or(frame.module.as_deref()), position)
    }

    /// What tells two functions apart: a name and a module, or without a name the address.
    pub fn function_key(self) -> LineKey<'a> {
        let frame = self.0;
        (frame.function.as_deref(), frame.module.as_deref(), if frame.function.is_some() { 0 } else { frame.address })
    }

    /// The function's full name, or its module and address.
    pub fn function(self) -> String {
        match (&self.0.function, self.module()) {
            (Some(function), _) => function.to_string(),
            (None, Some(module)) => format!("{module}+{:#x}", self.0.address),
            (None, None) => format!("{:#x}", self.0.address),
        }
    }

    /// `sweep()`, in about `width` columns.
    pub fn short_function(self, width: usize) -> String {
        self.0.function.as_ref().map_or_else(|| self.function(), |name| names::function(name, width))
    }

    /// `flow.c:23`, or the module of a function with no line.
    pub fn location(self) -> Option<String> {
        match (&self.0.file, self.0.line) {
            (Some(file), Some(line)) => Some(format!("{}:{line}", names::file(file))),
            (Some(file), None) => Some(names::file(file).to_owned()),
            (None, _) => self.0.function.as_ref().and(self.module()).map(|module| format!("in {module}")),
        }
    }

    /// `sweep() flow.c:23`, in about `width` columns. The function gives way first.
    pub fn label(self, width: usize) -> String {
        const SHORTEST_FUNCTION: usize = 14;
        match self.location() {
            Some(location) => {
                let room = width.saturating_sub(location.chars().count() + 1).max(SHORTEST_FUNCTION);
                format!("{} {location}", self.short_function(room))
            }
            None => self.short_function(width),
        }
    }

    /// As [`Source::label`], in at most `width` columns. A file and a line alone say more than both parts mangled.
    pub fn fit(self, width: usize) -> String {
        let label = self.label(width);
        let is_mangled = label.chars().count() > width || label.contains('…') && !label.contains("<…>");
        let location = self.location().filter(|_| is_mangled && self.0.line.is_some());
        names::cut_middle(&location.unwrap_or(label), width)
    }

    pub fn module(self) -> Option<&'a str> {
        self.0.module.as_deref().map(names::file)
    }

    /// The function, the file and the module, where they are known.
    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        [&self.0.function, &self.0.file, &self.0.module].into_iter().flatten().map(|text| &**text)
    }

    pub fn is_library(self) -> bool {
        let starts = |text: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        self.module().is_some_and(|module| starts(module, LIBRARY_MODULES))
            || match (&self.0.file, &self.0.function) {
                (Some(file), _) => {
                    starts(file, LIBRARY_FOLDERS) || LIBRARY_SUBFOLDERS.iter().any(|sub| file.contains(sub))
                }
                (None, Some(function)) => starts(function.trim_start_matches('<'), LIBRARY_NAMESPACES),
                (None, None) => false,
            }
    }

    fn is_instance_of(self, other: Self) -> bool {
        let template = |source: Self| source.0.function.as_deref().map(names::bare_function);
        let (one, two) = (self.0, other.0);
        one.line.is_some() && (&one.file, one.line) == (&two.file, two.line) && template(self) == template(other)
    }

    fn is_allocator(self) -> bool {
        let name = self.0.function.as_deref().map(|name| names::bare_function(name).to_lowercase());
        name.is_some_and(|name| ALLOCATOR_WORDS.iter().any(|word| name.contains(word)))
    }

    /// Whether the function goes by this name, with or without its namespace. A `*` stands for any text.
    pub fn is_named(self, name: &str) -> bool {
        self.0.function.as_deref().is_some_and(|function| {
            let bare = names::bare_function(function);
            let tails = bare.match_indices("::").map(|(at, _)| &bare[at + 2..]);
            [function, &bare].into_iter().chain(tails).any(|known| names::matches_wildcards(name, known))
        })
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDTH_IN_PROSE: usize = 60;
        f.write_str(&self.label(WIDTH_IN_PROSE))
    }
}

/// The accesses that one source line made.
#[derive(Clone, Debug, Serialize)]
pub struct SourceTally<'a> {
    #[serde(flatten)]
    pub source: Source<'a>,
    #[serde(flatten)]
    pub tally: Tally,
}

impl<'a> SourceTally<'a> {
    /// The few lines that made most of these accesses, busiest first.
    pub fn busiest(profile: &'a Profile, measured: Measured, code: &[(StackId, Counts)]) -> Vec<Self> {
        Self::first_few(Self::by_line(profile, measured, code), |tally| Some(tally.heat()))
    }

    pub(crate) fn first_few(mut lines: Vec<Self>, key: TallyKey) -> Vec<Self> {
        const KEPT: usize = 5;
        lines.sort_by_key(|line| Reverse(key(&line.tally)));
        lines.truncate(KEPT);
        lines
    }

    /// Every line, busiest first.
    pub(crate) fn by_line(profile: &'a Profile, measured: Measured, code: &[(StackId, Counts)]) -> Vec<Self> {
        let mut lines: FxHashMap<LineKey, (Source, Counts)> = FxHashMap::default();
        for &(stack, counts) in code {
            if let Some(source) = Stack::new(profile, Some(stack)).source() {
                lines.entry(source.key()).or_insert((source, Counts::default())).1 += counts;
            }
        }
        let mut lines: Vec<_> = lines.into_values().collect();
        let rank = |&(source, counts): &(Source<'a>, Counts)| (Reverse(measured.heat(counts)), source.key());
        // The instances of a template have one line between them.
        lines.sort_by_key(|line| (line.0.0.file.as_deref(), line.0.0.line, rank(line)));
        lines.dedup_by(|(source, counts), (kept, sum)| {
            let is_instance = source.is_instance_of(*kept);
            if is_instance {
                *sum += *counts;
            }
            is_instance
        });
        lines.sort_by_key(rank);
        lines.into_iter().map(|(source, counts)| Self { source, tally: measured.tally(counts) }).collect()
    }
}
