//! The stream of records, which is all of the pipe form and the data section of the file form.

use super::Importer;
use crate::Error;
use crate::perf::{Cursor, Header, Stamped};
use std::io::{self, Read};
use zstd::stream::raw::{Decoder, Operation};

// The kinds of record that perf itself writes.
const HEADER_ATTR: u32 = 64;
const TRACING_DATA: u32 = 66;
const BUILD_ID: u32 = 67;
const FINISHED_ROUND: u32 = 68;
const AUXTRACE: u32 = 71;
const EVENT_UPDATE: u32 = 78;
const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED2: u32 = 83;

const INFLATED_PIECE: usize = 128 << 10;

/// All compressed records of a file are one zstd stream, which they cut anywhere.
struct Inflater {
    decoder: Decoder<'static>,
    piece: Vec<u8>,
    /// The start of a record.
    pending: Vec<u8>,
}

impl Importer<'_> {
    pub(super) fn read_records(&mut self, input: &mut dyn Read) -> Result<(), Error> {
        let decoder = Decoder::new().map_err(|cause| self.unreadable(cause))?;
        let mut inflater = Inflater { decoder, piece: vec![0; INFLATED_PIECE], pending: Vec::new() };
        let mut bytes = Vec::new();
        while let Some(header) = self.next_record(input, &mut bytes).map_err(|cause| self.unreadable(cause))? {
            let mut body = Cursor::new(&bytes, self.endian);
            let intact = match header.kind {
                COMPRESSED => self.inflate(&mut inflater, body.rest)?,
                COMPRESSED2 => match body.u64().and_then(|size| body.bytes(size)) {
                    Some(compressed) => self.inflate(&mut inflater, compressed)?,
                    None => false,
                },
                // These are followed by data that their size does not count.
                TRACING_DATA => skip(input, body.u32().map(|size| u64::from(size).next_multiple_of(8))),
                AUXTRACE => skip(input, body.u64()),
                _ => self.record(header, body).map(|()| true)?,
            };
            if !intact {
                self.cut = true;
                break;
            }
        }
        self.cut |= !inflater.pending.is_empty();
        Ok(())
    }

    fn next_record(&mut self, input: &mut dyn Read, body: &mut Vec<u8>) -> io::Result<Option<Header>> {
        body.clear();
        if input.take(Header::SIZE as u64).read_to_end(body)? == 0 {
            return Ok(None);
        }
        let header = Header::parse(&mut Cursor::new(body, self.endian));
        body.clear();
        input.take(header.map_or(0, |header| header.body_size as u64)).read_to_end(body)?;
        let header = header.filter(|header| header.body_size == body.len() && header.kind != 0);
        self.cut |= header.is_none();
        Ok(header)
    }

    /// False when the stream is damaged.
    fn inflate(&mut self, inflater: &mut Inflater, mut compressed: &[u8]) -> Result<bool, Error> {
        loop {
            let Ok(step) = inflater.decoder.run_on_buffers(compressed, &mut inflater.piece) else { return Ok(false) };
            compressed = &compressed[step.bytes_read..];
            inflater.pending.extend_from_slice(&inflater.piece[..step.bytes_written]);
            let mut records = Cursor::new(&inflater.pending, self.endian);
            while let Some((header, body)) = Header::split(&mut records) {
                self.record(header, body)?;
            }
            let left = records.rest.len();
            inflater.pending.drain(..inflater.pending.len() - left);
            if left > u16::MAX.into() {
                return Ok(false);
            }
            if compressed.is_empty() && step.bytes_written < INFLATED_PIECE {
                return Ok(true);
            }
        }
    }

    fn record(&mut self, header: Header, mut body: Cursor) -> Result<(), Error> {
        match header.kind {
            ..HEADER_ATTR => match Stamped::parse(&self.layouts, header, body) {
                Some(stamped) => self.accept(stamped)?,
                None => self.damaged_records += 1,
            },
            HEADER_ATTR => self.damaged_records += u64::from(self.event(body).is_none()),
            BUILD_ID => self.build_id(header, body)?,
            FINISHED_ROUND => self.end_round(),
            EVENT_UPDATE => self.event_update(body),
            FEATURE => self.feature(body.u64().unwrap_or(0), body)?,
            _ => {}
        }
        Ok(())
    }
}

fn skip(input: &mut dyn Read, size: Option<u64>) -> bool {
    size.is_some_and(|size| io::copy(&mut input.take(size), &mut io::sink()).is_ok_and(|skipped| skipped == size))
}
