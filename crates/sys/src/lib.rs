//! The system layer of memops: safe wrappers over Linux interfaces.
#![allow(unsafe_code)]

pub mod file;
pub mod perf;
