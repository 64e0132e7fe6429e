//! One line of styled text that is safe to print.

use std::borrow::Cow;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Strong,
    Faint,
    /// Hits, and changes for the better.
    Good,
    /// Misses, and changes for the worse.
    Bad,
    Warning,
    /// Commands to type, and places in the source.
    Link,
}

impl Style {
    fn escape(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Strong => "\x1b[1m",
            Self::Faint => "\x1b[2m",
            Self::Good => "\x1b[32m",
            Self::Bad => "\x1b[31m",
            Self::Warning => "\x1b[33m",
            Self::Link => "\x1b[36m",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    spans: Vec<(Style, String)>,
}

impl Line {
    pub fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().with(style, text)
    }

    pub fn spaces(count: usize) -> Self {
        " ".repeat(count).into()
    }

    pub fn with(mut self, style: Style, text: impl AsRef<str>) -> Self {
        if !text.as_ref().is_empty() {
            self.spans.push((style, printable(text.as_ref()).into_owned()));
        }
        self
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.spans.extend(more.into().spans);
        self
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn left_in(self, width: usize) -> Self {
        let gap = width.saturating_sub(self.width());
        self.then(Self::spaces(gap))
    }

    pub fn right_in(self, width: usize) -> Self {
        Self::spaces(width.saturating_sub(self.width())).then(self)
    }

    pub(crate) fn write(&self, out: &mut String, colour: bool) {
        for (style, text) in &self.spans {
            if colour && *style != Style::Plain {
                out.extend([style.escape(), text, "\x1b[0m"]);
            } else {
                out.push_str(text);
            }
        }
        out.truncate(out.trim_end_matches(' ').len());
        out.push('\n');
    }
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Self::new(Style::Plain, text)
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self::new(Style::Plain, text)
    }
}

/// Control characters, and those that reorder or break the text around them.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with each character that a terminal would act on written as an escape, such as `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
