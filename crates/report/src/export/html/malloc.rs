//! The section on the allocator: what is resident, what keeps it so, and the allocator's own events.

use super::document::{Block, Cell, Name, Row, Unit, good, note, table, titled};
use super::{Blocks, Context};
use crate::phrases;
use memops_analysis::{malloc, words};

pub fn section(context: &mut Context) -> Blocks {
    let view = malloc::view(context.profile, context.query)?;
    let mut figures = vec![("Allocator", phrases::allocator(view.allocator))];
    figures.extend(view.live_bytes.map(|bytes| ("Live at the end", words::bytes(bytes))));
    figures.extend(view.resident_bytes.map(|bytes| ("Resident at the end", words::bytes(bytes))));
    let mut blocks = vec![Block::Figures { figures }];
    blocks.extend((view.processes > 1).then(|| note(format!("Memory is that of the largest process, {}.", view.pid))));
    blocks.extend(view.advice.iter().map(good));
    let parts: Vec<_> = view.ledger.iter().flat_map(|ledger| ledger.rows()).filter(|row| row.1.is_some()).collect();
    let parts = parts.into_iter().map(|(label, bytes, meaning)| {
        Row::default()
            .with("part", Unit::Text, label)
            .with("bytes", Unit::Bytes, bytes)
            .with("share", Unit::Share, bytes.zip(view.resident_bytes).map(|(part, all)| Cell::share(part, all)))
            .with("what it is", Unit::Text, meaning)
    });
    blocks.extend(titled("What is resident", table("parts", "bytes", parts)));
    let pins = view.pinned_by.as_deref().unwrap_or_default().iter().map(|pin| {
        Row::default()
            .with("line", Unit::Code, pin.stack.origin())
            .with("type", Unit::Code, pin.type_name.map(Name::of))
            .with("free bytes", Unit::Bytes, pin.bytes)
            .with("trimmable", Unit::Bytes, pin.trimmable_bytes)
            .with("blocks", Unit::Count, pin.blocks)
            .opening([context.lines.stack(pin.stack)])
    });
    blocks.extend(titled("Blocks that keep free memory resident", table("sites", "free bytes", pins)));
    let arenas = view.arenas.as_deref().unwrap_or_default().iter().map(|arena| {
        Row::default()
            .with("arena", Unit::Code, arena.name.as_str())
            .with("threads", Unit::Count, arena.threads)
            .with("size", Unit::Bytes, arena.mapped_bytes)
            .with("live", Unit::Bytes, arena.live_bytes)
            .with("free", Unit::Bytes, arena.free_bytes)
    });
    let several = arenas.len() > 1;
    blocks.extend(titled("Arenas", table("arenas", "", arenas).filter(|_| several)));
    let causes = view.causes.iter().map(|cause| {
        Row::default()
            .with("event", Unit::Code, cause.name)
            .with("line", Unit::Code, cause.stack.origin())
            .with("events", Unit::Count, cause.events)
            .with("taken", Unit::Bytes, cause.grown_bytes)
            .with("given back", Unit::Bytes, cause.returned_bytes)
            .opening([context.lines.stack(cause.stack)])
    });
    let title =
        if view.source == "probes" { "Events, from glibc's probes" } else { "Events, inferred from system calls" };
    blocks.extend(titled(title, table("events", "", causes)));
    Ok(blocks)
}
