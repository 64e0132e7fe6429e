//! One file for each view.

mod cpu;
mod heap;
mod leaks;
mod members;
mod summary;
mod types;
mod unknown;
