//! Writing machine code. The few forms that the agent adds are encoded by hand, which keeps translation quick.

/// A general register, by the processor's number for it.
pub type Register = usize;

/// An instruction's register-or-memory operand.
#[derive(Clone, Copy)]
pub enum Place {
    Register(Register),
    Memory {
        segment: Option<u8>,
        base: Option<Register>,
        index: Option<(Register, u32)>,
        displacement: i32,
    },
    /// An address near the code.
    Near(u64),
}

pub const GS: u8 = 0x65;

pub fn register(number: Register) -> Place {
    Place::Register(number)
}

pub fn at(base: Register, displacement: i32) -> Place {
    Place::Memory { segment: None, base: Some(base), index: None, displacement }
}

pub fn indexed(base: Register, index: Register, scale: u32, displacement: i32) -> Place {
    Place::Memory { segment: None, base: Some(base), index: Some((index, scale)), displacement }
}

/// A field of the thread's block.
pub fn own(offset: usize) -> Place {
    Place::Memory { segment: Some(GS), base: None, index: None, displacement: offset as i32 }
}

/// An element of an array in the thread's block.
pub fn own_element(offset: usize, index: Register, scale: u32) -> Place {
    let (base, index) = if scale == 1 { (Some(index), None) } else { (None, Some((index, scale))) };
    Place::Memory { segment: Some(GS), base, index, displacement: offset as i32 }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Long,
    Quad,
}

/// Opcodes of the form `op register, place`, unless they say otherwise.
pub mod op {
    pub const ADD: &[u8] = &[0x03];
    pub const AND: &[u8] = &[0x23];
    pub const SUB: &[u8] = &[0x2b];
    pub const CMP: &[u8] = &[0x3b];
    pub const TEST: &[u8] = &[0x85];
    /// `mov place, register`
    pub const STORE: &[u8] = &[0x89];
    pub const LOAD: &[u8] = &[0x8b];
    pub const LEA: &[u8] = &[0x8d];
    pub const IMUL: &[u8] = &[0x0f, 0xaf];
    pub const MOVE_IF_BELOW: &[u8] = &[0x0f, 0x42];
    pub const MOVSX_LONG: &[u8] = &[0x63];
    pub const MOVSX_WORD: &[u8] = &[0x0f, 0xbf];
    pub const MOVZX_BYTE: &[u8] = &[0x0f, 0xb6];
    pub const MOVZX_WORD: &[u8] = &[0x0f, 0xb7];
}

/// The opcode extensions of `op place, immediate`.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    And = 4,
    Compare = 7,
}

#[derive(Clone, Copy)]
pub enum Condition {
    AboveOrEqual = 3,
    Equal = 4,
    NotEqual = 5,
    Above = 7,
}

/// A branch whose target is not known yet: the address just after its displacement.
#[must_use]
#[derive(Clone, Copy)]
pub struct Unbound(pub u64);

impl Unbound {
    pub fn bind(self, target: u64) {
        // SAFETY: these four bytes were emitted as the displacement, and no thread runs the block yet.
        unsafe { ((self.0 - 4) as *mut i32).write_unaligned(target.wrapping_sub(self.0) as i32) };
    }
}

/// Appends to the code cache.
pub struct Emitter {
    pub here: u64,
}

impl Emitter {
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        // SAFETY: the code cache keeps room for the largest translation ahead of the cursor.
        unsafe { (self.here as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.here += bytes.len() as u64;
    }

    /// Copies the instruction of this length that some code starts with.
    #[inline(always)]
    pub fn instruction(&mut self, code: &[u8], len: usize) {
        let end = self.here + len as u64;
        // A copy of a fixed size has no branch to guess, and whatever comes next overwrites the excess.
        match code.first_chunk::<16>() {
            Some(longer) => self.bytes(longer),
            None => self.bytes(&code[..len]),
        }
        self.here = end;
    }

    #[inline(always)]
    fn long(&mut self, value: i32) {
        self.bytes(&value.to_le_bytes());
    }

    /// An instruction with a ModRM byte. `trailing` is the size of an immediate that follows.
    #[inline(always)]
    fn encode(&mut self, size: Size, opcode: &[u8], field: Register, place: Place, trailing: u64) {
        let (base, index) = match place {
            Place::Register(number) => (number, 0),
            Place::Memory { segment, base, index, .. } => {
                segment.into_iter().for_each(|prefix| self.bytes(&[prefix]));
                (base.unwrap_or(0), index.map_or(0, |(number, _)| number))
            }
            Place::Near(_) => (0, 0),
        };
        let rex = usize::from(size == Size::Quad) << 3 | field >> 3 << 2 | index >> 3 << 1 | base >> 3;
        if rex != 0 {
            self.bytes(&[0x40 | rex as u8]);
        }
        self.bytes(opcode);
        let byte = |high: usize, middle: usize, low: usize| (high << 6 | (middle & 7) << 3 | low & 7) as u8;
        match place {
            Place::Register(number) => self.bytes(&[byte(3, field, number)]),
            Place::Near(address) => {
                self.bytes(&[byte(0, field, 5)]);
                self.long(address.wrapping_sub(self.here + 4 + trailing) as i32);
            }
            Place::Memory { base, index, displacement, .. } => {
                let mode = match base {
                    None => 0,
                    Some(base) if displacement == 0 && base & 7 != 5 => 0,
                    Some(_) if i8::try_from(displacement).is_ok() => 1,
                    Some(_) => 2,
                };
                match (base, index) {
                    (Some(base), None) if base & 7 != 4 => self.bytes(&[byte(mode, field, base)]),
                    _ => {
                        let (index, scale) = index.unwrap_or((4, 1));
                        self.bytes(&[byte(mode, field, 4), byte(scale.ilog2() as usize, index, base.unwrap_or(5))]);
                    }
                }
                match (mode, base) {
                    (1, _) => self.bytes(&[displacement as u8]),
                    (2, _) | (_, None) => self.long(displacement),
                    _ => {}
                }
            }
        }
    }

    #[inline(always)]
    pub fn quad(&mut self, opcode: &[u8], register: Register, place: Place) {
        self.encode(Size::Quad, opcode, register, place, 0);
    }

    #[inline(always)]
    pub fn long_op(&mut self, opcode: &[u8], register: Register, place: Place) {
        self.encode(Size::Long, opcode, register, place, 0);
    }

    #[inline(always)]
    pub fn arithmetic(&mut self, size: Size, operation: Arithmetic, place: Place, value: i32) {
        if let Ok(small) = i8::try_from(value) {
            self.encode(size, &[0x83], operation as usize, place, 1);
            self.bytes(&[small as u8]);
        } else {
            self.encode(size, &[0x81], operation as usize, place, 4);
            self.long(value);
        }
    }

    /// Leaves the flags alone.
    pub fn constant(&mut self, register: Register, value: u64) {
        let Ok(small) = u32::try_from(value) else { return self.wide_constant(register, value) };
        self.bytes(&[0x40 | (register >> 3) as u8, 0xb8 | (register & 7) as u8]);
        self.long(small as i32);
    }

    /// The same, always with all eight bytes.
    #[inline(always)]
    pub fn wide_constant(&mut self, register: Register, value: u64) {
        self.bytes(&[0x48 | (register >> 3) as u8, 0xb8 | (register & 7) as u8]);
        self.bytes(&value.to_le_bytes());
    }

    #[inline(always)]
    pub fn store_long(&mut self, place: Place, value: u32) {
        self.encode(Size::Long, &[0xc7], 0, place, 4);
        self.long(value as i32);
    }

    #[inline(always)]
    pub fn store_quad(&mut self, place: Place, value: i32) {
        self.encode(Size::Quad, &[0xc7], 0, place, 4);
        self.long(value);
    }

    pub fn store_byte(&mut self, place: Place, value: u8) {
        self.encode(Size::Long, &[0xc6], 0, place, 1);
        self.bytes(&[value]);
    }

    /// For r8 and above.
    pub fn test_low_byte(&mut self, number: Register, bits: u8) {
        self.encode(Size::Long, &[0xf6], 0, register(number), 1);
        self.bytes(&[bits]);
    }

    pub fn shift_right(&mut self, size: Size, number: Register, bits: u32) {
        self.encode(size, &[0xc1], 5, register(number), 1);
        self.bytes(&[bits as u8]);
    }

    pub fn increment(&mut self, place: Place) {
        self.quad(&[0xff], 0, place);
    }

    pub fn decrement_word(&mut self, place: Place) {
        self.bytes(&[0x66]);
        self.long_op(&[0xff], 1, place);
    }

    pub fn compare_byte(&mut self, place: Place, value: u8) {
        self.encode(Size::Long, &[0x80], Arithmetic::Compare as usize, place, 1);
        self.bytes(&[value]);
    }

    pub fn shift_right_signed(&mut self, number: Register, bits: u32) {
        self.encode(Size::Quad, &[0xc1], 7, register(number), 1);
        self.bytes(&[bits as u8]);
    }

    /// Sets `to` from the low half of `from`, both r8 or above. The bits that come in at the top may be anything.
    pub fn shifted_right(&mut self, to: Register, from: Register, bits: u32) {
        if super::has_bmi2() {
            return self.bytes(&[0xc4, 0x43, 0x7b, 0xf0, (0xc0 | (to & 7) << 3 | from & 7) as u8, bits as u8]); // rorx
        }
        self.long_op(op::LOAD, to, register(from));
        self.shift_right(Size::Long, to, bits);
    }

    pub fn crc32(&mut self, sum: Register, value: Register) {
        self.bytes(&[0xf2]);
        self.quad(&[0x0f, 0x38, 0xf1], sum, register(value));
    }

    pub fn call_register(&mut self, number: Register) {
        self.long_op(&[0xff], 2, register(number));
    }

    pub fn jump_to_register(&mut self, number: Register) {
        self.long_op(&[0xff], 4, register(number));
    }

    /// A branch with this opcode and a 32-bit displacement.
    #[inline(always)]
    pub fn branch(&mut self, opcode: &[u8]) -> Unbound {
        self.bytes(opcode);
        self.long(0);
        Unbound(self.here)
    }

    pub fn jump(&mut self) -> Unbound {
        self.branch(&[0xe9])
    }

    pub fn jump_if(&mut self, condition: Condition) -> Unbound {
        self.branch(&[0x0f, 0x80 | condition as u8])
    }

    /// Loads an address that is bound later.
    pub fn load_label(&mut self, number: Register) -> Unbound {
        self.quad(op::LEA, number, Place::Near(0));
        Unbound(self.here)
    }

    /// Skips what `unless_zero` emits when rcx is zero, and leaves the flags alone.
    pub fn skip_if_rcx_is_zero(&mut self, unless_zero: impl FnOnce(&mut Self)) {
        self.bytes(&[0xe3, 0]);
        let after = self.here;
        unless_zero(self);
        Emitter { here: after - 1 }.bytes(&[(self.here - after) as u8]);
    }

    /// A short branch backwards. It changes rcx, and leaves the flags alone.
    pub fn jump_unless_rcx_is_one(&mut self, target: u64) {
        self.bytes(&[0xe2, target.wrapping_sub(self.here + 2) as u8]); // loop
    }

    /// Starts a `nop` whose displacement is the next four bytes, so that they run only when they are jumped to.
    pub fn skip_four_bytes(&mut self) {
        self.bytes(&[0x0f, 0x1f, 0x80]);
    }

    pub fn pad(&mut self, bytes: u64) {
        const NOPS: [&[u8]; 4] = [&[], &[0x90], &[0x66, 0x90], &[0x0f, 0x1f, 0x00]];
        self.bytes(NOPS[bytes as usize]);
    }
}
