//! A budget as it is typed: `peak_bytes<=10MB`, `l1_misses(flow)<=+5%`.

use crate::metrics::{METRICS, Metric};
use crate::{Error, quantity};

/// Percentages are kept in these parts of the baseline.
const PARTS: i128 = 100 * 1000;

pub struct Rule {
    pub text: String,
    pub metric: &'static Metric,
    pub type_name: Option<String>,
    pub limit: Limit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Absolute(u64),
    /// The baseline, and this much more.
    Plus(i128),
    /// The baseline, and this many thousandths of a percent more.
    PlusShare(i128),
}

impl Limit {
    pub fn over(self, baseline: u64) -> u64 {
        let baseline = i128::from(baseline);
        let limit = match self {
            Self::Absolute(limit) => limit.into(),
            Self::Plus(more) => baseline + more,
            Self::PlusShare(parts) => baseline.saturating_mul(PARTS + parts) / PARTS,
        };
        u64::try_from(limit.max(0)).unwrap_or(u64::MAX)
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let bad = |why: &str, way_out: &str| Error::other(format!("the rule `{text}` {why}"), way_out);
        let (left, right) = text.rsplit_once("<=").ok_or_else(|| {
            bad("has no `<=`", "write METRIC<=VALUE or METRIC<=+N%, in quotes so that the shell leaves `<` alone")
        })?;
        let (name, type_name) = match left.trim().strip_suffix(')').and_then(|left| left.split_once('(')) {
            Some((name, type_name)) => (name, Some(type_name.trim().to_owned())),
            None => (left, None),
        };
        let name = name.trim().to_lowercase().replace('-', "_");
        let metric = METRICS.iter().find(|metric| metric.names.contains(&name.as_str())).ok_or_else(|| {
            let known: Vec<_> = METRICS.iter().map(|metric| metric.names[0]).collect();
            bad("names no metric", &format!("there are: {}; METRIC(TYPE) narrows one", known.join(", ")))
        })?;
        let example = format!("write a number such as `{}`, or `+5%` against a baseline", metric.unit.show(1_500_000));
        let limit = limit(right.trim(), metric).ok_or_else(|| bad("has no valid limit", &example))?;
        Ok(Self { text: text.to_owned(), metric, type_name, limit })
    }
}

fn limit(text: &str, metric: &Metric) -> Option<Limit> {
    let Some(amount) = text.strip_prefix(['+', '-']) else { return metric.unit.parse(text).map(Limit::Absolute) };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Some(match amount.strip_suffix('%') {
        Some(percent) => Limit::PlusShare(sign * i128::from(quantity::count(&format!("{percent}k"))?)),
        None => Limit::Plus(sign * i128::from(metric.unit.parse(amount)?)),
    })
}
