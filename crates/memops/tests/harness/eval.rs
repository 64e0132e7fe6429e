//! Evaluates expectations over JSON values. A set is a sorted list without repeats.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::syntax::Expr;

/// The names and functions that the language itself lacks.
pub trait Vocabulary {
    fn variable(&self, name: &str) -> Result<Value>;
    fn call(&mut self, function: &str, arguments: &[Value]) -> Result<Value>;
}

/// Fails unless `expr` holds, and shows the values of the last comparisons made.
pub fn require(expr: &Expr, vocabulary: &mut dyn Vocabulary) -> Result<()> {
    let mut evaluator = Evaluator { vocabulary, variables: Vec::new(), comparisons: Vec::new() };
    let held = truthy(&evaluator.eval(expr)?);
    let last = &evaluator.comparisons[evaluator.comparisons.len().saturating_sub(4)..];
    ensure!(held, "is false; it compared: {}", last.join("; "));
    Ok(())
}

struct Evaluator<'a> {
    vocabulary: &'a mut dyn Vocabulary,
    variables: Vec<(String, Value)>,
    comparisons: Vec<String>,
}

impl Evaluator<'_> {
    fn eval(&mut self, expr: &Expr) -> Result<Value> {
        Ok(match expr {
            Expr::Literal(value) => value.clone(),
            Expr::Name(name) => match self.variables.iter().rfind(|(bound, _)| bound == name) {
                Some((_, value)) => value.clone(),
                None => self.vocabulary.variable(name)?,
            },
            Expr::List(items) => self.eval_all(items)?.into(),
            Expr::Call(function, arguments) => {
                let arguments = self.eval_all(arguments)?;
                self.call(function, &arguments)?
            }
            Expr::Index(whole, key) => index(&self.eval(whole)?, &self.eval(key)?)?,
            Expr::Not(operand) => (!truthy(&self.eval(operand)?)).into(),
            Expr::Binary(operator @ ("and" | "or"), left, right) => {
                let left = self.eval(left)?;
                if truthy(&left) == (*operator == "or") { left } else { self.eval(right)? }
            }
            Expr::Binary(operator, left, right) => {
                let (left, right) = (self.eval(left)?, self.eval(right)?);
                let result = operate(operator, &left, &right)?;
                if result.is_boolean() {
                    self.comparisons.push(format!("{} {operator} {}", brief(&left), brief(&right)));
                }
                result
            }
            Expr::Comprehension { item, variable, source, filter } => {
                let mut items = Vec::new();
                for value in list(&self.eval(source)?)? {
                    self.variables.push((variable.clone(), value.clone()));
                    if truthy(&self.eval(filter)?) {
                        items.push(self.eval(item)?);
                    }
                    self.variables.pop();
                }
                items.into()
            }
        })
    }

    fn eval_all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn call(&mut self, function: &str, arguments: &[Value]) -> Result<Value> {
        use Value::{Array, String};
        Ok(match (function, arguments) {
            ("len", [Array(items)]) => items.len().into(),
            ("len", [String(text)]) => text.len().into(),
            ("all", [Array(items)]) => items.iter().all(truthy).into(),
            ("any", [Array(items)]) => items.iter().any(truthy).into(),
            ("sum", [Array(items)]) => items.iter().map(number).sum::<Result<f64>>()?.into(),
            ("sorted", [Array(items)]) => sorted(items).into(),
            ("set", [Array(items)]) => set(items),
            ("startswith", [String(text), String(start)]) => text.starts_with(start).into(),
            ("endswith", [String(text), String(end)]) => text.ends_with(end).into(),
            ("near", [value, target, tolerance]) => {
                self.comparisons.push(format!("{} near {}", brief(value), brief(target)));
                ((number(value)? - number(target)?).abs() <= number(tolerance)? * number(target)?).into()
            }
            _ => self.vocabulary.call(function, arguments)?,
        })
    }
}

fn operate(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    Ok(match (operator, left, right) {
        ("==" | "is", ..) => equal(left, right).into(),
        ("!=" | "is not", ..) => (!equal(left, right)).into(),
        ("in", ..) => contains(right, left)?.into(),
        ("not in", ..) => (!contains(right, left)?).into(),
        ("+", Value::Array(left), Value::Array(right)) => [&left[..], right].concat().into(),
        _ => {
            let (left, right) = (number(left)?, number(right)?);
            match operator {
                "<" => (left < right).into(),
                "<=" => (left <= right).into(),
                ">" => (left > right).into(),
                ">=" => (left >= right).into(),
                "+" => (left + right).into(),
                "-" => (left - right).into(),
                "*" => (left * right).into(),
                "/" if right != 0.0 => (left / right).into(),
                "%" if right != 0.0 => (left % right).into(),
                _ => bail!("cannot compute {left} {operator} {right}"),
            }
        }
    })
}

fn index(whole: &Value, key: &Value) -> Result<Value> {
    let found = match (whole, key) {
        (Value::Object(fields), Value::String(name)) => fields.get(name),
        (Value::Array(items), _) => match number(key)? {
            position if position < 0.0 => items.iter().nth_back(-position as usize - 1),
            position => items.get(position as usize),
        },
        _ => None,
    };
    found.cloned().with_context(|| format!("no {} in {}", brief(key), brief(whole)))
}

fn contains(whole: &Value, part: &Value) -> Result<bool> {
    Ok(match (whole, part) {
        (Value::String(text), Value::String(part)) => text.contains(part),
        (Value::Object(fields), Value::String(name)) => fields.contains_key(name),
        _ => list(whole)?.iter().any(|item| equal(item, part)),
    })
}

/// JSON equality, but for 1 being 1.0.
fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        _ => left == right,
    }
}

fn truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(value) => value.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(_) => true,
    }
}

fn order(left: &Value, right: &Value) -> Ordering {
    match (left.as_f64(), right.as_f64()) {
        (Some(left), Some(right)) => left.total_cmp(&right),
        _ => left.to_string().cmp(&right.to_string()),
    }
}

fn sorted(items: &[Value]) -> Vec<Value> {
    let mut items = items.to_vec();
    items.sort_by(order);
    items
}

pub fn set(items: &[Value]) -> Value {
    let mut items = sorted(items);
    items.dedup_by(|left, right| equal(left, right));
    items.into()
}

pub fn number(value: &Value) -> Result<f64> {
    value.as_f64().with_context(|| format!("{} is no number", brief(value)))
}

pub fn list(value: &Value) -> Result<&[Value]> {
    Ok(value.as_array().with_context(|| format!("{} is no list", brief(value)))?)
}

fn brief(value: &Value) -> String {
    value.as_f64().map_or_else(|| format!("{:.300}", value.to_string()), |number| number.to_string())
}
