//! Budgets for CI. A rule passes only on a figure that was recorded whole.

mod rule;

pub use rule::{Limit, Rule};

use crate::metrics::Unit;
use crate::{Error, Query, leaks};
use memops_profile::Profile;
use serde::Serialize;

#[derive(Serialize)]
pub struct Check<'a> {
    pub passed: bool,
    pub rules: Vec<Outcome<'a>>,
}

#[derive(Serialize)]
pub struct Outcome<'a> {
    pub rule: &'a str,
    pub unit: Unit,
    pub value: u64,
    pub limit: u64,
    pub baseline: Option<u64>,
    pub passed: bool,
}

pub struct Inputs<'a> {
    pub profile: &'a Profile,
    pub baseline: Option<&'a Profile>,
    pub query: &'a Query,
    /// Lets a rule pass on a figure that may be too low.
    pub allow_incomplete: bool,
}

pub fn view<'a>(inputs: &Inputs, rules: &'a [Rule]) -> Result<Check<'a>, Error> {
    let rules = rules
        .iter()
        .map(|rule| apply(inputs, rule).map_err(|error| error.about(&rule.text)))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Check { passed: rules.iter().all(|outcome| outcome.passed), rules })
}

fn apply<'a>(inputs: &Inputs, rule: &'a Rule) -> Result<Outcome<'a>, Error> {
    let query = Query { type_name: rule.type_name.clone(), ..inputs.query.clone() };
    let value = (rule.metric.value)(inputs.profile, &query)?;
    let baseline = match rule.limit {
        Limit::Absolute(_) => None,
        _ => Some(baseline_value(inputs, rule, &query)?),
    };
    let limit = rule.limit.over(baseline.unwrap_or(0));
    let passed = value <= limit;
    if passed && !inputs.allow_incomplete && !is_whole(inputs.profile, rule)? {
        let way_out = "`memops report` says which; --allow-incomplete checks the rest";
        return Err(Error::other("part of the run went unobserved, so the figure may be too low", way_out));
    }
    Ok(Outcome { rule: &rule.text, unit: rule.metric.unit, value, limit, baseline, passed })
}

fn baseline_value(inputs: &Inputs, rule: &Rule, query: &Query) -> Result<u64, Error> {
    let baseline =
        inputs.baseline.ok_or_else(|| Error::other("there is no baseline", "name one with --baseline FILE"))?;
    let value = (rule.metric.value)(baseline, query).map_err(|error| error.about("the baseline"))?;
    if rule.metric.modelled && baseline.run.cache != inputs.profile.run.cache {
        return Err(Error::other("the baseline modelled another cache", "record both with the same --l1 and --ll"));
    }
    Ok(value)
}

fn is_whole(profile: &Profile, rule: &Rule) -> Result<bool, Error> {
    let needs_scan = rule.metric.names.contains(&"leaked_bytes");
    Ok(profile.run.complete && !(needs_scan && leaks::view(profile, &Query::default())?.unscanned_processes > 0))
}
