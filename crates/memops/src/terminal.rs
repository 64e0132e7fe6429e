//! What reaches stdout and stderr: width, colour, the pager, and a reader that goes away.

use anyhow::{Context, Result};
use memops_analysis::summary::Summary;
use memops_profile::Profile;
use memops_report::{Line, Options, Page, Style, render};
use std::env;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use terminal_size::terminal_size_of;

const WIDTHS: std::ops::RangeInclusive<usize> = 40..=1000;

pub fn stdout_options() -> Options {
    options_for(&io::stdout())
}

fn options_for(stream: &(impl AsFd + IsTerminal)) -> Options {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let forced = is_set("CLICOLOR_FORCE") && env::var_os("CLICOLOR_FORCE").is_some_and(|value| value != "0");
    let colour = !is_set("NO_COLOR") && (forced || is_capable(stream));
    let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    let width = asked.or_else(|| terminal_size_of(stream).map(|(width, _)| usize::from(width.0)));
    let default = Options::default();
    Options { colour, width: width.unwrap_or(default.width).clamp(*WIDTHS.start(), *WIDTHS.end()), ..default }
}

/// Whether the stream is a terminal that takes escape sequences.
pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}

/// Prints text, through a pager if it is taller than the terminal.
pub fn page(text: &str, options: &Options) -> Result<()> {
    let is_tall = terminal_size_of(io::stdout()).is_some_and(|(_, height)| text.lines().count() >= height.0.into());
    if is_tall && !options.json && is_capable(&io::stdout()) {
        // It returns only where there is no pager to run.
        let _ = become_pager(text);
    }
    print(text)
}

/// The pager takes this process's place, so that Ctrl-C and the terminal are its alone.
fn become_pager(text: &str) -> io::Result<()> {
    let pager = env::var("MEMOPS_PAGER").or_else(|_| env::var("PAGER")).unwrap_or_else(|_| "less".into());
    let needs_shell = pager.contains(['|', ';', '&', '<', '>', '$', '\'', '"', '=']);
    let words = if needs_shell { vec!["sh", "-c", &pager] } else { pager.split_whitespace().collect() };
    let Some((program, arguments)) = words.split_first() else { return Ok(()) };
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    let flags = format!("{} -R", env::var("LESS").unwrap_or_else(|_| "-FX".into()));
    Err(Command::new(program).args(arguments).env("LESS", flags).stdin(file).exec())
}

/// Writes a page to stderr. With stderr gone, there is nobody to tell.
fn print_aside(write: impl FnOnce(&mut Page)) {
    let mut page = Page::new(options_for(&io::stderr()));
    write(&mut page);
    let _ = io::stderr().write_all(page.finish().as_bytes());
}

/// The summary on stderr. `input` is what `memops report` needs to read the recording, if it was kept.
pub fn print_summary(summary: Option<Summary>, input: Option<Vec<String>>) {
    let options = Options { context: input.clone().unwrap_or_default(), ..options_for(&io::stderr()) };
    if let Some(Ok(text)) = summary.map(|view| render(view, &options)) {
        let _ = write!(io::stderr(), "\n{text}");
    }
    if input.is_some() {
        let command = Page::new(options).command(&["VIEW"]);
        print_aside(|page| page.note(format!("More: `{command}`; --help lists the views.")));
    }
}

pub fn note(notes: &[String]) {
    for note in notes {
        print_aside(|page| page.wrapped(Line::new(Style::Faint, "note: "), Style::Plain, note));
    }
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        print_aside(|page| page.warning(warning));
    }
}

pub fn warn_if_incomplete(profile: &Profile) {
    if !profile.run.complete {
        warn(&["this recording is incomplete, so its figures may be too low".into()]);
        warn(&profile.run.warnings);
    }
}

/// `error: cause`, and the way out on the lines below it.
pub fn error_text(error: &anyhow::Error) -> String {
    let mut page = Page::new(options_for(&io::stderr()));
    for (index, line) in format!("{error:#}").lines().enumerate() {
        page.line(Line::new(Style::Bad, if index == 0 { "error: " } else { "" }).then(line));
    }
    page.finish()
}
