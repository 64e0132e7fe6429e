//! Reads a case's directives, runs it, and evaluates its expectations.

pub mod case;
pub mod check;
mod eval;
pub mod selftest;
mod syntax;
mod vocabulary;
