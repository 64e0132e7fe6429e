//! Text, JSON and exports of the views that `memops-analysis` computes.
//!
//! A view implements [`Show`] in a file under `views/`. All text goes through a [`Line`], which keeps control
//! characters in names from reaching a terminal.

pub mod export;
mod line;
mod page;
mod parts;
mod phrases;
mod table;
mod views;

pub use line::{Line, Style, printable};
pub use page::{Options, Page};

use serde::Serialize;

const JSON_SCHEMA: u32 = 1;

/// A view as text. Its JSON is what it serializes to.
pub trait Show: Serialize {
    fn text(&self, page: &mut Page);

    /// Keeps the first `top` entries of each ranking, for JSON with `--top`.
    fn cut(&mut self, top: usize);
}

pub fn render(mut view: impl Show, options: &Options) -> Result<String, serde_json::Error> {
    if options.json {
        options.top.inspect(|&top| view.cut(top));
        return json(&view);
    }
    let mut page = Page::new(options.clone());
    view.text(&mut page);
    Ok(page.finish())
}

/// One object with the schema's number, on one line.
fn json(view: &impl Serialize) -> Result<String, serde_json::Error> {
    #[derive(Serialize)]
    struct Versioned<'a, V> {
        schema: u32,
        #[serde(flatten)]
        view: &'a V,
    }
    Ok(escape_controls(&serde_json::to_string(&Versioned { schema: JSON_SCHEMA, view })?) + "\n")
}

/// JSON may leave some control characters as they are, but it is often printed to a terminal.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if line::is_unprintable(c) { escaped.push_str(&format!("\\u{:04x}", u32::from(c))) } else { escaped.push(c) }
    }
    escaped
}
