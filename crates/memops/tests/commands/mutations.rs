//! Whatever the reader accepts, the views and exports can show: the checksums hold here, and the contents lie.

use crate::{shop, threads};
use memops_analysis::merge::Merger;
use memops_analysis::tree::Direction;
use memops_analysis::{
    Error, Query, advice, diff, heap, leaks, locks, malloc, members, sharing, summary, types, unknown, weights,
};
use memops_profile::{Process, Profile, file};
use memops_report::export::{dhat, folded, html, perfetto, pprof};
use memops_report::{Options, Show, render};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};
use std::cell::Cell;

const CASES: u32 = 400;
/// A page costs as much as all the views together.
const CASES_FOR_A_PAGE: u32 = 8;

fn leaves<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields.values_mut().for_each(|field| leaves(field, found)),
        _ => found.push(value),
    }
}

/// `None` when a change does not fit the field's type.
fn mutated(changes: &[(Index, u64, String)]) -> Option<Profile> {
    let profile = threads::threaded(900_000);
    let mut value = json!([profile, profile.processes]);
    let mut found = Vec::new();
    leaves(&mut value, &mut found);
    for (index, number, text) in changes {
        let leaf = index.get_mut(&mut found);
        match leaf {
            Value::Number(_) => **leaf = json!(number),
            Value::String(_) => **leaf = json!(text),
            _ => {}
        }
    }
    let (tables, processes): (Profile, Vec<Process>) = serde_json::from_value(value).ok()?;
    Some(Profile { processes, ..tables })
}

fn show(view: Result<impl Show, Error>) {
    if let Ok(view) = view {
        render(view, &Options { expand: true, width: 60, ..Options::default() }).unwrap();
    }
}

fn show_everything(profile: &Profile) {
    let named = Query { type_name: Some("order".into()), tree: Some(Direction::Callers), ..Query::default() };
    for query in [&Query::default(), &named] {
        show(summary::view(profile, query));
        show(members::view(profile, query));
        show(types::view(profile, query));
        show(unknown::view(profile, query));
        show(heap::view(profile, query));
        show(leaks::view(profile, query));
        show(locks::view(profile, query));
        show(malloc::view(profile, query));
        show(sharing::view(profile, query));
        show(advice::view(profile, query));
    }
    show(Ok(diff::view(&shop::profile(), profile, &Query::default())));
    dhat::write(profile, &heap::sites(profile, &[]));
    perfetto::write(profile);
    for weighted in ["bytes", "accesses", "lock_holder"]
        .iter()
        .flat_map(|name| weights::stacks(profile, Some(name), &Query::default()))
    {
        folded::write(&weighted);
        pprof::write(&weighted, &profile.run).unwrap();
    }
}

#[test]
fn no_accepted_recording_makes_a_view_panic() {
    let number = prop_oneof![4 => 0..30u64, 1 => select(vec![u64::from(u32::MAX), 1 << 53, u64::MAX - 1, u64::MAX])];
    let text = prop::collection::vec(
        select(vec!["<", ">", "(", ")", "::", ", ", " ", "é", "std::less<", "operator", "a"]),
        0..8,
    );
    let changes = prop::collection::vec((any::<Index>(), number, text.prop_map(|parts| parts.concat())), 1..5);
    let config = Config { cases: CASES, failure_persistence: None, ..Config::default() };
    let (accepted, refused) = (Cell::new(0), Cell::new(0));
    let outcome =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift)).run(&changes, |changes| {
            let mut bytes = Vec::new();
            let Some(()) = mutated(&changes).map(|profile| file::write(&profile, &mut bytes).unwrap()) else {
                return Ok(());
            };
            let Ok(profile) = file::read(&mut bytes.as_slice()) else {
                refused.update(|count| count + 1);
                return Ok(());
            };
            accepted.update(|count| count + 1);
            show_everything(&profile);
            if accepted.get() % CASES_FOR_A_PAGE == 0 {
                html::write(&profile, &Query::default()).unwrap();
            }
            let mut merger = Merger::default();
            [profile.clone(), profile].into_iter().for_each(|profile| merger.add(profile).unwrap());
            show_everything(&merger.finish());
            Ok(())
        });
    outcome.unwrap();
    assert!(accepted.get() > CASES / 4 && refused.get() > CASES / 50, "{accepted:?} accepted, {refused:?} refused");
}
