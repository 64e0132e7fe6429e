//! The part of memops that runs inside the profiled program.
