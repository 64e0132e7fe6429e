//! The flags that narrow stacks, which several commands share.

use anyhow::{Context, Result};
use memops_analysis::Query;
use memops_analysis::suppressions::Suppressions;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct StackArgs {
    /// Only entries whose name, type or stack contains this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Charge the callers of this allocation wrapper; * stands for any text
    #[arg(long, value_name = "FUNCTION")]
    skip: Vec<String>,
    /// Hide the leaks that this LeakSanitizer suppression file matches
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
}

impl StackArgs {
    pub fn query(&self) -> Result<Query> {
        let suppressions = read_suppressions(&self.suppressions)?;
        Ok(Query { filter: self.filter.clone(), skip: self.skip.clone(), suppressions, ..Query::default() })
    }
}

pub fn read_suppressions(paths: &[PathBuf]) -> Result<Suppressions> {
    let mut suppressions = Suppressions::default();
    for path in paths {
        let context = || format!("cannot read the suppressions in {}", path.display());
        let bytes = std::fs::read(path).with_context(context)?;
        suppressions.add(&String::from_utf8_lossy(&bytes)).with_context(context)?;
    }
    Ok(suppressions)
}
