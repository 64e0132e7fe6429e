//! Where the samples fell: self and total by function, and trees of callers and callees.

use crate::tree::{self, Direction, Node};
use crate::words::total;
use crate::{Error, Query, Source, Stack, require_mode};
use memops_profile::{Mode, Profile, Sampling, StackId};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Serialize)]
pub struct Cpu<'a> {
    /// The samples that have a stack. The functions' `self` add up to this, unless `--filter` hides some.
    pub samples: u64,
    pub sampling: Option<&'a Sampling>,
    pub functions: Vec<Function<'a>>,
    pub tree: Option<Vec<Node<'a>>>,
    #[serde(skip)]
    pub direction: Option<Direction>,
    #[serde(skip)]
    pub sorted_by: &'static str,
}

/// An inlined function counts as a function of its own.
#[derive(Serialize)]
pub struct Function<'a> {
    pub function: String,
    pub module: Option<&'a str>,
    #[serde(rename = "self")]
    pub own: u64,
    /// A sample counts once, however often the function is on its stack.
    pub total: u64,
    /// Its line with the most samples in or under it.
    pub busiest: Source<'a>,
}

type SortKey = fn(&Function) -> (u64, u64);

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<Cpu<'a>, Error> {
    require_mode(profile, "where the time goes", &[Mode::Sample])?;
    let keys: [(_, SortKey); 2] =
        [("self", |entry| (entry.own, entry.total)), ("total", |entry| (entry.total, entry.own))];
    let (sorted_by, key) = query.sort_key(&keys)?;
    let stacks = stacks(profile);
    let mut functions = functions(profile, &stacks);
    functions.retain(|entry| {
        entry.busiest.texts().any(|text| query.lets_through(text)) || query.lets_through(&entry.function)
    });
    functions.sort_by(|a, b| key(b).cmp(&key(a)).then_with(|| (&a.function, a.module).cmp(&(&b.function, b.module))));
    let tree = query.tree.map(|direction| {
        let paths = stacks
            .iter()
            .filter_map(|&(id, samples)| Some((path(Stack::new(profile, id), direction, query)?, samples)));
        tree::from_paths(paths, Source::function_key)
    });
    let samples = total(stacks.iter().map(|&(_, samples)| samples));
    Ok(Cpu { samples, sampling: profile.run.sampling.as_ref(), functions, tree, direction: query.tree, sorted_by })
}

/// Heaviest first.
fn stacks(profile: &Profile) -> Vec<(Option<StackId>, u64)> {
    let mut stacks: FxHashMap<_, u64> = FxHashMap::default();
    for entry in profile.processes.iter().flat_map(|process| &process.cpu) {
        let samples = stacks.entry(entry.stack).or_default();
        *samples = samples.saturating_add(entry.samples);
    }
    let mut stacks: Vec<_> = stacks.into_iter().collect();
    stacks.sort_unstable_by_key(|&(stack, samples)| (Reverse(samples), stack));
    stacks
}

#[derive(Default)]
struct Sums<'a> {
    own: u64,
    total: u64,
    last_stack: Option<usize>,
    lines: FxHashMap<crate::LineKey<'a>, (u64, Source<'a>)>,
}

fn functions<'a>(profile: &'a Profile, stacks: &[(Option<StackId>, u64)]) -> Vec<Function<'a>> {
    let mut functions: FxHashMap<_, Sums> = FxHashMap::default();
    for (index, &(stack, samples)) in stacks.iter().enumerate() {
        for (depth, source) in Stack::new(profile, stack).frames().enumerate() {
            let sums = functions.entry(source.function_key()).or_default();
            if sums.last_stack.replace(index) != Some(index) {
                sums.own = sums.own.saturating_add(if depth == 0 { samples } else { 0 });
                sums.total = sums.total.saturating_add(samples);
                let (on_line, _) = sums.lines.entry(source.key()).or_insert((0, source));
                *on_line = on_line.saturating_add(samples);
            }
        }
    }
    let function = |sums: Sums<'a>| {
        let (_, busiest) = sums.lines.into_values().max_by_key(|&(samples, source)| (samples, source.key()))?;
        Some(Function {
            function: busiest.function(),
            module: busiest.0.module.as_deref(),
            own: sums.own,
            total: sums.total,
            busiest,
        })
    };
    functions.into_values().filter_map(function).collect()
}

/// A stack from the tree's root. With `--filter` the root is a matching function, so the tree shows its callers or
/// its callees.
fn path<'a>(stack: Stack<'a>, direction: Direction, query: &Query) -> Option<Vec<Source<'a>>> {
    let mut frames =
        if query.expand || query.filter.is_some() { stack.frames().collect() } else { stack.without_start_up() };
    if direction == Direction::TopDown {
        frames.reverse();
    }
    let root = frames.iter().position(|frame| query.lets_through(&frame.function()))?;
    Some(frames.split_off(root))
}

#[cfg(test)]
mod tests {
    use super::*;
    use memops_profile::{Frame, FrameId, Process, StackNode, StackSamples};

    /// Each stack is outermost first.
    fn sampled(stacks: &[(&str, u64)]) -> Profile {
        let (mut profile, mut process) = (Profile::default(), Process::default());
        profile.run.mode = Mode::Sample;
        for &(names, samples) in stacks {
            let stack = names.split(' ').fold(None, |caller, name| {
                let line = Some(profile.frames.len() as u32);
                profile.frames.push(Frame { function: Some(name.into()), line, ..Frame::default() });
                profile.stacks.push(StackNode { frame: FrameId(profile.frames.len() as u32 - 1), caller });
                Some(StackId(profile.stacks.len() as u32 - 1))
            });
            process.cpu.push(StackSamples { stack, samples });
        }
        Profile { processes: vec![process], ..profile }
    }

    #[test]
    fn recursion_counts_once() {
        let profile = sampled(&[("main walk walk walk", 5), ("main walk visit", 3), ("main", 1)]);
        let functions = view(&profile, &Query::default()).unwrap().functions;
        let rows: Vec<_> = functions.iter().map(|entry| (entry.function.as_str(), entry.own, entry.total)).collect();
        assert_eq!(rows, [("walk", 5, 8), ("visit", 3, 3), ("main", 1, 9)]);
    }

    #[test]
    fn a_tree_starts_at_the_programs_own_code() {
        let profile = sampled(&[("std::start main std::sort less", 5), ("std::start std::exit", 1)]);
        let nodes = view(&profile, &Query { tree: Some(Direction::TopDown), ..Query::default() }).unwrap().tree;
        let names: Vec<_> = nodes.unwrap().iter().map(|node| node.source.function()).collect();
        assert_eq!(names, ["main", "std::sort", "less", "std::start", "std::exit"]);
    }

    #[test]
    fn a_filter_roots_the_trees_at_a_function() {
        let profile = sampled(&[("main load hash mix", 5), ("main save hash", 3), ("main idle", 9)]);
        let tree = |direction| {
            let query = Query { filter: Some("hash".into()), tree: Some(direction), ..Query::default() };
            let nodes = view(&profile, &query).unwrap().tree.unwrap();
            nodes
                .iter()
                .map(|node| format!("{}{}={}", " ".repeat(node.depth), node.source.function(), node.total))
                .collect::<Vec<_>>()
        };
        assert_eq!(tree(Direction::TopDown), ["hash=8", " mix=5"]);
        assert_eq!(tree(Direction::Callers), ["hash=8", " load=5", "  main=5", " save=3", "  main=3"]);
    }
}
