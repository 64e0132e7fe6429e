//! The framing: a header, and chunks of compressed MessagePack with a checksum each.

use super::{FORMAT_VERSION, ReadError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, BufWriter, Read, Write};

pub type Tag = [u8; 4];

const MAGIC: &[u8; 8] = b"\x89MEMOPS\n";
const FILE_HEADER_BYTES: u64 = 16;
const CHUNK_HEADER_BYTES: u64 = 20;
/// The most that one chunk may hold once it is decompressed.
const MAX_CONTENT_BYTES: usize = 1 << 31;
/// The model nests about ten deep. The limit keeps a chunk from overflowing the stack.
const MAX_NESTING: usize = 64;
/// Every recording ends with this work, and the default level takes twice the time.
const COMPRESSION_LEVEL: i32 = 1;
const BUFFER_BYTES: usize = 128 << 10;

pub fn file_header(version: u32) -> Vec<u8> {
    sealed([MAGIC.as_slice(), &version.to_le_bytes()].concat())
}

pub fn encode(tag: Tag, value: &impl Serialize) -> io::Result<Vec<u8>> {
    let encoder = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?;
    let mut content = BufWriter::with_capacity(BUFFER_BYTES, Counted { out: encoder, bytes: 0 });
    rmp_serde::encode::write_named(&mut content, value).map_err(io::Error::other)?;
    let content = content.into_inner()?;
    if content.bytes > MAX_CONTENT_BYTES {
        return Err(io::Error::other("one process has more than 2 GiB of results"));
    }
    let stored = content.out.finish()?;
    let words = [stored.len() as u32, content.bytes as u32, crc32fast::hash(&stored)].map(u32::to_le_bytes);
    Ok([sealed([tag.as_slice(), words.as_flattened()].concat()), stored].concat())
}

struct Counted<W> {
    out: W,
    bytes: usize,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|written| self.bytes += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A header, followed by its checksum.
fn sealed(mut header: Vec<u8>) -> Vec<u8> {
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

fn seal_holds(header: &[u8]) -> bool {
    let end = header.len() - 4;
    crc32fast::hash(&header[..end]) == word(header, end)
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

pub struct Damage {
    pub cause: String,
    /// The next chunk cannot be found.
    pub ends_file: bool,
}

pub struct Chunk {
    pub tag: Tag,
    position: u64,
    content_bytes: u32,
    stored: Vec<u8>,
}

impl Chunk {
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Damage> {
        let content = self.decompress().map_err(|error| self.damage(&error.to_string()))?;
        let mut decoder = rmp_serde::Deserializer::from_read_ref(&content);
        decoder.set_max_depth(MAX_NESTING);
        T::deserialize(&mut decoder).map_err(|error| self.damage(&error.to_string()))
    }

    /// Memory grows with what the chunk really holds, whatever its header claims.
    fn decompress(&self) -> io::Result<Vec<u8>> {
        if self.content_bytes as usize > MAX_CONTENT_BYTES {
            return Err(io::Error::other("it claims more than 2 GiB"));
        }
        let mut content = Vec::new();
        let decoder = zstd::Decoder::with_buffer(self.stored.as_slice())?;
        decoder.take(u64::from(self.content_bytes) + 1).read_to_end(&mut content)?;
        if content.len() != self.content_bytes as usize {
            return Err(io::Error::other("its length is not what its header gives"));
        }
        Ok(content)
    }

    pub fn damage(&self, cause: &str) -> Damage {
        Damage { cause: format!("in the chunk at byte {}, {cause}", self.position), ends_file: false }
    }
}

pub struct Chunks<'a> {
    input: &'a mut dyn Read,
    position: u64,
}

impl<'a> Chunks<'a> {
    pub fn start(input: &'a mut dyn Read) -> Result<Self, ReadError> {
        let mut chunks = Self { input, position: 0 };
        let header = chunks.take(FILE_HEADER_BYTES)?;
        if header.starts_with(b"PERFILE2") {
            return Err(ReadError::PerfData);
        }
        if header.is_empty() || !header.starts_with(&MAGIC[..header.len().min(MAGIC.len())]) {
            return Err(ReadError::NotARecording);
        }
        if header.len() as u64 != FILE_HEADER_BYTES {
            return Err(ReadError::Damaged(chunks.cut().cause));
        }
        if !seal_holds(&header) {
            return Err(ReadError::Damaged("its header fails its checksum".into()));
        }
        match word(&header, MAGIC.len()) {
            version if version > FORMAT_VERSION => Err(ReadError::Newer(version)),
            _ => Ok(chunks),
        }
    }

    /// A whole file has an end chunk, so running out of input is damage too.
    pub fn next(&mut self) -> io::Result<Result<Chunk, Damage>> {
        let position = self.position;
        let header = self.take(CHUNK_HEADER_BYTES)?;
        if header.len() as u64 != CHUNK_HEADER_BYTES {
            return Ok(Err(self.cut()));
        }
        if !seal_holds(&header) {
            let cause = format!("the chunk header at byte {position} fails its checksum");
            return Ok(Err(Damage { cause, ends_file: true }));
        }
        let stored_bytes = u64::from(word(&header, 4));
        let stored = self.take(stored_bytes)?;
        if stored.len() as u64 != stored_bytes {
            return Ok(Err(self.cut()));
        }
        let chunk = Chunk { tag: word(&header, 0).to_le_bytes(), position, content_bytes: word(&header, 8), stored };
        let intact = crc32fast::hash(&chunk.stored) == word(&header, 12);
        Ok(if intact { Ok(chunk) } else { Err(chunk.damage("the checksum fails")) })
    }

    fn take(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.position += (&mut self.input).take(count).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }

    fn cut(&self) -> Damage {
        Damage { cause: format!("it is cut short at byte {}", self.position), ends_file: true }
    }
}
