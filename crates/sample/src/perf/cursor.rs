//! Bounds-checked reading of numbers in the recording machine's byte order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

impl Endian {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub endian: Endian,
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a [u8], endian: Endian) -> Self {
        Self { rest, endian }
    }

    pub fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.rest.split_off(..usize::try_from(count).ok()?)
    }

    pub fn skip_words(&mut self, count: u64) -> Option<()> {
        self.bytes(count.checked_mul(8)?).map(drop)
    }

    fn little_endian<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes: [u8; N] = self.bytes(N as u64)?.try_into().ok()?;
        if self.endian == Endian::Big {
            bytes.reverse();
        }
        Some(bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.little_endian().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.little_endian().map(u64::from_le_bytes)
    }

    pub fn words(&mut self, count: u64) -> Option<Vec<u64>> {
        let mut words = Self::new(self.bytes(count.checked_mul(8)?)?, self.endian);
        (0..count).map(|_| words.u64()).collect()
    }

    /// What is left, up to the first NUL.
    pub fn terminated(self) -> &'a [u8] {
        self.rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// A `perf_header_string`: a length, then padded text.
    pub fn string(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(Self::new(self.bytes(length.into())?, self.endian).text())
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(self.terminated()).into_owned()
    }
}
