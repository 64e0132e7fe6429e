//! The commands that read recordings, on recordings whose every figure is known.

#[path = "../common/mod.rs"]
mod common;

mod comparing;
mod exports;
mod heap;
mod mutations;
mod page;
mod shop;
mod terminal;
mod threads;
mod types;

use common::Sandbox;
use memops_profile::{Output, Profile};
use serde_json::Value;

impl Sandbox {
    /// A sandbox in which `profile` is the default recording.
    fn with(profile: &Profile) -> Self {
        let sandbox = Self::new();
        sandbox.save("memops.data", profile);
        sandbox
    }

    fn save(&self, name: &str, profile: &Profile) {
        Output::create(&self.path(name)).unwrap().commit(profile).unwrap();
    }

    /// What a command that must succeed prints.
    fn text(&self, arguments: &[&str]) -> String {
        self.text_in(&[], arguments)
    }

    fn text_in(&self, environment: &[(&str, &str)], arguments: &[&str]) -> String {
        let mut command = self.command(common::MEMOPS);
        command.env_remove("COLUMNS").env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        common::process::succeed(command.envs(environment.iter().copied()).args(arguments)).unwrap()
    }

    /// The message of a command that must fail.
    fn error(&self, arguments: &[&str]) -> String {
        let outcome = self.memops(arguments);
        assert_eq!(outcome.status, 2, "{outcome:?}");
        outcome.stderr
    }
}

/// The one entry of a JSON list that has this value for `key`.
fn entry<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found: Vec<_> = list.as_array().unwrap().iter().filter(|entry| entry[key] == value).collect();
    assert_eq!(found.len(), 1, "{key} = {value} in {list}");
    found[0]
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(squeezed.contains(part), "no `{part}` in:\n{text}");
    }
}
