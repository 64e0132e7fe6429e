//! The sections that are rankings: members, CPU time, and the accesses that have no name.

use super::document::{Block, Cell, Name, Row, Unit, note, table, titled, warning};
use super::{Blocks, Context, flames};
use crate::phrases;
use memops_analysis::coverage::Coverage;
use memops_analysis::{Measured, SourceTally, Tally, cpu, members, unknown, words};

/// The column that `tally_cells` has for [`Tally::heat`].
fn heat_title(measured: Measured) -> &'static str {
    if measured.samples { "samples" } else { "accesses" }
}

pub fn tally_cells(row: Row, tally: &Tally) -> Row {
    row.with("samples", Unit::Count, tally.samples)
        .with("accesses", Unit::Count, tally.accesses())
        .with("writes", Unit::Count, tally.writes)
        .with("L1 misses", Unit::Count, tally.l1_misses)
        .with("miss rate", Unit::Share, tally.l1_misses.map(|misses| Cell::share(misses, tally.heat())))
        .with("LL misses", Unit::Count, tally.ll_misses)
        .with("transfers", Unit::Count, tally.transfers.filter(|transfers| *transfers > 0))
}

pub fn source_lines(sources: &[SourceTally]) -> Option<Block> {
    let row = |line: &SourceTally| tally_cells(Row::default().with("line", Unit::Code, line.source), &line.tally);
    table("lines", "", sources.iter().map(row))
}

pub fn coverage(coverage: &Coverage, measured: Measured) -> impl Iterator<Item = Block> + use<> {
    let named = words::percent(coverage.named(), coverage.accesses);
    let all = phrases::accesses(measured, coverage.accesses);
    let text = format!(
        "{named} of all {all} have a name. {} The dynamic linker's own data is not listed.",
        phrases::meaning_of_counts(measured)
    );
    [note(text)].into_iter().chain(coverage.lacks_debug_info().then(|| warning(phrases::NO_DEBUG_INFO)))
}

pub fn members(context: &mut Context) -> Blocks {
    let view = members::view(context.profile, context.query)?;
    let own = view.members.partition_point(|member| !member.dynamic_linker);
    let rows = view.members[..own].iter().map(|member| {
        tally_cells(Row::default().with("member", Unit::Code, Name::of(&member.place)), &member.tally)
            .with("busiest line", Unit::Code, member.sources.first().map(|line| line.source))
            .opening(source_lines(&member.sources))
    });
    let ranking = table("members", heat_title(view.measured), rows);
    let key = phrases::meaning_of_parentheses(&view.members[..own]).map(note);
    Ok(ranking.into_iter().chain(key).chain(coverage(&view.coverage, view.measured)).collect())
}

pub fn unknown(context: &mut Context) -> Blocks {
    let view = unknown::view(context.profile, context.query)?;
    let rows = view.unknown.iter().map(|entry| {
        let first = entry.sources.first().map(|line| line.source);
        let function = first.filter(|_| entry.function.is_some()).map(Name::function);
        let row = Row::default()
            .with("function", Unit::Code, function.unwrap_or_else(|| Name::plain(phrases::NO_SYMBOL)))
            .with("module", Unit::Code, entry.module.map(memops_analysis::names::file))
            .with("reason", Unit::Text, phrases::reason(entry.reason));
        tally_cells(row, &entry.tally).opening(source_lines(&entry.sources))
    });
    let Some(ranking) = table("functions", heat_title(view.measured), rows) else { return Ok(Vec::new()) };
    let share = words::percent(view.coverage.unknown, view.coverage.accesses);
    let reasons = view.coverage.reasons.iter().map(|entry| {
        Row::default()
            .with("reason", Unit::Text, phrases::reason(entry.reason))
            .with("share", Unit::Share, Cell::share(entry.accesses, view.coverage.accesses))
            .with("what it means", Unit::Text, phrases::meaning_of_reason(entry.reason))
    });
    let all = phrases::accesses(view.measured, view.coverage.accesses);
    let mut blocks = vec![note(format!("Of {all}, {share} have no certain type, and memops does not guess."))];
    blocks.extend(table("reasons", "share", reasons).into_iter().chain(titled("By function", Some(ranking))));
    Ok(blocks)
}

pub fn cpu(context: &mut Context) -> Blocks {
    let view = cpu::view(context.profile, context.query)?;
    let rows = view.functions.iter().map(|entry| function_row(entry, view.samples));
    let graph = flames::of(context, &[("cpu", "samples", Unit::Count)]);
    Ok(graph.into_iter().chain(titled("Functions", table("functions", "self", rows))).collect())
}

pub fn function_row(entry: &cpu::Function, samples: u64) -> Row {
    Row::default()
        .with("function", Unit::Code, Name::function(entry.busiest))
        .with("self", Unit::Count, entry.own)
        .with("self %", Unit::Share, Cell::share(entry.own, samples))
        .with("total", Unit::Count, entry.total)
        .with("total %", Unit::Share, Cell::share(entry.total, samples))
        .with("busiest line", Unit::Code, entry.busiest.location().as_deref())
}
