//! The HTML export, in a browser.

use crate::common::process::succeed;
use crate::common::requirement::available;
use crate::{Sandbox, threads};

const HOSTILE_NAME: &str = "</script><img src=x onerror=alert(1)><!--<script>";
const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/page/drive.mjs");

#[test]
fn the_page_works_by_keyboard_with_no_console_error() {
    if !available(&["chromium", "node", "cc"]) {
        return;
    }
    let mut profile = threads::threaded(900_000);
    profile.types.iter_mut().find(|ty| ty.name == "geo::Circle").unwrap().name = HOSTILE_NAME.into();
    for frame in profile.frames.iter_mut().filter(|frame| frame.function.as_deref() == Some("load_orders")) {
        frame.function = Some("warehouse::inventory::load_orders".into());
    }
    let sandbox = Sandbox::with(&profile);
    sandbox.text(&["export", "html", "-o", "shop.html"]);
    sandbox.compile("cc -O2 -g -pthread", "demo.c", include_str!("../../src/commands/demo.c"));
    sandbox.text(&["record", "--", "./demo"]);
    sandbox.text(&["export", "html", "-o", "demo.html"]);
    succeed(sandbox.command("node").args([DRIVER, "shop.html", "demo.html", HOSTILE_NAME])).unwrap();
}
