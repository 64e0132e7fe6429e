//! The directives at the head of a test program.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::syntax::{Expr, parse};
use crate::common::requirement::skip_reason;

/// A case with no expectation of its own must at least have been observed to its end.
const OBSERVED: [&str; 2] =
    [r#"view("summary").complete"#, r#"view("summary").mode == "light" or view("types").coverage.accesses > 0"#];

#[derive(Clone, Default)]
pub struct Case {
    pub source: PathBuf,
    /// One for each variant.
    pub builds: Vec<Build>,
    pub plugins: Vec<Build>,
    /// The flags of each recording.
    pub records: Vec<Vec<String>>,
    pub expectations: Vec<Expectation>,
    pub probed_libc: bool,
    /// The status of a native run. Pinning it keeps a broken program from passing by failing twice alike.
    pub status: i32,
    requirements: Vec<String>,
}

/// `COMPILER FLAGS -- LIBRARIES`
#[derive(Clone)]
pub struct Build {
    pub compiler: String,
    pub flags: Vec<String>,
    pub libraries: Vec<String>,
}

#[derive(Clone)]
pub struct Expectation {
    pub text: String,
    pub expr: Expr,
    /// The only mode to which it applies.
    pub mode: Option<&'static str>,
}

impl Case {
    pub fn read(source: &Path) -> Result<Self> {
        let mut case = Self { source: source.to_owned(), ..Self::default() };
        for line in fs::read_to_string(source)?.lines() {
            let Some((key, value)) = line.strip_prefix("// ").and_then(|comment| comment.split_once(':')) else {
                continue;
            };
            if key.chars().all(|letter| letter.is_ascii_lowercase() || letter == '-') {
                case.apply(key, value.trim()).with_context(|| line.to_owned())?;
            }
        }
        ensure!(!case.builds.is_empty(), "no `// build:` line");
        if case.records.is_empty() {
            case.records.push(words("--mode exact")?);
            if case.expectations.is_empty() {
                case.records.push(words("--mode light")?);
            }
        }
        if case.expectations.is_empty() {
            OBSERVED.iter().try_for_each(|text| case.expect(text, None))?;
        }
        for mode in case.expectations.iter().filter_map(|expectation| expectation.mode) {
            ensure!(case.records.iter().any(|flags| mode_of(flags) == mode), "no recording for `// expect-{mode}:`");
        }
        Ok(case)
    }

    fn apply(&mut self, key: &str, value: &str) -> Result<()> {
        match (key, value) {
            ("build", _) => self.builds.push(Build::parse(value)?),
            ("plugin", _) => self.plugins.push(Build::parse(value)?),
            ("record", _) => self.records.push(words(value)?),
            ("expect", _) => self.expect(value, None)?,
            ("expect-exact", _) => self.expect(value, Some("exact"))?,
            ("expect-light", _) => self.expect(value, Some("light"))?,
            ("requires", _) => self.requirements.extend(words(value)?),
            ("status", _) => self.status = value.parse()?,
            ("libc", "probed") => {
                self.probed_libc = true;
                self.requirements.push("env:PROBED_SYSROOT".to_owned());
            }
            _ => bail!("unknown directive"),
        }
        Ok(())
    }

    fn expect(&mut self, text: &str, mode: Option<&'static str>) -> Result<()> {
        self.expectations.push(Expectation { text: text.to_owned(), expr: parse(text)?, mode });
        Ok(())
    }

    /// Why this variant cannot run here, if it cannot.
    pub fn skip_reason(&self, variant: usize) -> Result<Option<String>> {
        let compilers = self.plugins.iter().chain([&self.builds[variant]]).map(|build| &build.compiler);
        compilers.chain(&self.requirements).find_map(|requirement| skip_reason(requirement).transpose()).transpose()
    }
}

impl Build {
    fn parse(line: &str) -> Result<Self> {
        let (command, libraries) = line.split_once(" -- ").unwrap_or((line, ""));
        let mut command = words(command)?.into_iter();
        let compiler = command.next().context("no compiler")?;
        Ok(Self { compiler, flags: command.collect(), libraries: words(libraries)? })
    }
}

/// The mode of a recording with these flags.
pub fn mode_of(flags: &[String]) -> &str {
    flags.iter().skip_while(|flag| *flag != "--mode").nth(1).map_or("exact", String::as_str)
}

fn words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).context("unbalanced quotes")
}
