//! What a function's arguments and result point to, by register.

use crate::code::{Register, Target};
use crate::dwarf::{Base, Entry, EntryId, Piece, Place};
use crate::image::Image;
use crate::shared::Cache;
use crate::types::{Extent, Referent, Types};
use crate::x86::{self, ARGUMENTS, LARGEST_IN_REGISTERS, WORD};
use crate::{Language, ScalarKind, Shape};

#[derive(Clone, Copy, Default)]
pub(crate) struct Signature {
    pub arguments: [Option<Referent>; ARGUMENTS.len()],
    pub result: Option<Referent>,
    pub never_returns: bool,
    pub returns: Returns,
}

/// Which registers hold a function's result.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Returns {
    #[default]
    TwoWords,
    OneWord,
    FirstArgument,
}

/// Library functions that a program may call with no description of them.
const NEVER_RETURN: [&str; 22] = [
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "quick_exit",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "pthread_exit",
    "__assert_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "_Unwind_Resume",
    "__cxa_throw",
    "__cxa_rethrow",
    "__cxa_throw_bad_array_new_length",
    "__cxa_bad_cast",
    "__cxa_call_unexpected",
    "__clang_call_terminate",
    "_ZSt9terminatev",
    "__libc_fatal",
];
/// `__tls_get_addr` is among these because its argument is lifted to the address that it returns.
const RETURN_FIRST_ARGUMENT: [&str; 9] = [
    "memcpy",
    "memmove",
    "memset",
    "strcpy",
    "strncpy",
    "__memcpy_chk",
    "__memmove_chk",
    "__memset_chk",
    "__tls_get_addr",
];

#[derive(Default)]
pub(crate) struct Signatures {
    defined: Cache<u64, Option<Signature>>,
    declared: Cache<EntryId, Signature>,
}

impl Signatures {
    /// The signature at `target`. `declaration` is what the call site says that it calls.
    pub fn of_call(&self, image: &Image, target: Target, declaration: Option<EntryId>) -> Signature {
        let described = image.types().and_then(|types| match target {
            Target::Address(address) => self.defined(types, address),
            Target::Import(_) => Some(self.declared(types, &types.dwarf.entry(declaration?)?)),
            _ => None,
        });
        let mut signature = described.unwrap_or_default();
        if let Some(name) = image.symbol_of(target) {
            signature.never_returns |=
                NEVER_RETURN.contains(&name) || (name.starts_with("_ZSt") && name.contains("__throw_"));
            if RETURN_FIRST_ARGUMENT.contains(&name) {
                signature.returns = Returns::FirstArgument;
            }
        }
        signature
    }

    pub fn defined(&self, types: &Types, address: u64) -> Option<Signature> {
        self.defined.get_or(address, || Some(read(types, &types.dwarf.function_at(address)?, Some(address))))
    }

    /// The signature of a declaration or of a function type.
    pub fn declared(&self, types: &Types, entry: &Entry) -> Signature {
        self.declared.get_or(entry.id, || read(types, entry, None))
    }
}

fn read(types: &Types, function: &Entry, start: Option<u64>) -> Signature {
    let parameters: Vec<Entry> =
        function.children().filter(|child| child.tag() == gimli::DW_TAG_formal_parameter).collect();
    let pieces: Vec<Vec<Piece>> = parameters.iter().map(|parameter| parameter.pieces(gimli::DW_AT_location)).collect();
    let mut signature =
        Signature { never_returns: function.holder(gimli::DW_AT_noreturn).is_some(), ..Signature::default() };
    let language = function.language();
    let result = function.type_id().and_then(|id| types.of(id));
    if language != Language::Rust && result.is_none_or(|ty| types.get(ty).size <= WORD) {
        signature.returns = Returns::OneWord;
    }
    let in_frame = |pieces: &Vec<Piece>| matches!(pieces[..], [Piece { code: None, place: Place::Memory(_), .. }]);
    // Optimisers drop and split the parameters of a function that they see whole, so the ABI is trusted only for
    // a declaration, and for code that keeps every parameter in its frame.
    let mut starts_with_parameter = false;
    match start.filter(|_| !pieces.iter().all(in_frame)) {
        Some(start) => {
            for (parameter, pieces) in parameters.iter().zip(&pieces) {
                for (at, piece) in pieces.iter().filter_map(|piece| Some((argument_at(piece, start)?, piece))) {
                    starts_with_parameter |= at == 0;
                    let ty = parameter.type_id().and_then(|id| types.of(id));
                    signature.arguments[at] = ty.and_then(|ty| match piece.place {
                        Place::Value(_) => types.referent_at(ty, piece.offset as i64),
                        _ => Some(Referent { ty, extent: Extent::One }),
                    });
                }
            }
        }
        None if language != Language::Rust => _ = by_convention(types, function, &parameters, &mut signature),
        None => {}
    }
    signature.result = result.and_then(|ty| {
        let in_registers = match types.get(ty) {
            found if matches!(found.shape, Shape::Scalar(_)) => true,
            found if language == Language::Rust && found.size == WORD => true,
            found => found.size <= LARGEST_IN_REGISTERS && (language == Language::C || starts_with_parameter),
        };
        types.referent_at(ty, 0).filter(|_| in_registers)
    });
    signature
}

/// The position of the argument register that holds a piece, or its address, when the function is entered.
fn argument_at(piece: &Piece, start: u64) -> Option<usize> {
    let (Place::Value(expression) | Place::Memory(expression)) = piece.place else { return None };
    let Some(Base::Register(number)) = expression.base().filter(|_| expression.constant == 0) else { return None };
    let register: Register = x86::register(number)?;
    piece.code.as_ref().is_none_or(|code| code.start == start).then_some(())?;
    ARGUMENTS.iter().position(|&argument| argument == register)
}

/// Assigns parameters to registers up to the first whose passing depends on more than its size.
fn by_convention(types: &Types, function: &Entry, parameters: &[Entry], signature: &mut Signature) -> Option<()> {
    let is_c = function.language() == Language::C;
    let mut registers = signature.arguments.iter_mut();
    if let Some(ty) = function.type_id().and_then(|id| types.of(id)).filter(|&ty| types.is_record(ty)) {
        if types.get(ty).size > LARGEST_IN_REGISTERS {
            *registers.next()? = Some(Referent { ty, extent: Extent::One });
        } else if !is_c {
            return None;
        }
    }
    for parameter in parameters {
        let id = types.of(parameter.type_id()?)?;
        let ty = types.get(id);
        match ty.shape {
            Shape::Scalar(ScalarKind::Float | ScalarKind::Vector) => {}
            Shape::Scalar(_) if ty.size <= WORD => *registers.next()? = types.referent_at(id, 0),
            Shape::Record { .. } if is_c && ty.size > LARGEST_IN_REGISTERS => {}
            _ => return None,
        }
    }
    Some(())
}
