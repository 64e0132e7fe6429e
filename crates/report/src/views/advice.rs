//! `report advice`.

use crate::{Line, Page, Show, Style};
use memops_analysis::advice::{Advice, Proposal, Remedy, View};
use memops_analysis::{Error, names, words};

const TYPES: usize = 8;
const PATTERNS: usize = 4;
/// Fewer only show that the threads did not run side by side.
const FEWEST_TRANSFERS: u64 = 500;
const INDENT: usize = 4;
const TYPE_WIDTH: usize = 80;

impl Show for View<'_> {
    fn text(&self, page: &mut Page) {
        if self.advice.is_empty() {
            page.line(Line::new(Style::Good, "No advice: no change to a layout gains more than noise."));
        }
        let shown = page.top(&self.advice, TYPES);
        shown.iter().for_each(|advice| entry(page, advice, self.chosen));
        page.blank();
        page.more(shown.len(), self.advice.len(), "type");
        if !self.has_cache {
            page.warning(&Error::no_cache_model("predictions").to_string());
        } else if shown.iter().any(|advice| !advice.proposals.is_empty()) {
            page.note(
                "Misses are modelled, and predicted by replaying windows of this run. \
                 Leave a type alone if a file, a protocol or other code depends on its layout.",
            );
        }
    }

    fn cut(&mut self, top: usize) {
        self.advice.truncate(top);
    }
}

fn entry(page: &mut Page, advice: &Advice, chosen: bool) {
    let mut facts = vec![words::plural(advice.size, "byte")];
    facts.extend(advice.l1_misses_before.map(|misses| format!("{} L1 misses", words::count(misses))));
    facts.extend(advice.used_share.map(|used| format!("{:.0}% of the bytes fetched were used", 100.0 * used)));
    page.blank();
    let name = Line::new(Style::Strong, names::shorten(advice.name, TYPE_WIDTH) + ": ");
    page.wrapped(name, Style::Plain, facts.join(", "));
    let label = |text| Line::spaces(INDENT).with(Style::Faint, text);
    for together in advice.used_together.iter().take(PATTERNS) {
        let (members, share) = (together.members.join(", "), 100.0 * together.share);
        let lines = mean_lines(together.lines);
        let lead = label(if together.members.len() == 1 { "used alone:    " } else { "used together: " });
        page.wrapped(lead, Style::Plain, format!("{members} ({share:.0}% of the visits that miss, {lines})"));
    }
    if !advice.never_read.is_empty() {
        page.wrapped(label("never read:    "), Style::Plain, advice.never_read.join(", "));
    }
    advice.proposals.iter().for_each(|one| proposal(page, advice, one));
    if advice.proposals.is_empty() && (chosen || advice.obstacle.is_some()) {
        page.wrapped(label("no new layout: "), Style::Plain, advice.obstacle.unwrap_or("none gains more than noise"));
    }
}

/// `1 line`, `2.5 lines` or `3 lines`.
fn mean_lines(mean: f64) -> String {
    let rounded = (mean * 10.0).round() / 10.0;
    format!("{rounded} {}", if rounded == 1.0 { "line" } else { "lines" })
}

fn proposal(page: &mut Page, advice: &Advice, proposal: &Proposal) {
    let title = match proposal.kind {
        Remedy::Separate => "Separate what different threads write: ",
        Remedy::Reorder => "Reorder: ",
        Remedy::Split => "Split hot from cold: ",
        Remedy::StructOfArrays => "Use a struct of arrays: ",
    };
    let mut effects = Vec::new();
    match (proposal.kind, proposal.transfers_removed, advice.l1_misses_before.zip(proposal.l1_misses_after)) {
        (Remedy::Separate, Some(transfers @ FEWEST_TRANSFERS..), _) => {
            effects.push(format!("no false sharing, {} fewer transfers", words::count(transfers)));
        }
        (Remedy::Separate, ..) => effects.push("no false sharing".into()),
        (.., Some((before, after))) => {
            let fewer = 100.0 * words::share(before.saturating_sub(after), before);
            effects.push(format!("{} L1 misses, {fewer:.0}% fewer", words::count(after)));
        }
        _ => {}
    }
    effects.extend(proposal.size.filter(|&size| size != advice.size).map(|size| words::plural(size, "byte")));
    page.blank();
    page.wrapped(Line::spaces(INDENT).with(Style::Good, title), Style::Plain, effects.join("; "));
    if let Some(note) = &proposal.note {
        page.wrapped(Line::spaces(INDENT), Style::Faint, note);
    }
    page.blank();
    proposal.definition.lines().for_each(|code| page.line(Line::spaces(INDENT).then(code)));
}

#[cfg(test)]
mod tests {
    use super::mean_lines;

    #[test]
    fn only_one_line_is_singular() {
        assert_eq!([1.02, 2.54, 3.0, 11.0].map(mean_lines), ["1 line", "2.5 lines", "3 lines", "11 lines"]);
    }
}
