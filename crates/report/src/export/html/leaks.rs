//! The section on leaks.

use super::document::{Block, Name, Row, Unit, good, table, titled, warning};
use super::{Blocks, Context, flames};
use memops_analysis::leaks::{self, Group};
use memops_analysis::{Error, names, words};
use memops_profile::Reachability;

pub fn section(context: &mut Context) -> Blocks {
    let view = leaks::view(context.profile, context.query)?;
    let (Some(lost), Some(reachable)) = (&view.leaks, &view.reachable) else {
        return Ok(vec![warning(Error::no_leak_scan().to_string())]);
    };
    let kinds = [Reachability::Definite, Reachability::Indirect, Reachability::Possible];
    let mut figures: Vec<_> = kinds.map(|kind| (title(kind), words::bytes(view.lost(kind).1))).into();
    figures.extend(view.reachable_bytes.map(|bytes| (title(Reachability::Reachable), words::bytes(bytes))));
    let mut blocks = Vec::from_iter(lost.is_empty().then(|| good("No leaks.")));
    blocks.push(Block::Figures { figures });
    blocks.extend((view.unscanned_processes > 0).then(|| {
        warning(format!("{} ended with live blocks and no scan", words::plural(view.unscanned_processes, "process")))
    }));
    blocks.extend(titled("Lost", table("leaks", "", lost.iter().map(|group| group_row(context, group)))));
    blocks.extend(titled("Who allocated it", flames::of(context, &[("leaked", "bytes", Unit::Bytes)])));
    let held = table("groups", "bytes", reachable.iter().map(|group| group_row(context, group)));
    blocks.extend(titled("Still reachable, which is no leak", held));
    let suppressed = view.suppressions.iter().map(|entry| {
        Row::default().with("pattern", Unit::Code, entry.pattern.as_str()).with("bytes", Unit::Bytes, entry.bytes).with(
            "blocks",
            Unit::Count,
            entry.blocks,
        )
    });
    blocks.extend(titled("Suppressed", table("patterns", "", suppressed)));
    Ok(blocks)
}

fn title(kind: Reachability) -> &'static str {
    match kind {
        Reachability::Definite => "Definitely lost",
        Reachability::Indirect => "Indirectly lost",
        Reachability::Possible => "Possibly lost",
        Reachability::Reachable => "Still reachable",
    }
}

fn group_row<'a>(context: &mut Context<'a>, group: &Group<'a>) -> Row {
    const PLACE_WIDTH: usize = 40;
    let mut path: Vec<_> = group.held_by.iter().map(|place| names::shorten(place, PLACE_WIDTH)).collect();
    path.dedup();
    Row::default()
        .with("kind", Unit::Text, (group.kind != Reachability::Reachable).then(|| title(group.kind)))
        .with("line", Unit::Code, group.stack.origin())
        .with("type", Unit::Code, group.type_name.map(Name::of))
        .with("bytes", Unit::Bytes, group.bytes)
        .with("blocks", Unit::Count, group.blocks)
        .with("held by", Unit::Code, (!path.is_empty()).then(|| Name::plain(path.join(" → "))))
        .opening([context.lines.stack(group.stack)])
}
