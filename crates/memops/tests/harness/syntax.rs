//! Parses expectations, which are written in a subset of Python's expression syntax.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value),
    Name(String),
    List(Vec<Expr>),
    /// A method call has its receiver as the first argument, and `{a, b}` is `set([a, b])`.
    Call(String, Vec<Expr>),
    /// Both `a[b]` and `a.b`.
    Index(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Comprehension {
        item: Box<Expr>,
        variable: String,
        source: Box<Expr>,
        filter: Box<Expr>,
    },
}

/// Each operator comes before those that are a prefix of it.
const COMPARISONS: [&str; 10] = ["==", "!=", "<=", ">=", "<", ">", "not in", "in", "is not", "is"];

pub fn parse(text: &str) -> Result<Expr> {
    let mut parser = Parser { rest: text.trim() };
    let expr = parser.disjunction()?;
    ensure!(parser.rest.is_empty(), "unexpected `{}`", parser.rest);
    Ok(expr)
}

/// `rest` never starts with white space.
struct Parser<'a> {
    rest: &'a str,
}

fn in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn binary(operator: &'static str, left: Expr, right: Expr) -> Expr {
    Expr::Binary(operator, Box::new(left), Box::new(right))
}

impl<'a> Parser<'a> {
    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|letter| !wanted(letter)).unwrap_or(self.rest.len()))
    }

    fn eat(&mut self, token: &str) -> bool {
        let splits_name = |rest: &str| token.ends_with(in_name) && rest.starts_with(in_name);
        let found = self.rest.strip_prefix(token).is_some_and(|rest| !splits_name(rest));
        if found {
            self.advance(token.len());
        }
        found
    }

    fn eat_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}` before `{}`", self.rest);
        Ok(())
    }

    fn name(&mut self) -> Result<String> {
        let name = self.take_while(in_name);
        ensure!(!name.is_empty(), "expected a name or a value before `{}`", self.rest);
        Ok(name.to_owned())
    }

    fn left_to_right(&mut self, operators: &[&'static str], operand: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let mut left = operand(self)?;
        while let Some(operator) = self.eat_any(operators) {
            left = binary(operator, left, operand(self)?);
        }
        Ok(left)
    }

    fn disjunction(&mut self) -> Result<Expr> {
        self.left_to_right(&["or"], |parser| parser.left_to_right(&["and"], Self::negation))
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.eat("not") { Ok(Expr::Not(Box::new(self.negation()?))) } else { self.comparison() }
    }

    /// `a < b < c` is `a < b and b < c`.
    fn comparison(&mut self) -> Result<Expr> {
        let mut left = self.sum()?;
        let mut links = Vec::new();
        while let Some(operator) = self.eat_any(&COMPARISONS) {
            let right = self.sum()?;
            links.push(binary(operator, left, right.clone()));
            left = right;
        }
        Ok(links.into_iter().reduce(|chain, link| binary("and", chain, link)).unwrap_or(left))
    }

    fn sum(&mut self) -> Result<Expr> {
        self.left_to_right(&["+", "-"], |parser| parser.left_to_right(&["*", "/", "%"], Self::postfix))
    }

    fn postfix(&mut self) -> Result<Expr> {
        if self.eat("-") {
            return Ok(binary("-", Expr::Literal(0.into()), self.postfix()?));
        }
        let mut expr = self.atom()?;
        loop {
            if self.eat("[") {
                expr = Expr::Index(Box::new(expr), Box::new(self.disjunction()?));
                self.expect("]")?;
            } else if self.eat(".") {
                let name = self.name()?;
                expr = if self.eat("(") {
                    Expr::Call(name, [vec![expr], self.items(")")?].concat())
                } else {
                    Expr::Index(Box::new(expr), Box::new(Expr::Literal(name.into())))
                };
            } else {
                return Ok(expr);
            }
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        if let Some(quote) = self.rest.chars().next().filter(|letter| matches!(letter, '"' | '\'')) {
            let length = self.rest[1..].find(quote).context("a string is not closed")?;
            return Ok(Expr::Literal(self.advance(length + 2)[1..=length].into()));
        }
        if self.rest.starts_with(|letter: char| letter.is_ascii_digit()) {
            let digits = self.take_while(|letter| in_name(letter) || letter == '.');
            return Ok(Expr::Literal(digits.replace('_', "").parse::<f64>().context("a bad number")?.into()));
        }
        match self.eat_any(&["(", "[", "{", "True", "False", "None"]) {
            Some("(") => {
                let mut items = self.items(")")?;
                Ok(if items.len() == 1 { items.remove(0) } else { Expr::List(items) })
            }
            Some("[") => self.list("]"),
            Some("{") => Ok(Expr::Call("set".to_owned(), vec![self.list("}")?])),
            Some("None") => Ok(Expr::Literal(Value::Null)),
            Some(word) => Ok(Expr::Literal((word == "True").into())),
            None => {
                let name = self.name()?;
                Ok(if self.eat("(") { Expr::Call(name, self.items(")")?) } else { Expr::Name(name) })
            }
        }
    }

    fn list(&mut self, close: &str) -> Result<Expr> {
        let mut items = self.items(close)?;
        Ok(if matches!(items[..], [Expr::Comprehension { .. }]) { items.remove(0) } else { Expr::List(items) })
    }

    fn items(&mut self, close: &str) -> Result<Vec<Expr>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                bail!("expected `,` or `{close}` before `{}`", self.rest);
            }
            let item = self.disjunction()?;
            items.push(if self.eat("for") { self.comprehension(item)? } else { item });
        }
        Ok(items)
    }

    fn comprehension(&mut self, item: Expr) -> Result<Expr> {
        let variable = self.name()?;
        self.expect("in")?;
        let source = Box::new(self.disjunction()?);
        let filter = if self.eat("if") { self.disjunction()? } else { Expr::Literal(true.into()) };
        Ok(Expr::Comprehension { item: Box::new(item), variable, source, filter: Box::new(filter) })
    }
}
