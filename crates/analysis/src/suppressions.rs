//! LeakSanitizer's suppression files: one `leak:PATTERN` on each line.

use crate::{Stack, names};

#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    patterns: Vec<Pattern>,
}

#[derive(Clone, Debug)]
struct Pattern {
    written: String,
    /// With a `*` at each end that `^` or `$` does not anchor.
    wildcards: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not a suppression: `{text}`\n  write `leak:PATTERN`, or start a comment with #")]
pub struct ParseError {
    pub line: usize,
    pub text: String,
}

impl Suppressions {
    /// Adds the patterns of one file.
    pub fn add(&mut self, file: &str) -> Result<(), ParseError> {
        for (index, text) in file.trim_start_matches('\u{feff}').lines().enumerate() {
            for text in text.split('\r').map(str::trim).filter(|text| !text.is_empty() && !text.starts_with('#')) {
                let pattern =
                    Pattern::parse(text).ok_or_else(|| ParseError { line: index + 1, text: text.to_owned() })?;
                if self.patterns().all(|known| known != pattern.written) {
                    self.patterns.push(pattern);
                }
            }
        }
        Ok(())
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(|pattern| pattern.written.as_str())
    }

    /// The index of each pattern that matches a function, a file or a module of the stack.
    pub fn matching(&self, stack: Stack) -> Vec<usize> {
        let matches = |pattern: &Pattern| {
            stack
                .frames()
                .flat_map(|frame| frame.texts())
                .any(|text| names::matches_wildcards(&pattern.wildcards, text))
        };
        (0..self.patterns.len()).filter(|&index| matches(&self.patterns[index])).collect()
    }
}

impl Pattern {
    fn parse(line: &str) -> Option<Self> {
        let (kind, written) = line.split_once(':')?;
        let written = written.trim();
        let start = written.strip_prefix('^').map_or_else(|| format!("*{written}"), str::to_owned);
        let wildcards = start.strip_suffix('$').map_or_else(|| format!("{start}*"), str::to_owned);
        (kind.trim().eq_ignore_ascii_case("leak") && !written.is_empty())
            .then(|| Self { written: written.into(), wildcards })
    }
}
