//! Width, colour, pipes and hostile names.

use crate::common::MEMOPS;
use crate::{Sandbox, assert_has, shop};
use memops_profile::{Profile, Shape};
use std::process::Stdio;

const VIEWS: &[&[&str]] = &[
    &["report"],
    &["report", "members"],
    &["report", "types"],
    &["report", "types", "-E"],
    &["report", "-EC", "address_t"],
    &["report", "heap", "-E"],
    &["report", "heap", "--tree", "top-down"],
    &["report", "leaks"],
    &["report", "unknown"],
    &["diff", "plain.data", "memops.data"],
];

/// The shop with every name changed, beside the shop as it is.
fn renamed(rename: impl Fn(&str) -> String) -> Sandbox {
    let mut profile: Profile = shop::profile();
    for ty in &mut profile.types {
        ty.name = rename(&ty.name);
        if let Shape::Record { fields, .. } = &mut ty.shape {
            fields.iter_mut().for_each(|field| field.spelling.0 = rename(&field.spelling.0));
        }
    }
    profile
        .frames
        .iter_mut()
        .for_each(|frame| frame.function = frame.function.as_deref().map(|name| rename(name).into()));
    profile.run.command.push(rename("argument"));
    let sandbox = Sandbox::with(&profile);
    sandbox.save("plain.data", &shop::profile());
    sandbox
}

#[test]
fn every_view_fits_the_terminal_however_long_the_names() {
    let sandbox =
        renamed(|name| format!("outer::inner::{name}<{}int>", "std::pair<some::Key, other::Value>, ".repeat(6)));
    for (width, view) in [80, 160].into_iter().flat_map(|width| VIEWS.iter().map(move |view| (width, view))) {
        let text = sandbox.text_in(&[("COLUMNS", &width.to_string())], view);
        assert!(text.lines().all(|line| line.chars().count() <= width), "{view:?} at {width}:\n{text}");
    }
}

#[test]
fn a_layout_with_transfers_and_a_long_function_pointer_fits_80_columns() {
    let mut profile = shop::profile();
    let order = profile.types.iter_mut().find(|ty| ty.name == "order").unwrap();
    let Shape::Record { fields, .. } = &mut order.shape else { panic!("order is a struct") };
    fields[0].spelling = ("void (*".into(), format!(")({}int)", "const char *, ".repeat(6)));
    profile.processes[0].accesses.iter_mut().for_each(|access| access.counts.transfers = 100);
    let text = Sandbox::with(&profile).text_in(&[("COLUMNS", "80")], &["report", "-C", "order"]);
    assert_has(&text, &["void (*id)(…);", "never read"]);
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

#[test]
fn control_characters_in_names_stay_text() {
    let sandbox = renamed(|name| format!("{name}\x1b[2J\x07\r\u{9b}\u{202e}"));
    let is_safe = |text: &str| !text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']);
    for view in VIEWS {
        assert!(is_safe(&sandbox.text(view)) && is_safe(&sandbox.text(&[view, &["--json"][..]].concat())), "{view:?}");
    }
    assert!(is_safe(&sandbox.error(&["report", "-C", "order"])));
    assert!(is_safe(&sandbox.text(&["export", "folded", "-o", "-"])));
    assert_eq!(sandbox.json(&["report", "types"])["types"][0]["name"], "order\x1b[2J\x07\r\u{9b}\u{202e}");
}

#[test]
fn hits_are_green_and_misses_red_unless_colour_is_off() {
    let sandbox = Sandbox::with(&shop::profile());
    let text = |environment| sandbox.text_in(environment, &["report", "-C", "order"]);
    assert_has(&text(&[("CLICOLOR_FORCE", "1")]), &["\x1b[31m█", "\x1b[32m▒"]);
    assert!(!text(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b'));
    assert!(!text(&[]).contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let sandbox = Sandbox::with(&shop::profile());
    let report_to = |stdout: Stdio| sandbox.command(MEMOPS).arg("report").stdout(stdout).output().unwrap();
    let closed = report_to(std::io::pipe().unwrap().1.into());
    assert!(closed.status.success() && closed.stderr.is_empty(), "{closed:?}");
    assert_eq!(report_to(std::fs::File::create("/dev/full").unwrap().into()).status.code(), Some(2));
}

#[test]
fn a_file_that_is_no_recording_is_named() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.error(&["report"]), &["no recording memops.data", "memops record"]);
    sandbox.write("notes.txt", "hello");
    assert_has(&sandbox.error(&["report", "-i", "notes.txt"]), &["notes.txt", "not a memops recording"]);
}

#[test]
fn the_man_page_and_the_completions_have_every_flag() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.text(&["man"]), &[".SH \"MEMOPS RECORD\"", "no\\-cache\\-model", "baseline"]);
    sandbox.write("memops.bash", sandbox.text(&["completions", "bash"]));
    let complete =
        "source memops.bash; COMP_WORDS=(memops report le); COMP_CWORD=2; _memops memops le report; echo $COMPREPLY";
    assert_eq!(crate::common::process::succeed(sandbox.command("bash").args(["-c", complete])).unwrap(), "leaks\n");
}
