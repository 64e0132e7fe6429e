//! Flame graphs, without the frames that are too thin to find.

use super::Context;
use super::document::{Block, Name, Unit};
use memops_analysis::tree::{self, Direction, Node};
use memops_analysis::{LineKey, Source, Stack, weights, words};
use serde::Serialize;
use std::collections::HashMap;

const MOST_NODES: usize = 10_000;

#[derive(Serialize)]
pub struct Flame {
    title: &'static str,
    unit: Unit,
    total: u64,
    /// The depth, the index of the name, and the total.
    top_down: Vec<(usize, usize, u64)>,
    callers: Vec<(usize, usize, u64)>,
    names: Vec<Name>,
}

/// A graph for each weight that is not nothing: its name for `--weight`, its title and its unit.
pub fn of(context: &Context, graphs: &[(&str, &'static str, Unit)]) -> Option<Block> {
    let graphs: Vec<_> =
        graphs.iter().filter_map(|&(weight, title, unit)| flame(context, weight, title, unit)).collect();
    (!graphs.is_empty()).then_some(Block::Flames { graphs })
}

fn flame<'a>(context: &Context<'a>, weight: &str, title: &'static str, unit: Unit) -> Option<Flame> {
    let weighted = weights::stacks(context.profile, Some(weight), context.query).ok()?;
    let stacks = || weighted.stacks.iter().map(|entry| (entry.stack, entry.values[weighted.chosen]));
    let total = Some(words::total(stacks().map(|(_, weight)| weight))).filter(|total| *total > 0)?;
    let (mut names, mut indices) = (Vec::new(), HashMap::<LineKey, usize>::new());
    let mut index_of = |source: Source<'a>| {
        *indices.entry(source.function_key()).or_insert_with(|| {
            names.push(Name::function(source));
            names.len() - 1
        })
    };
    // A library's time is worth seeing. Its part in an allocation or a wait is not.
    let frames = if weight == "cpu" { Stack::without_start_up } else { Stack::own_frames };
    let [top_down, callers] = [Direction::TopDown, Direction::Callers].map(|direction| {
        let nodes = heaviest(tree::build_by(stacks(), direction, frames, Source::function_key));
        nodes.iter().map(|node| (node.depth, index_of(node.source), node.total)).collect()
    });
    Some(Flame { title, unit, total, top_down, callers, names })
}

/// No node outweighs its parent, so what stays is still a tree.
fn heaviest(mut nodes: Vec<Node>) -> Vec<Node> {
    let mut totals: Vec<_> = nodes.iter().map(|node| node.total).collect();
    if totals.len() > MOST_NODES {
        let too_light = *totals.select_nth_unstable_by(MOST_NODES, |a, b| b.cmp(a)).1;
        nodes.retain(|node| node.total > too_light);
    }
    nodes
}
