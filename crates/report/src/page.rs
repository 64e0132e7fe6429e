//! A text view as it is being written.

use crate::{Line, Style};
use memops_analysis::words;

#[derive(Clone, Debug)]
pub struct Options {
    pub json: bool,
    pub width: usize,
    pub colour: bool,
    pub top: Option<usize>,
    /// `-E`: nested types, whole stacks and histograms.
    pub expand: bool,
    /// What another `memops report` needs to see the same recording, such as `-i FILE`.
    pub context: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { json: false, width: 120, colour: false, top: None, expand: false, context: Vec::new() }
    }
}

pub struct Page {
    pub options: Options,
    text: String,
}

impl Page {
    pub fn new(options: Options) -> Self {
        Self { options, text: String::new() }
    }

    pub fn finish(mut self) -> String {
        self.text.truncate(self.text.trim_end_matches('\n').len());
        self.text + "\n"
    }

    pub fn width(&self) -> usize {
        self.options.width
    }

    /// The entries to show: as many as `--top` says, or else `default`.
    pub fn top<'a, T>(&self, entries: &'a [T], default: usize) -> &'a [T] {
        &entries[..self.options.top.unwrap_or(default).min(entries.len())]
    }

    pub fn line(&mut self, line: impl Into<Line>) {
        line.into().write(&mut self.text, self.options.colour);
    }

    /// An empty line, but never two, and none at the start.
    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.blank();
        self.wrapped("", Style::Strong, text);
    }

    /// A remark on the figures above it.
    pub fn note(&mut self, text: impl AsRef<str>) {
        self.wrapped("", Style::Faint, text);
    }

    /// Text that is broken between words, with its later lines starting under its first.
    pub fn wrapped(&mut self, lead: impl Into<Line>, style: Style, text: impl AsRef<str>) {
        // A command in backticks stays on one line, where it can be copied, and a figure stays with its unit.
        let mut in_command = false;
        let mut pieces: Vec<String> = Vec::new();
        for word in text.as_ref().split(' ') {
            match pieces.last_mut() {
                Some(last) if in_command || words::is_unit_of(last, word) => last.extend([" ", word]),
                _ => pieces.push(word.into()),
            }
            in_command ^= word.matches('`').count() % 2 == 1;
        }
        self.fill(lead.into(), style, pieces.iter());
    }

    /// Items with commas, broken only between them.
    pub fn listed(&mut self, lead: Line, items: &[String]) {
        let comma = |index: usize| if index + 1 < items.len() { "," } else { "" };
        self.fill(lead, Style::Plain, items.iter().enumerate().map(|(index, item)| item.clone() + comma(index)));
    }

    fn fill(&mut self, mut lead: Line, style: Style, pieces: impl Iterator<Item = impl AsRef<str>>) {
        const WIDEST_PROSE: usize = 140;
        let indent = lead.width();
        let room = self.width().min(WIDEST_PROSE).saturating_sub(indent);
        let mut filled = String::new();
        for piece in pieces {
            let piece = piece.as_ref();
            if !filled.is_empty() && Line::from(format!("{filled} {piece}")).width() > room {
                self.line(std::mem::replace(&mut lead, Line::spaces(indent)).with(style, std::mem::take(&mut filled)));
            }
            filled.extend([if filled.is_empty() { "" } else { " " }, piece]);
        }
        self.line(lead.with(style, filled));
    }

    /// A cause, and on each later line a way out.
    pub fn warning(&mut self, text: &str) {
        let mut lines = text.lines().map(str::trim);
        self.wrapped(Line::new(Style::Warning, "warning: "), Style::Plain, lines.next().unwrap_or_default());
        lines.for_each(|line| self.wrapped("  ", Style::Plain, line));
    }

    /// Says how many entries [`Page::top`] left out, if any.
    pub fn more(&mut self, shown: usize, all: usize, noun: &str) {
        if all > shown {
            self.note(format!(
                "… and {}: --top N shows more",
                words::plural((all - shown) as u64, &format!("more {noun}"))
            ));
        }
    }

    /// The `memops report` with these arguments, on the same recording.
    pub fn command(&self, arguments: &[impl AsRef<str>]) -> String {
        let context = self.options.context.iter().map(String::as_str);
        let all: Vec<_> =
            ["memops", "report"].into_iter().chain(arguments.iter().map(AsRef::as_ref)).chain(context).collect();
        words::shell(&all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_keeps_a_figure_with_its_unit_and_a_command_whole() {
        let mut page = Page::new(Options { width: 13, ..Options::default() });
        page.wrapped("", Style::Plain, "it wastes 49 kB, see `memops report` or 2 more");
        assert_eq!(page.finish(), "it wastes\n49 kB, see\n`memops report`\nor 2 more\n");
    }
}
