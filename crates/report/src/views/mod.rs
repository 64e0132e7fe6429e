//! One file for each view.

mod advice;
mod check;
mod cpu;
mod diff;
mod heap;
mod leaks;
mod levels;
mod locks;
mod malloc;
mod members;
mod sharing;
mod summary;
mod types;
mod unknown;
