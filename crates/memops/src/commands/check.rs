//! `memops check`.

use super::stack_args::read_suppressions;
use super::{DEFAULT_RECORDING, open_recording};
use crate::terminal;
use anyhow::Result;
use memops_analysis::Query;
use memops_analysis::check::{self, Inputs, Rule};
use memops_analysis::metrics::METRICS;
use memops_report::{Options, render};
use std::path::PathBuf;

const BROKEN: u8 = 1;

#[derive(clap::Args)]
#[command(after_help = metrics_help())]
pub struct Args {
    /// METRIC<=VALUE, or METRIC<=+N% against the baseline: 'leaked_bytes<=0' 'peak_bytes<=+5%'
    #[arg(required = true, value_name = "RULE")]
    rules: Vec<String>,
    /// The recording
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    input: PathBuf,
    /// The recording that relative rules compare with
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Hide the leaks that this LeakSanitizer suppression file matches
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    /// Let a rule pass although part of the run went unobserved
    #[arg(long)]
    allow_incomplete: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn metrics_help() -> String {
    let names: Vec<_> = METRICS.iter().map(|metric| metric.names[0]).collect();
    format!("Metrics: {}. METRIC(TYPE) counts one type: 'l1_misses(flow)<=2M'.", names.join(", "))
}

pub fn run(args: &Args) -> Result<u8> {
    let rules = args.rules.iter().map(|rule| Rule::parse(rule)).collect::<Result<Vec<_>, _>>()?;
    let profile = open_recording(&args.input)?;
    let baseline = args.baseline.as_deref().map(open_recording).transpose()?;
    let query = Query { suppressions: read_suppressions(&args.suppressions)?, ..Query::default() };
    let inputs = Inputs {
        profile: &profile,
        baseline: baseline.as_ref(),
        query: &query,
        allow_incomplete: args.allow_incomplete,
    };
    let check = check::view(&inputs, &rules)?;
    let status = if check.passed { 0 } else { BROKEN };
    terminal::print(render(check, &Options { json: args.json, ..terminal::stdout_options() })?)?;
    if baseline.is_some_and(|baseline| !baseline.run.complete) {
        terminal::warn(&["the baseline is incomplete, so its figures may be too low".into()]);
    }
    terminal::warn_if_incomplete(&profile);
    Ok(status)
}
