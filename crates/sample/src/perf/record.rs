//! The records that say which code runs where, and their framing.

use super::{Context, Cursor, Layout, Layouts, Sample};
use memops_sys::perf::abi;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: u32,
    pub misc: u16,
    pub body_size: usize,
}

impl Header {
    pub const SIZE: usize = 8;

    /// `None` when bytes are missing, or the size is too small to be one.
    pub fn parse(bytes: &mut Cursor) -> Option<Self> {
        Some(Self {
            kind: bytes.u32()?,
            misc: bytes.u16()?,
            body_size: usize::from(bytes.u16()?).checked_sub(Self::SIZE)?,
        })
    }

    /// Takes one whole record from the front of `bytes`, or leaves them as they are.
    pub fn split<'a>(bytes: &mut Cursor<'a>) -> Option<(Self, Cursor<'a>)> {
        let mut rest = *bytes;
        let header = Self::parse(&mut rest)?;
        let body = Cursor::new(rest.bytes(header.body_size as u64)?, rest.endian);
        *bytes = rest;
        Some((header, body))
    }

    pub fn flag(self, flag: u32) -> bool {
        u32::from(self.misc) & flag != 0
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mapping {
    pub pid: u32,
    pub start: u64,
    pub length: u64,
    pub file_offset: u64,
    pub executable: bool,
    pub path: PathBuf,
    /// A record has either of these, or neither.
    pub inode: u64,
    pub build_id: Vec<u8>,
}

#[derive(Clone, Debug)]
pub enum Record {
    Sample(Box<Sample>),
    Map(Mapping),
    KernelMap(Mapping),
    /// A process has a new name, and with `exec` a new program.
    Name {
        pid: u32,
        name: String,
        exec: bool,
    },
    /// A new process. perf also makes these up for the processes that it finds running, which inherit nothing.
    Fork {
        pid: u32,
        parent: Option<u32>,
    },
    /// The end of one thread of the process.
    Exit {
        pid: u32,
        first_thread: bool,
    },
    /// Records that found the ring full.
    Overflowed(u64),
    /// Samples that the hardware dropped. Since 6.1, perf also sums up the overflows in one of these.
    Dropped(u64),
    Throttled,
    Ignored,
}

/// A record, with when, on which thread and by which event it was written. What is not known is zero.
#[derive(Clone, Debug)]
pub struct Stamped {
    pub time: u64,
    pub tid: u32,
    pub id: u64,
    pub record: Record,
}

impl Stamped {
    /// `None` for a record that is too short for its kind.
    pub fn parse(layouts: &Layouts, header: Header, mut body: Cursor) -> Option<Self> {
        let is_sample = header.kind == abi::PERF_RECORD_SAMPLE;
        let (event, id) = layouts.event_of(is_sample, body)?;
        let layout = &layouts.events[event.0];
        if is_sample {
            let sample = Sample::parse(event, layout, header.misc, body)?;
            return Some(Self { time: sample.time, tid: sample.tid, id, record: Record::Sample(Box::new(sample)) });
        }
        let (tid, time) = trailer(layout, body).unwrap_or_default();
        Some(Self { time, tid, id, record: side_record(header, &mut body)? })
    }
}

/// The thread and the time in the `sample_id` that ends a record.
fn trailer(layout: &Layout, mut body: Cursor) -> Option<(u32, u64)> {
    let identity = abi::PERF_SAMPLE_ID | abi::PERF_SAMPLE_STREAM_ID | abi::PERF_SAMPLE_IDENTIFIER;
    let size = 8 * layout.count(abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU | identity);
    body.bytes(body.rest.len().checked_sub(size).filter(|_| layout.sample_id_all)? as u64)?;
    let (_pid, tid) = if layout.has(abi::PERF_SAMPLE_TID) { (body.u32()?, body.u32()?) } else { (0, 0) };
    Some((tid, if layout.has(abi::PERF_SAMPLE_TIME) { body.u64()? } else { 0 }))
}

fn side_record(header: Header, body: &mut Cursor) -> Option<Record> {
    Some(match header.kind {
        abi::PERF_RECORD_MMAP | abi::PERF_RECORD_MMAP2 => match Context::of(header.misc) {
            Context::User => Record::Map(mapping(header, body)?),
            Context::Kernel => Record::KernelMap(mapping(header, body)?),
            Context::Other => Record::Ignored,
        },
        abi::PERF_RECORD_COMM => {
            let (pid, tid, exec) = (body.u32()?, body.u32()?, header.flag(abi::PERF_RECORD_MISC_COMM_EXEC));
            if pid == tid { Record::Name { pid, name: body.text(), exec } } else { Record::Ignored }
        }
        abi::PERF_RECORD_FORK => {
            let (pid, parent, tid) = (body.u32()?, body.u32()?, body.u32()?);
            let parent = (!header.flag(abi::PERF_RECORD_MISC_FORK_EXEC)).then_some(parent);
            if pid == tid { Record::Fork { pid, parent } } else { Record::Ignored }
        }
        abi::PERF_RECORD_EXIT => {
            let (pid, _parent, tid) = (body.u32()?, body.u32()?, body.u32()?);
            Record::Exit { pid, first_thread: pid == tid }
        }
        abi::PERF_RECORD_LOST => Record::Overflowed(body.words(2)?[1]),
        // With this flag, the user's own filter dropped them.
        abi::PERF_RECORD_LOST_SAMPLES if !header.flag(1 << 15) => Record::Dropped(body.u64()?),
        abi::PERF_RECORD_THROTTLE => Record::Throttled,
        _ => Record::Ignored,
    })
}

fn mapping(header: Header, body: &mut Cursor) -> Option<Mapping> {
    let (pid, _tid) = (body.u32()?, body.u32()?);
    let (start, length, file_offset) = (body.u64()?, body.u64()?, body.u64()?);
    let executable = !header.flag(abi::PERF_RECORD_MISC_MMAP_DATA);
    let mut mapping = Mapping { pid, start, length, file_offset, executable, ..Mapping::default() };
    if header.kind == abi::PERF_RECORD_MMAP2 {
        let file = body.bytes(24)?;
        if header.flag(abi::PERF_RECORD_MISC_MMAP_BUILD_ID) {
            mapping.build_id = file[4..].get(..file[0].into()).unwrap_or_default().to_vec();
        } else {
            mapping.inode = Cursor::new(&file[8..], body.endian).u64()?;
        }
        let _protection_and_flags = body.u64()?;
    }
    mapping.path = OsStr::from_bytes(body.terminated()).into();
    Some(mapping)
}
