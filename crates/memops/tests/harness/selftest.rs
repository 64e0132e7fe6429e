//! The expression language must be able to fail, or every case would pass.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::eval::{Vocabulary, require};
use super::syntax::parse;

const TRUE: &[&str] = &[
    "1 + 2 * 3 == 7 and (1 + 2) * 3 == 9 and 7 - 2 - 1 == 4 and 150e6 == 150_000_000",
    "1 < 2 <= 2 < 3",
    "rows[0].size == 8 and rows[-1].name.endswith('xt') and rows[1].note is None",
    "sum(row.size for row in rows if row.name != 'key') == 16",
    "{'b', 'a', 'b'} in [['c'], ['a', 'b']] and 'c' not in {'a'}",
    "all(word in 'a hole' for word in ('hole', 'a')) and not any(row.size > 16 for row in rows)",
    "sorted([row.size for row in rows] + [9]) == [8, 9, 16] and len(rows) == 2",
    "near(110, 100, 0.15) or missing",
];
const NOT_TRUE: &[&str] = &[
    "1 < 3 < 2",
    "not 1 == 1",
    "True and []",
    "rows[1].note == 0",
    "rows[1].note < 1",
    "not rows[0].missing",
    "not rows[2]",
    "all(row.size == 8 for row in rows)",
    "near(120, 100, 0.15)",
    "[1] == [1, 2]",
];
const MALFORMED: &[&str] = &["", "1 = 1", "1 1", "f(1", "'open", "[1 2]", "a."];

struct Rows;

impl Vocabulary for Rows {
    fn variable(&self, name: &str) -> Result<Value> {
        ensure!(name == "rows", "unknown name {name}");
        Ok(json!([{"name": "key", "size": 8}, {"name": "next", "size": 16, "note": null}]))
    }

    fn call(&mut self, function: &str, _: &[Value]) -> Result<Value> {
        bail!("no function {function}")
    }
}

pub fn expressions() -> Result<()> {
    for text in TRUE {
        require(&parse(text)?, &mut Rows).context(*text)?;
    }
    for text in NOT_TRUE {
        ensure!(require(&parse(text)?, &mut Rows).is_err(), "holds: {text}");
    }
    for text in MALFORMED {
        ensure!(parse(text).is_err(), "parses: {text}");
    }
    Ok(())
}
