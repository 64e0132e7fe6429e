//! The functions through which an expectation reads a recording.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::eval::{Vocabulary, list, number, set};
use crate::common::process::{Outcome, succeed};
use crate::common::{MEMOPS, Sandbox};

pub const RECORDING: &str = "case.data";

pub struct Recording<'a> {
    sandbox: &'a Sandbox,
    outcome: &'a Outcome,
    views: HashMap<String, Value>,
}

impl Vocabulary for Recording<'_> {
    fn variable(&self, name: &str) -> Result<Value> {
        match name {
            "stdout" => Ok(self.outcome.stdout.as_str().into()),
            "stderr" => Ok(self.outcome.stderr.as_str().into()),
            _ => bail!("unknown name {name}"),
        }
    }

    fn call(&mut self, function: &str, arguments: &[Value]) -> Result<Value> {
        use Value::{Array, String};
        Ok(match (function, arguments) {
            ("text", _) => self.text(&strings(arguments)?)?.into(),
            ("view", _) => self.view(&strings(arguments)?)?.clone(),
            ("memops", _) => succeed(self.sandbox.command(MEMOPS).args(strings(arguments)?))?.into(),
            ("type_", [String(name)]) => self.named("types", name)?,
            ("advice", [String(name)]) => self.named("advice", name)?,
            ("member", [String(name), String(path)]) => self.member(name, path)?,
            ("calls", [entry, String(function)]) => calls(entry, function).into(),
            ("sites", [String(function)]) => self.select("heap", "sites", |site| calls(site, function))?.into(),
            ("site", [String(function)]) => self.site(function)?,
            ("at_offset", [String(function), offset]) => self.at_offset(function, number(offset)?)?,
            ("leaked", [kind, String(function)]) => {
                let leaks = self.select("leaks", "leaks", |leak| leak["kind"] == *kind && calls(leak, function))?;
                leaks.iter().map(|leak| number(&leak["bytes"])).sum::<Result<f64>>()?.into()
            }
            ("shared", [kind]) => {
                let lines = self.select("sharing", "lines", |line| line["kind"] == *kind)?;
                lines.iter().map(|line| list(&line["members"]).map(set)).collect::<Result<Value>>()?
            }
            ("lock", [String(name)]) => {
                only(self.select("locks", "locks", |lock| is_named(&lock["name"], name))?, name)?
            }
            ("events", [String(name)]) => {
                let events = self.view(&["malloc"])?["events"].as_object().context("no events")?;
                events.get(name).cloned().unwrap_or(0.into())
            }
            ("span", [Array(order), String(name), Array(hot)]) => self.span(order, name, hot)?.into(),
            ("warned", [String(text)]) => {
                let warnings = self.select("summary", "warnings", |warning| warning.to_string().contains(text))?;
                (!warnings.is_empty()).into()
            }
            _ => bail!("no function {function} for these {} arguments", arguments.len()),
        })
    }
}

impl<'a> Recording<'a> {
    pub fn new(sandbox: &'a Sandbox, outcome: &'a Outcome) -> Self {
        Self { sandbox, outcome, views: HashMap::new() }
    }

    fn text(&self, flags: &[&str]) -> Result<String> {
        succeed(self.sandbox.command(MEMOPS).args(["report", "-i", RECORDING]).args(flags))
    }

    fn view(&mut self, flags: &[&str]) -> Result<&Value> {
        let key = flags.join("\0");
        if !self.views.contains_key(&key) {
            let view = serde_json::from_str(&self.text(&[flags, &["--json"]].concat())?)?;
            self.views.insert(key.clone(), view);
        }
        Ok(&self.views[&key])
    }

    fn select(&mut self, view: &str, key: &str, wanted: impl Fn(&Value) -> bool) -> Result<Vec<Value>> {
        Ok(filter(list(&self.view(&[view])?[key])?, wanted))
    }

    /// The one entry of `report VIEW -C NAME`.
    fn named(&mut self, view: &str, name: &str) -> Result<Value> {
        only(list(&self.view(&[view, "-C", name])?[view])?.to_vec(), name)
    }

    fn member(&mut self, name: &str, path: &str) -> Result<Value> {
        let owner = self.named("types", name)?;
        let members = list(&owner["members"])?;
        let exact = filter(members, |member| member["path"] == path);
        let matches = if exact.is_empty() { filter(members, |member| is_named(&member["path"], path)) } else { exact };
        only(matches, &format!("{name}::{path}"))
    }

    /// The first site whose stack holds `function`, with the counts of all such sites added up.
    fn site(&mut self, function: &str) -> Result<Value> {
        let sites = self.select("heap", "sites", |site| calls(site, function))?;
        let mut total = sites.first().with_context(|| format!("no site under {function}"))?.clone();
        for (key, value) in total.as_object_mut().context("a site is no object")? {
            if value.is_u64() {
                *value = sites.iter().filter_map(|site| site[key].as_u64()).sum::<u64>().into();
            }
        }
        Ok(total)
    }

    fn at_offset(&mut self, function: &str, offset: f64) -> Result<Value> {
        let covers = |run: &Value| match (run["offset"].as_f64(), run["length"].as_f64()) {
            (Some(start), Some(length)) => (start..start + length).contains(&offset),
            _ => false,
        };
        only(filter(list(&self.site(function)?["histogram"])?, covers), &format!("offset {offset}"))
    }

    /// The bytes from the first to the last of the members `hot`, laid end to end in `order`.
    fn span(&mut self, order: &[Value], name: &str, hot: &[Value]) -> Result<f64> {
        let first = order.iter().position(|path| hot.contains(path)).context("no hot member in the order")?;
        let last = order.iter().rposition(|path| hot.contains(path)).unwrap_or(first);
        strings(&order[first..=last])?.iter().map(|path| number(&self.member(name, path)?["size"])).sum()
    }
}

fn strings(values: &[Value]) -> Result<Vec<&str>> {
    values.iter().map(|value| value.as_str().with_context(|| format!("{value} is no string"))).collect()
}

fn filter(items: &[Value], wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
    items.iter().filter(|item| wanted(item)).cloned().collect()
}

fn only(mut matches: Vec<Value>, what: &str) -> Result<Value> {
    ensure!(matches.len() == 1, "{} matches for {what}", matches.len());
    Ok(matches.remove(0))
}

fn ends_with_name(full: &str, name: &str) -> bool {
    full.strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with("::") || scope.ends_with('.'))
}

fn is_named(full: &Value, name: &str) -> bool {
    full.as_str().is_some_and(|full| ends_with_name(full, name))
}

fn calls(entry: &Value, function: &str) -> bool {
    let mut functions = entry["stack"].as_array().into_iter().flatten().filter_map(|frame| frame["function"].as_str());
    functions.any(|full| ends_with_name(without_parameters(full), function))
}

fn without_parameters(function: &str) -> &str {
    let open = function.trim_end_matches(" const").strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    open.map_or(function, |(name, _)| name)
}
