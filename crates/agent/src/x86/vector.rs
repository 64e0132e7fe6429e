//! Masked and gathered accesses, which touch only some of the bytes that they name.
//!
//! Translated code stores the mask and the indexes in the context, and the agent works out the pieces.

use super::emit::{op, own, register};
use super::operand::memory_operand;
use super::translate::{Held, Translator};
use super::{CONTEXT, Context, R11, RDI};
use core::mem::offset_of;
use iced_x86::{Code, Instruction, MemoryOperand, Mnemonic, OpKind, Register as Named};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How an access is made of elements. Translated code passes it as one word.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Shape {
    elements: u8,
    element_bytes: u8,
    /// The size of an index, or zero when the elements are side by side.
    index_bytes: u8,
    scale: u8,
    /// Nonzero when the mask is the top bits of a vector's elements, and not the bits of a mask register.
    vector_mask: u8,
    /// Nonzero when the selected elements are packed together in memory.
    packed: u8,
    reserved: [u8; 2],
}

/// `maskmovdqu` and its kin store through rdi.
pub fn implicit_operand(instruction: &Instruction) -> Option<u32> {
    (instruction.op0_kind() == OpKind::MemorySegRDI).then_some(0)
}

fn vector_mask(instruction: &Instruction) -> Option<Named> {
    use Mnemonic::*;
    match instruction.mnemonic() {
        Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq => Some(instruction.op1_register()),
        Maskmovq | Maskmovdqu | Vmaskmovdqu => Some(instruction.op2_register()),
        _ if instruction.is_vsib() && !instruction.has_op_mask() => Some(instruction.op2_register()),
        _ => None,
    }
}

/// Instructions whose mask selects results, each of which may come from any element of the memory operand.
#[rustfmt::skip]
fn reads_whole_operand(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic,
        Valignd | Valignq | Vpalignr | Vdbpsadbw | Vpmultishiftqb | Vpmaddwd | Vpmaddubsw | Vpconflictd | Vpconflictq
        | Vpermb | Vpermw | Vpermd | Vpermq | Vpermps | Vpermpd | Vpermilps | Vpermilpd
        | Vpermi2b | Vpermi2w | Vpermi2d | Vpermi2q | Vpermi2ps | Vpermi2pd
        | Vpermt2b | Vpermt2w | Vpermt2d | Vpermt2q | Vpermt2ps | Vpermt2pd
        | Vpshufb | Vpshufd | Vpshufhw | Vpshuflw | Vshufps | Vshufpd | Vshuff32x4 | Vshuff64x2 | Vshufi32x4 | Vshufi64x2
        | Vunpckhps | Vunpckhpd | Vunpcklps | Vunpcklpd | Vpunpckhbw | Vpunpckhwd | Vpunpckhdq | Vpunpckhqdq
        | Vpunpcklbw | Vpunpcklwd | Vpunpckldq | Vpunpcklqdq | Vpacksswb | Vpackssdw | Vpackuswb | Vpackusdw
        | Vinsertf32x4 | Vinsertf32x8 | Vinsertf64x2 | Vinsertf64x4 | Vinserti32x4 | Vinserti32x8 | Vinserti64x2
        | Vinserti64x4 | Vmovddup | Vmovshdup | Vmovsldup | Vbroadcastss | Vbroadcastsd | Vpbroadcastb | Vpbroadcastw
        | Vpbroadcastd | Vpbroadcastq | Vbroadcastf32x2 | Vbroadcastf32x4 | Vbroadcastf32x8 | Vbroadcastf64x2
        | Vbroadcastf64x4 | Vbroadcasti32x2 | Vbroadcasti32x4 | Vbroadcasti32x8 | Vbroadcasti64x2 | Vbroadcasti64x4)
}

#[rustfmt::skip]
fn is_packed(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic,
        Vcompressps | Vcompresspd | Vpcompressb | Vpcompressw | Vpcompressd | Vpcompressq
        | Vexpandps | Vexpandpd | Vpexpandb | Vpexpandw | Vpexpandd | Vpexpandq)
}

impl Shape {
    /// `None` for an access that touches all of its operand.
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let vector_mask = vector_mask(instruction).is_some();
        let by_register =
            instruction.has_op_mask() && !instruction.is_broadcast() && !reads_whole_operand(instruction.mnemonic());
        if !vector_mask && !by_register {
            return None;
        }
        let memory = instruction.memory_size();
        let element_bytes = if memory_operand(instruction).is_some() { memory.element_size() } else { 1 };
        let (mut elements, mut index_bytes) = (memory.size() / element_bytes, 0);
        if let Some(wide) = instruction.vsib() {
            index_bytes = if wide { 8 } else { 4 };
            let data = instruction.op_register(u32::from(instruction.op0_kind() == OpKind::Memory));
            elements = (instruction.memory_index().size() / index_bytes).min(data.size() / element_bytes);
        }
        Some(Self {
            elements: elements as u8,
            element_bytes: element_bytes as u8,
            index_bytes: index_bytes as u8,
            scale: instruction.memory_index_scale() as u8,
            vector_mask: vector_mask.into(),
            packed: is_packed(instruction.mnemonic()).into(),
            ..Self::default()
        })
    }
}

impl Translator<'_> {
    /// Stores the shape, the mask and the indexes in the context, and leaves the base address in r11.
    pub fn spill_vector_operands(&mut self, instruction: &Instruction, shape: &Shape) {
        let wide_mask = if shape.elements > 16 { Code::VEX_Kmovq_m64_kr } else { Code::VEX_Kmovw_m16_kr };
        match vector_mask(instruction) {
            Some(mask) => self.store(offset_of!(Context, mask), vector_store(mask), mask),
            None => self.store(offset_of!(Context, mask), wide_mask, instruction.op_mask()),
        }
        if instruction.is_vsib() {
            let indexes = instruction.memory_index();
            self.store(offset_of!(Context, indexes), vector_store(indexes), indexes);
        }
        self.hot.constant(R11, zerocopy::transmute!(*shape));
        self.hot.quad(op::STORE, R11, own(CONTEXT + offset_of!(Context, spill)));
        self.held[2] = Held::Nothing;
        match memory_operand(instruction) {
            Some(_) => self.address(instruction),
            None => self.hot.quad(op::LOAD, R11, register(RDI)),
        }
    }

    fn store(&mut self, field: usize, code: Code, source: Named) {
        let place = MemoryOperand::new(Named::None, Named::None, 1, (CONTEXT + field) as i64, 8, false, Named::GS);
        self.encode(&Instruction::with2(code, place, source).expect("the operands fit the code"));
    }
}

fn vector_store(source: Named) -> Code {
    match (source.size(), source.number() < 16) {
        (8, _) => Code::Movq_mmm64_mm,
        (16, true) => Code::Movdqu_xmmm128_xmm,
        (16, false) => Code::EVEX_Vmovdqu64_xmmm128_k1z_xmm,
        (32, true) => Code::VEX_Vmovdqu_ymmm256_ymm,
        (32, false) => Code::EVEX_Vmovdqu64_ymmm256_k1z_ymm,
        _ => Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm,
    }
}

/// The address and size of each run of bytes that the access at `base` touches.
pub fn pieces(context: &Context, base: u64) -> impl Iterator<Item = (u64, u64)> + use<> {
    let shape: Shape = zerocopy::transmute!(context.spill);
    let size = u64::from(shape.element_bytes);
    let mut selected = context.mask[0] & (u64::MAX >> (64 - shape.elements));
    if shape.vector_mask != 0 {
        let elements = context.mask.as_bytes().chunks(size as usize).take(shape.elements.into());
        selected = elements.enumerate().map(|(index, bytes)| u64::from(bytes[bytes.len() - 1] >> 7) << index).sum();
    }
    if shape.packed != 0 {
        selected = u64::MAX.unbounded_shr(64 - selected.count_ones());
    }
    let indexes = context.indexes;
    core::iter::from_fn(move || {
        let first = (selected != 0).then(|| selected.trailing_zeros())?;
        let (offset, count) = match shape.index_bytes {
            0 => (u64::from(first) * size, (selected >> first).trailing_ones()),
            4 => ((indexes[first as usize / 2] >> (first % 2 * 32)) as i32 as u64, 1),
            _ => (indexes[first as usize], 1),
        };
        selected &= u64::MAX.unbounded_shl(first + count);
        let scale = if shape.index_bytes == 0 { 1 } else { shape.scale.into() };
        Some((base.wrapping_add(offset.wrapping_mul(scale)), u64::from(count) * size))
    })
}
