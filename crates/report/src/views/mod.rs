//! One file for each view.

mod check;
mod cpu;
mod diff;
mod heap;
mod leaks;
mod members;
mod summary;
mod types;
mod unknown;
