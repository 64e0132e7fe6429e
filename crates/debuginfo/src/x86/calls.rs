//! The functions that calls reach through the PLT and the GOT.

use crate::code::Target;
use crate::image::Image;
use crate::symbols::Word;
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

pub(super) fn decoder(image: &Image, address: u64) -> Decoder<'static> {
    Decoder::with_ip(64, image.file.bytes_at(address), address, DecoderOptions::NONE)
}

/// The target of a call or jump, when the file fixes it.
pub(super) fn fixed_target(image: &Image, instruction: &Instruction) -> Option<Target> {
    if instruction.op0_kind() != OpKind::NearBranch64 {
        return through_table(image, instruction);
    }
    let address = instruction.near_branch_target();
    let in_plt = image.file.section_at(address).is_some_and(|section| section.name.starts_with(".plt"));
    let stub = || {
        let jump = decoder(image, address).into_iter().take(3).find(|found| found.mnemonic() == Mnemonic::Jmp)?;
        through_table(image, &jump)
    };
    Some(in_plt.then(stub).flatten().unwrap_or(Target::Address(address)))
}

fn through_table(image: &Image, instruction: &Instruction) -> Option<Target> {
    match image.table_word(instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())?)? {
        Word::Address(address) => Some(Target::Address(address)),
        Word::Import(name) => Some(Target::Import(name)),
        _ => None,
    }
}

/// The target of the call that returns to `return_address`, when the file fixes it.
pub(crate) fn call_before(image: &Image, return_address: u64) -> Option<Target> {
    // Code cannot be decoded backwards, so the two encodings are tried, and only the start of a function is believed.
    [5, 6].into_iter().find_map(|length| {
        let call = decoder(image, return_address.checked_sub(length)?).decode();
        let is_call = call.mnemonic() == Mnemonic::Call && call.next_ip() == return_address;
        fixed_target(image, is_call.then_some(&call)?).filter(|&target| image.symbol_of(target).is_some())
    })
}
