//! The kernel's perf records, which are the same in a ring buffer and in a perf.data file.

mod cursor;
mod layout;
mod order;
mod record;
mod sample;
mod source;

pub use cursor::{Cursor, Endian};
pub use layout::{EventId, Layout, Layouts, Role};
pub use order::TimeOrder;
pub use record::{Header, Mapping, Record, Stamped};
pub use sample::{Context, Registers, Sample};
pub use source::DataSource;
