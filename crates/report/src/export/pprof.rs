//! pprof's gzipped `profile.proto`, for `go tool pprof`, Parca and Pyroscope.

use super::{Export, NO_STACK};
use crate::printable;
use flate2::Compression;
use flate2::write::GzEncoder;
use memops_analysis::weights::{Weighted, WeightedStack};
use memops_analysis::{Source, words};
use memops_profile::{Frame, Run};
use std::collections::HashMap;
use std::io::{self, Write};

// The fields of `Profile`. Those of the inner messages are named where they are written.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING: u64 = 6;
const DURATION_NANOS: u64 = 10;
const PERIOD_TYPE: u64 = 11;
const PERIOD: u64 = 12;
const COMMENT: u64 = 13;
const DEFAULT_SAMPLE_TYPE: u64 = 14;

const MAPPING_ID: u64 = 1;

pub fn write(weighted: &Weighted, run: &Run) -> io::Result<Export> {
    let mut builder = Builder::default();
    builder.string("");
    for weight in &weighted.weights {
        builder.value_type(SAMPLE_TYPE, (weight.pprof_name, weight.unit));
    }
    builder.value_type(PERIOD_TYPE, weighted.period);
    weighted.stacks.iter().for_each(|entry| builder.sample(entry));
    let program = builder.string(words::program(&run.command));
    let comment = builder.string(&format!("memops, {} mode: {}", run.mode, words::shell(&run.command)));
    let default = builder.string(weighted.weights[weighted.chosen].pprof_name);
    let mut profile = builder.profile;
    // id, filename, has_functions. The last keeps pprof from looking for the binary, which may have been rebuilt.
    profile.bytes(MAPPING, &Message::of(&[(1, MAPPING_ID), (5, program), (7, 1)]).0);
    profile.numbers(&[
        (DURATION_NANOS, run.duration_ns),
        (PERIOD, 1),
        (COMMENT, comment),
        (DEFAULT_SAMPLE_TYPE, default),
    ]);
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&profile.0)?;
    Ok(gzip.finish()?.into())
}

/// Each string, function and location is written when it is first needed.
#[derive(Default)]
struct Builder {
    profile: Message,
    strings: HashMap<String, u64>,
    functions: HashMap<(u64, u64), u64>,
    locations: HashMap<(u64, u64), u64>,
}

impl Builder {
    fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.profile.bytes(STRING, printable(text).as_bytes());
            next
        })
    }

    fn value_type(&mut self, field: u64, (name, unit): (&str, &str)) {
        let value_type = Message::of(&[(1, self.string(name)), (2, self.string(unit))]);
        self.profile.bytes(field, &value_type.0);
    }

    fn sample(&mut self, entry: &WeightedStack) {
        let mut locations: Vec<_> = entry.stack.frames().map(|frame| self.location(frame)).collect();
        if locations.is_empty() {
            locations.push(self.location(Source(&Frame { function: Some(NO_STACK.into()), ..Frame::default() })));
        }
        // location_id, innermost first; value; and a label's key and str.
        let mut sample = Message::default();
        sample.packed(1, &locations);
        sample.packed(2, &entry.values);
        if let Some((key, text)) = &entry.label {
            sample.bytes(3, &Message::of(&[(1, self.string(key)), (2, self.string(text))]).0);
        }
        self.profile.bytes(SAMPLE, &sample.0);
    }

    fn location(&mut self, frame: Source) -> u64 {
        let (name, file) = (self.string(&frame.function()), self.string(frame.0.file.as_deref().unwrap_or_default()));
        let next = self.functions.len() as u64 + 1;
        let function = *self.functions.entry((name, file)).or_insert_with(|| {
            // id, name, filename.
            self.profile.bytes(FUNCTION, &Message::of(&[(1, next), (2, name), (4, file)]).0);
            next
        });
        let (line, next) = (frame.0.line.map_or(0, u64::from), self.locations.len() as u64 + 1);
        *self.locations.entry((function, line)).or_insert_with(|| {
            // id, mapping_id, and a line's function_id and number.
            let mut location = Message::of(&[(1, next), (2, MAPPING_ID)]);
            location.bytes(4, &Message::of(&[(1, function), (2, line)]).0);
            self.profile.bytes(LOCATION, &location.0);
            next
        })
    }
}

/// The two wire types of Protocol Buffers that the format uses.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    const VARINT: u64 = 0;
    const DELIMITED: u64 = 2;

    fn of(numbers: &[(u64, u64)]) -> Self {
        let mut message = Self::default();
        message.numbers(numbers);
        message
    }

    fn numbers(&mut self, numbers: &[(u64, u64)]) {
        for &(field, value) in numbers {
            self.varint(field << 3 | Self::VARINT);
            self.varint(value);
        }
    }

    fn packed(&mut self, field: u64, values: &[u64]) {
        let mut packed = Self::default();
        values.iter().for_each(|&value| packed.varint(value));
        self.bytes(field, &packed.0);
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.varint(field << 3 | Self::DELIMITED);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
    }

    /// pprof's values are signed, so one that would read as negative is capped.
    fn varint(&mut self, value: u64) {
        let mut rest = value.min(i64::MAX as u64);
        while rest >= 0x80 {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
    }
}
