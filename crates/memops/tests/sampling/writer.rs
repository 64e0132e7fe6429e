//! Writes perf.data with what no test machine has: memory samples, another architecture, a moved kernel.

use std::io::Write;

pub const KERNEL: u16 = 1;
pub const USER: u16 = 2;
pub const PID: u32 = 4_200_000;
/// IP, TID, TIME, ADDR, CALLCHAIN, DATA_SRC and WEIGHT_STRUCT.
const SAMPLE_TYPE: u64 = 0x2f | 1 << 15 | 1 << 24;
const ATTR_SIZE: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub enum Form {
    File,
    Pipe,
    /// The file form, with this kind of compressed record.
    Compressed(u32),
}

#[derive(Clone, Default)]
pub struct Sample {
    pub kernel: bool,
    pub thread: u32,
    pub ip: u64,
    pub address: u64,
    pub chain: Vec<u64>,
    pub weight: u64,
    pub source: u64,
}

#[derive(Default)]
pub struct Writer {
    pub big_endian: bool,
    pub precise: bool,
    pub machine: Option<&'static str>,
    pub records: Vec<u8>,
    pub time: u64,
}

impl Writer {
    fn number(&self, value: u64, size: usize) -> Vec<u8> {
        if self.big_endian { value.to_be_bytes()[8 - size..].into() } else { value.to_le_bytes()[..size].into() }
    }

    fn words(&self, words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|&word| self.number(word, 8)).collect()
    }

    fn record(&self, kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
        [self.number(kind.into(), 4), self.number(misc.into(), 2), self.number(body.len() as u64 + 8, 2), body.into()]
            .concat()
    }

    fn thread(&self, thread: u32) -> Vec<u8> {
        [self.number(PID.into(), 4), self.number((PID + thread).into(), 4)].concat()
    }

    /// An `MMAP2` record of code, with a build id unless that is empty.
    pub fn map(&mut self, mode: u16, [start, length, offset]: [u64; 3], path: &str, build_id: &[u8]) {
        let mut file = [&[build_id.len() as u8, 0, 0, 0], build_id].concat();
        file.resize(32, 0);
        let mut name = path.as_bytes().to_vec();
        name.resize((name.len() + 1).next_multiple_of(8), 0);
        let body = [
            self.thread(0),
            self.words(&[start, length, offset]),
            file,
            name,
            self.thread(0),
            self.words(&[self.time]),
        ];
        self.records.extend(self.record(10, mode | u16::from(!build_id.is_empty()) << 14, &body.concat()));
    }

    pub fn sample(&mut self, sample: &Sample) {
        self.time += 1000;
        let body = [
            self.words(&[sample.ip]),
            self.thread(sample.thread),
            self.words(&[self.time, sample.address, sample.chain.len() as u64]),
            self.words(&sample.chain),
            self.words(&[sample.weight, sample.source]),
        ];
        self.records.extend(self.record(9, if sample.kernel { KERNEL } else { USER }, &body.concat()));
    }

    /// The `EXIT` record of one thread.
    pub fn exit(&mut self, thread: u32) {
        self.time += 1000;
        let ids = [PID, 1, PID + thread, 1].map(|id| self.number(id.into(), 4)).concat();
        let body = [ids, self.words(&[self.time]), self.thread(thread), self.words(&[self.time])];
        self.records.extend(self.record(4, 0, &body.concat()));
    }

    fn attr(&self) -> Vec<u8> {
        let (precise_ip, sample_id_all) = if self.big_endian { (2 << 47, 1 << 45) } else { (2 << 15, 1 << 18) };
        let flags = sample_id_all | if self.precise { precise_ip } else { 0 };
        [self.number(0, 4), self.number(ATTR_SIZE, 4), self.words(&[0, 1000, SAMPLE_TYPE, 0, flags, 0, 0])].concat()
    }

    pub fn finish(&self, form: Form) -> Vec<u8> {
        let magic = u64::from_le_bytes(*b"PERFILE2");
        let mut machine = self.machine.unwrap_or("x86_64").as_bytes().to_vec();
        machine.resize(12, 0);
        let arch = [self.number(12, 4), machine].concat();
        let data = match form {
            Form::Pipe => {
                let feature = self.record(80, 0, &[self.words(&[6]), arch].concat());
                return [self.words(&[magic, 16]), self.record(64, 0, &self.attr()), feature, self.records.clone()]
                    .concat();
            }
            Form::File => self.records.clone(),
            Form::Compressed(kind) => self.compressed(kind),
        };
        let (entry, size) = (ATTR_SIZE + 16, data.len() as u64);
        let header = self.words(&[magic, 104, entry, 104, entry, 104 + entry, size, 0, 0, 1 << 6, 0, 0, 0]);
        let feature_table = self.words(&[104 + entry + size + 16, arch.len() as u64]);
        [header, self.attr(), self.words(&[0, 0]), data, feature_table, arch].concat()
    }

    /// One stream that is never ended, in pieces that cut through records.
    fn compressed(&self, kind: u32) -> Vec<u8> {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        let piece = |piece: &[u8]| {
            encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap();
            let bytes = std::mem::take(encoder.get_mut());
            let sized = [self.words(&[bytes.len() as u64]), bytes.clone(), vec![0; bytes.len().wrapping_neg() % 8]];
            self.record(kind, 0, &if kind == 81 { bytes } else { sized.concat() })
        };
        self.records.chunks(333).flat_map(piece).collect()
    }
}
