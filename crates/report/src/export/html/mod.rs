//! One page that needs no network: a [`document`] as JSON, and the script in `page/` that draws it.

mod advice;
mod document;
mod flames;
mod heap;
mod layouts;
mod leaks;
mod locks;
mod malloc;
mod sharing;
mod summary;
mod tables;

use super::Export;
use document::{Lines, Report, Section};
use memops_analysis::{Error, Query, words};
use memops_profile::Profile;

macro_rules! page_files {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../../page/", $name))),*) };
}

const HEAD: &str = page_files!("page.html");
const STYLE: &str = page_files!("page.css", "pictures.css");
/// The modules share one scope here, so their names must differ. The one that starts the page comes last.
const SCRIPT: &str = page_files!(
    "dom.js",
    "words.js",
    "table.js",
    "flame.js",
    "grid.js",
    "layouts.js",
    "charts.js",
    "threads.js",
    "main.js"
);

/// What every section is made from.
struct Context<'a> {
    profile: &'a Profile,
    query: &'a Query,
    lines: Lines<'a>,
}

/// An error stands for a view that the recording does not have, and so does an empty list.
type Blocks = Result<Vec<document::Block>, Error>;
type Build = fn(&mut Context) -> Blocks;

/// A section's id is the name of its view, by which findings link to it.
const SECTIONS: &[(&str, &str, Build)] = &[
    ("types", "Types", layouts::types),
    ("members", "Members", tables::members),
    ("sharing", "Sharing", sharing::section),
    ("advice", "Advice", advice::section),
    ("heap", "Heap", heap::section),
    ("leaks", "Leaks", leaks::section),
    ("locks", "Locks", locks::section),
    ("malloc", "Allocator", malloc::section),
    ("cpu", "CPU", tables::cpu),
    ("unknown", "Unknown", tables::unknown),
];

pub fn write(profile: &Profile, query: &Query) -> Result<Export, Error> {
    let summary = memops_analysis::summary::view(profile, query)?;
    let mut context = Context { profile, query, lines: Lines::default() };
    let mut sections =
        vec![Section { id: "summary", title: "Summary", blocks: summary::blocks(&mut context, &summary) }];
    for &(id, title, build) in SECTIONS {
        let blocks = build(&mut context).ok().filter(|blocks| !blocks.is_empty());
        sections.extend(blocks.map(|blocks| Section { id, title, blocks }));
    }
    let (command, facts) = (words::shell(summary.command), crate::phrases::run_facts(&summary));
    let report = Report { command, facts, sections, lines: context.lines.into_names() };
    // With no `<` in it, no name can end the element that holds the data.
    let data = crate::escape_controls(&serde_json::to_string(&report).expect("a document has no map"));
    let data = data.replace('<', "\\u003c");
    let script: String = SCRIPT.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect();
    let page = format!(
        "{HEAD}<style>\n{STYLE}</style>\n<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"module\">\n{script}</script>\n"
    );
    Ok(page.into_bytes().into())
}
