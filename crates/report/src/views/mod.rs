//! One file for each view.

mod heap;
mod leaks;
mod members;
mod summary;
mod types;
mod unknown;
