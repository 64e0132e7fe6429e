//! Compressed debug sections.

use object::{CompressedData, CompressionFormat};
use std::borrow::Cow;

/// Deflate cannot shrink anything further than this.
const MAX_DEFLATE_RATIO: usize = 1032;

/// `None` when the data or its stated size is damaged.
pub(crate) fn decompress(section: CompressedData) -> Option<Cow<[u8]>> {
    let size = usize::try_from(section.uncompressed_size).ok()?;
    let mut bytes = Vec::new();
    let written = match section.format {
        CompressionFormat::None => return Some(Cow::Borrowed(section.data)),
        CompressionFormat::Zlib if size / MAX_DEFLATE_RATIO <= section.data.len() => {
            bytes = vec![0; size];
            libdeflater::Decompressor::new().zlib_decompress(section.data, &mut bytes).ok()?
        }
        CompressionFormat::Zstandard => {
            bytes.try_reserve_exact(size).ok()?;
            zstd::bulk::Decompressor::new().ok()?.decompress_to_buffer(section.data, &mut bytes).ok()?
        }
        _ => return None,
    };
    (written == size).then_some(Cow::Owned(bytes))
}
