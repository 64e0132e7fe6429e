//! Turns what memops observed into a recording of names.
