//! Tests over what gcc, clang and rustc make of the sources in `tests/programs`.

mod damage;
mod evidence;
mod finder;
mod layouts;
mod store;
mod support;
mod symbols;
