//! The questions that the join asks of a module's code.

use crate::claim::{Claim, SILENCE, Testimony, reconcile};
use crate::lock;
use crate::locks::is_lock_function;
use crate::modules::ModuleNames;
use crate::types::Ty;
use memops_debuginfo as debuginfo;
use memops_debuginfo::Pointee;
use memops_observed::Operand;

/// What a caller makes of a block that a call returned.
#[derive(Clone, Copy)]
pub(crate) struct CallResult {
    /// A type and its offset in the block.
    pub ty: Option<(Ty, u64)>,
    pub in_array: bool,
    /// The caller hands the block on to its own caller, less a header of this many bytes.
    pub returned: Option<u64>,
}

impl ModuleNames {
    /// Like the types in it, a testimony is never freed.
    pub fn testimony(&self, address: u64, operand: Operand) -> &'static Testimony {
        let Some(debug) = self.debug().filter(|debug| debug.has_debug_info()) else { return &SILENCE };
        self.testimonies.get((address, operand), || {
            let (testimony, mut distinct) = (self.question(debug, address, operand), lock(&self.distinct_testimonies));
            distinct.get(&testimony).copied().unwrap_or_else(|| {
                let new = &*Box::leak(Box::new(testimony));
                distinct.insert(new);
                new
            })
        })
    }

    fn question(&self, debug: &debuginfo::Module, address: u64, operand: Operand) -> Testimony {
        let described = debug.describes(address.saturating_sub(is_call(operand).into()));
        let Some(asked) = asked_operand(debug, address, operand) else {
            return Testimony { described, ..Testimony::default() };
        };
        let evidence = debug.evidence(address, asked);
        let views: Vec<_> = evidence.pointees.iter().filter_map(|pointee| self.claim(debug, pointee)).collect();
        Testimony {
            scalar: views.iter().find(|view| !view.ty.is_record() && !view.is_untyped()).map(|view| view.ty),
            claims: reconcile(views),
            kind: evidence.kind,
            target: evidence.value_pointee.map(|id| self.ty(debug, id)),
            displacement: evidence.displacement.and_then(|offset| offset.try_into().ok()),
            described,
        }
    }

    fn claim(&self, debug: &debuginfo::Module, pointee: &Pointee) -> Option<Claim> {
        let offset = u64::try_from(pointee.offset).ok().filter(|_| pointee.inside)?;
        let claim = Claim {
            index: pointee.index,
            in_array: pointee.in_array,
            variable: pointee.variable.clone(),
            ..Claim::new(self.ty(debug, pointee.ty), offset, pointee.source)
        };
        claim.folded()
    }

    pub fn call_result(&self, return_address: u64) -> CallResult {
        let Some(debug) = self.debug() else { return CallResult { ty: None, in_array: false, returned: None } };
        self.results.get(return_address, || {
            let pointees = debug.call_result(return_address);
            let best = pointees.iter().filter(|pointee| pointee.offset <= 0).min_by_key(|pointee| {
                // The block may well be seen as bytes too.
                !self.ty(debug, pointee.ty).element().is_record()
            });
            CallResult {
                ty: best.map(|pointee| (self.ty(debug, pointee.ty).element(), pointee.offset.unsigned_abs())),
                in_array: best.is_some_and(|pointee| pointee.in_array),
                returned: debug.returns_call_result(return_address),
            }
        })
    }
}

/// Whether a site's address is a return address.
pub(crate) fn is_call(operand: Operand) -> bool {
    matches!(operand, Operand::CallArgument(_) | Operand::SystemCall)
}

/// After a tail call, the call before the return address is one of another function, whose arguments say nothing.
fn asked_operand(debug: &debuginfo::Module, address: u64, operand: Operand) -> Option<debuginfo::Operand> {
    const BUFFER_IS_SECOND: [&str; 10] =
        ["read", "write", "pread", "pwrite", "pread64", "pwrite64", "recv", "send", "recvfrom", "sendto"];
    match operand {
        Operand::Memory => Some(debuginfo::Operand::Memory),
        Operand::StringSource => Some(debuginfo::Operand::StringSource),
        Operand::StringDestination => Some(debuginfo::Operand::StringDestination),
        Operand::CallArgument(index) => {
            let callee = debug.callee(address)?;
            (is_string_function(&callee) || is_lock_function(&callee))
                .then_some(debuginfo::Operand::CallArgument(index))
        }
        Operand::SystemCall => {
            BUFFER_IS_SECOND.contains(&debug.callee(address)?.as_str()).then_some(debuginfo::Operand::CallArgument(1))
        }
    }
}

fn is_string_function(name: &str) -> bool {
    const NAMES: &str = "memcpy memmove mempcpy memccpy memset memcmp memcmpeq memchr memrchr rawmemchr memmem bcmp bcopy \
        bzero explicit_bzero strlen strnlen strcpy strncpy stpcpy stpncpy strcat strncat strcmp strncmp strcasecmp \
        strncasecmp strchr strchrnul strrchr strstr strspn strcspn strpbrk wmemcpy wmemmove wmemset wmemcmp wmemchr \
        wcslen wcsnlen wcscpy wcscmp wcsncmp wcschr wcsrchr";
    let name = name.trim_start_matches('_').trim_end_matches("_chk");
    NAMES.split(' ').any(|known| known == name)
}
