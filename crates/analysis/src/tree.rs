//! Weighted stacks as a tree: from `main` down, or from the innermost frame up through its callers.

use crate::words::total;
use crate::{LineKey, Source, Stack};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    TopDown,
    Callers,
}

/// A tree is a list of these, each before its children, and heavier siblings first.
#[derive(Clone, Debug, Serialize)]
pub struct Node<'a> {
    pub depth: usize,
    #[serde(flatten)]
    pub source: Source<'a>,
    pub total: u64,
    /// The weight of the stacks that end here.
    #[serde(rename = "self")]
    pub own: u64,
}

/// Stacks meet where they pass through the same source lines. Library frames stand only in `whole` stacks.
pub fn build<'a>(
    stacks: impl IntoIterator<Item = (Stack<'a>, u64)>,
    direction: Direction,
    whole: bool,
) -> Vec<Node<'a>> {
    let frames = |stack: Stack<'a>| if whole { stack.frames().collect() } else { stack.own_frames() };
    build_by(stacks, direction, frames, Source::key)
}

/// As [`build`], where stacks have these `frames`, and meet at those that have the same `key`.
pub fn build_by<'a>(
    stacks: impl IntoIterator<Item = (Stack<'a>, u64)>,
    direction: Direction,
    frames: impl Fn(Stack<'a>) -> Vec<Source<'a>>,
    key: fn(Source<'a>) -> LineKey<'a>,
) -> Vec<Node<'a>> {
    let path = |(stack, weight): (Stack<'a>, u64)| {
        let mut frames = frames(stack);
        if direction == Direction::TopDown {
            frames.reverse();
        }
        (frames, weight)
    };
    from_paths(stacks.into_iter().filter(|(_, weight)| *weight > 0).map(path), key)
}

/// Paths start at the root, and meet where their frames have the same `key`.
pub fn from_paths<'a>(
    paths: impl Iterator<Item = (Vec<Source<'a>>, u64)>,
    key: fn(Source<'a>) -> LineKey<'a>,
) -> Vec<Node<'a>> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut children: FxHashMap<Option<usize>, Vec<usize>> = FxHashMap::default();
    let mut known: FxHashMap<(Option<usize>, LineKey), usize> = FxHashMap::default();
    for (frames, weight) in paths.filter(|(_, weight)| *weight > 0) {
        let mut parent = None;
        for (depth, source) in frames.into_iter().enumerate() {
            let index = *known.entry((parent, key(source))).or_insert_with(|| {
                children.entry(parent).or_default().push(nodes.len());
                nodes.push(Node { depth, source, total: 0, own: 0 });
                nodes.len() - 1
            });
            nodes[index].total = total([nodes[index].total, weight]);
            parent = Some(index);
        }
        if let Some(last) = parent {
            nodes[last].own = total([nodes[last].own, weight]);
        }
    }
    let mut ordered = Vec::with_capacity(nodes.len());
    let mut pending = vec![None];
    while let Some(next) = pending.pop() {
        ordered.extend(next.map(|index: usize| nodes[index].clone()));
        let mut below = children.remove(&next).unwrap_or_default();
        below.sort_by_key(|&index| Reverse(nodes[index].total));
        pending.extend(below.into_iter().rev().map(Some));
    }
    ordered
}
