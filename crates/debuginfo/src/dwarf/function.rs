//! The inside of a function's entry: inlined calls, local variables and call sites.

use super::{Dwarf, Entry, EntryId, Piece, covering, sort_ranges};
use crate::demangle::demangle;
use crate::{Frame, Language};
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

/// A function, or one inlined call in it. The function itself is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ScopeId(u32);

pub(crate) struct Function {
    scopes: Vec<Scope>,
    /// For each depth of inlining, the code of the calls at that depth.
    levels: Vec<Vec<(Range<u64>, ScopeId)>>,
}

struct Scope {
    entry: EntryId,
    caller: Option<ScopeId>,
    /// How many calls deep it is.
    level: u32,
    /// The last of the scopes that were inlined into it, which follow it.
    last: ScopeId,
    name: OnceLock<Option<String>>,
}

impl Scope {
    fn new(id: ScopeId, entry: EntryId, caller: Option<ScopeId>, level: usize) -> Self {
        Self { entry, caller, level: level as u32, last: id, name: OnceLock::new() }
    }
}

pub(crate) struct Local {
    pub ty: EntryId,
    pub scope: ScopeId,
    /// The code of the innermost block around the variable.
    pub block: Rc<[Range<u64>]>,
    pub pieces: Vec<Piece>,
}

/// A variable that has been optimised away, with a part of its block.
pub(crate) struct Unplaced {
    pub scope: ScopeId,
    pub code: Range<u64>,
    pub entry: EntryId,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub locals: Vec<Local>,
    /// In the order of their scopes.
    pub unplaced: Vec<Unplaced>,
    /// The return address of each described call, with the function that it calls.
    pub calls: Vec<(u64, EntryId)>,
}

/// Visits what belongs to `function` and not to a function or type nested in it. `visit` gets the state of the
/// entry's parent, and returns that of the entry itself.
fn walk<S>(function: &Entry, root: S, mut visit: impl FnMut(&Entry, &S) -> Option<S>) {
    let mut stack = vec![(0, root)];
    let mut entries = function.descendants();
    while let Some((depth, entry)) = entries.advance() {
        while stack.pop_if(|(open, _)| *open >= depth).is_some() {}
        if let Some((_, parent)) = stack.last().filter(|(open, _)| open + 1 == depth)
            && let Some(state) = visit(entry, parent)
        {
            stack.push((depth, state));
        }
    }
}

fn is_block(entry: &Entry) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_lexical_block
            | gimli::DW_TAG_try_block
            | gimli::DW_TAG_catch_block
            | gimli::DW_TAG_GNU_formal_parameter_pack
    )
}

impl Function {
    pub fn read(entry: &Entry) -> Self {
        let mut function = Self { scopes: vec![Scope::new(ScopeId(0), entry.id, None, 0)], levels: Vec::new() };
        walk(entry, (ScopeId::default(), 0), |entry, &(caller, level)| {
            if entry.tag() != gimli::DW_TAG_inlined_subroutine {
                return is_block(entry).then_some((caller, level));
            }
            let id = ScopeId(function.scopes.len() as u32);
            function.scopes.push(Scope::new(id, entry.id, Some(caller), level + 1));
            function.levels.resize(function.levels.len().max(level + 1), Vec::new());
            function.levels[level].extend(entry.ranges().into_iter().map(|range| (range, id)));
            Some((id, level + 1))
        });
        for at in (0..function.scopes.len()).rev() {
            if let Scope { caller: Some(caller), last, .. } = function.scopes[at] {
                let known = &mut function.scopes[caller.0 as usize].last;
                *known = last.max(*known);
            }
        }
        function.levels.iter_mut().for_each(sort_ranges);
        function
    }

    /// The innermost inlined call at `address`.
    pub fn scope_at(&self, address: u64) -> ScopeId {
        self.levels.iter().rev().find_map(|level| covering(level, address)).unwrap_or_default()
    }

    /// The code of every inlined call, outer ones first.
    pub fn inlined_code(&self) -> impl Iterator<Item = &(Range<u64>, ScopeId)> {
        self.levels.iter().flatten()
    }

    /// Through how many calls `inner` was inlined into `outer`, if it was.
    pub fn distance(&self, inner: ScopeId, outer: ScopeId) -> Option<u32> {
        let scope = self.scopes.get(outer.0 as usize).filter(|scope| (outer..=scope.last).contains(&inner))?;
        self.scopes[inner.0 as usize].level.checked_sub(scope.level)
    }

    /// `scope` and the scopes that it was inlined into.
    fn chain(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |scope| self.scopes[scope.0 as usize].caller)
    }

    pub fn frames(&self, dwarf: &Dwarf, address: u64) -> Vec<Frame> {
        let mut position = dwarf.line_at(address).unwrap_or_default();
        let frame = |scope: ScopeId| {
            let scope = &self.scopes[scope.0 as usize];
            let entry = dwarf.entry(scope.entry)?;
            let function = scope.name.get_or_init(|| entry.function_name()).clone().map(Into::into);
            let (file, line) = std::mem::replace(&mut position, call_position(dwarf, &entry));
            Some(Frame { function, file: file.map(|file| file.to_owned().into()), line: (line != 0).then_some(line) })
        };
        self.chain(self.scope_at(address)).filter_map(frame).collect()
    }
}

fn call_position<'a>(dwarf: &'a Dwarf, call: &Entry) -> (Option<&'a str>, u32) {
    let file = match call.attribute(gimli::DW_AT_call_file) {
        Some(gimli::AttributeValue::FileIndex(number)) => dwarf.lines(call.id.unit).file(number as u32),
        _ => None,
    };
    (file, call.number(gimli::DW_AT_call_line).unwrap_or(0) as u32)
}

impl Entry<'_> {
    pub fn function_name(&self) -> Option<String> {
        let from_symbol = || self.linkage_name().map(demangle);
        match self.language() {
            // The scopes of a Rust method say `{impl#3}` where its symbol names the type.
            Language::Rust => from_symbol().or_else(|| self.qualified_name()),
            _ => self.qualified_name().or_else(from_symbol),
        }
    }

    /// The variables and call sites of a function. Scopes are numbered as [`Function::read`] numbers them.
    pub fn contents(&self) -> Contents {
        let mut contents = Contents::default();
        let mut scopes = 0;
        walk(self, (ScopeId::default(), Rc::<[_]>::from(self.ranges())), |entry, (scope, block)| {
            match entry.tag() {
                gimli::DW_TAG_inlined_subroutine => {
                    scopes += 1;
                    return Some((ScopeId(scopes), entry.ranges().into()));
                }
                gimli::DW_TAG_GNU_formal_parameter_pack => return Some((*scope, block.clone())),
                _ if is_block(entry) => return Some((*scope, entry.ranges().into())),
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    let pieces = entry.pieces(gimli::DW_AT_location);
                    if !pieces.is_empty() {
                        contents.locals.push(Local {
                            ty: entry.type_id()?,
                            scope: *scope,
                            block: block.clone(),
                            pieces,
                        });
                    } else if !entry.has(gimli::DW_AT_location)
                        && !entry.has(gimli::DW_AT_declaration)
                        && !entry.has(gimli::DW_AT_const_value)
                    {
                        contents.unplaced.extend(block.iter().map(|code| Unplaced {
                            scope: *scope,
                            code: code.clone(),
                            entry: entry.id,
                        }));
                    }
                }
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => {
                    let address =
                        entry.address(gimli::DW_AT_call_return_pc).or_else(|| entry.address(gimli::DW_AT_low_pc))?;
                    let origin = [gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin];
                    contents.calls.push((address, origin.into_iter().find_map(|name| entry.reference_id(name))?));
                }
                _ => {}
            }
            None
        });
        contents.calls.sort_unstable();
        contents.unplaced.sort_by_key(|variable| variable.scope);
        contents
    }
}
