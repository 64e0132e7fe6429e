//! Runs every program under `tests/cases` natively and under `memops record`. See docs/testing.md.

mod common;
mod harness;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use harness::case::Case;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

fn main() -> Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut trials = vec![Trial::test("harness/expressions", || harness::selftest::expressions().map_err(failed))];
    for area in sorted_entries(&root)? {
        for source in sorted_entries(&area)? {
            if source.extension().is_some_and(|extension| ["c", "cpp", "rs"].iter().any(|known| extension == *known)) {
                trials.extend(trials_of(&source, &source.strip_prefix(&root)?.to_string_lossy()));
            }
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// One trial for each build line.
fn trials_of(source: &Path, name: &str) -> Vec<Trial> {
    let case = match Case::read(source) {
        Ok(case) => case,
        Err(error) => return vec![Trial::test(name, || Err(failed(error)))],
    };
    let trial = |variant: usize| {
        let name = if case.builds.len() == 1 { name.to_owned() } else { format!("{name}#{}", variant + 1) };
        let case = case.clone();
        Trial::ignorable_test(name, move || {
            if let Some(reason) = case.skip_reason(variant).map_err(failed)? {
                return Ok(Completion::ignored_with(reason));
            }
            harness::check::check(&case, variant).map_err(failed)?;
            Ok(Completion::Completed)
        })
    };
    (0..case.builds.len()).map(trial).collect()
}

fn failed(error: anyhow::Error) -> Failed {
    format!("{error:#}").into()
}
