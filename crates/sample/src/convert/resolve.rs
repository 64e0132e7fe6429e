//! One sample, resolved: its stack, and the memory that its instruction touched.

use super::process::{Object, Touch};
use super::space::{AddressSpace, Location};
use crate::binary::Binary;
use crate::images::{ImageId, Images};
use crate::kernel::Kernel;
use crate::perf::{Context, Sample};
use crate::x86::{self, Access, Function, Target, Unwound};
use iced_x86::{Instruction, InstructionInfoFactory};
use memops_observed::Operand;
use rustc_hash::FxHashMap;

/// No compiler makes a longer one; a damaged table may claim it.
const LONGEST_FUNCTION: u64 = 16 << 20;

/// The functions that have had a sample, decoded once.
pub struct Code {
    functions: FxHashMap<(ImageId, u64), Function>,
    info: InstructionInfoFactory,
}

impl Default for Code {
    fn default() -> Self {
        Self { functions: FxHashMap::default(), info: InstructionInfoFactory::new() }
    }
}

pub struct Resolved {
    /// Innermost first, each with whether it was interrupted. Never empty.
    pub frames: Vec<(Location, bool)>,
    pub stack_was_cut: bool,
    pub touch: Option<Touch>,
}

pub struct Resolver<'a> {
    pub sample: &'a Sample,
    pub space: &'a AddressSpace,
    pub images: &'a Images,
    pub kernel: &'a Kernel,
}

impl<'a> Resolver<'a> {
    pub fn resolve(&self, code: &mut Code) -> Resolved {
        let sampled = self.locate(self.sample.ip, self.sample.context);
        let instruction = self.instruction(sampled, code);
        let charged = Location { address: instruction.map_or(sampled.address, |found| found.ip()), ..sampled };
        let unwound = self.unwind();
        let access = instruction.and_then(|instruction| Access::of(&instruction, &mut code.info));
        Resolved {
            frames: std::iter::once((charged, true)).chain(self.callers(&unwound)).collect(),
            stack_was_cut: unwound.cut,
            touch: match access {
                Some(access) => Some(self.touch(charged, &access, unwound.end)),
                None => self.undecoded_touch(sampled),
            },
        }
    }

    fn locate(&self, address: u64, context: Context) -> Location {
        match context {
            Context::User => self.space.code(address, self.images),
            Context::Kernel => {
                let (image, address) =
                    self.kernel.in_vmlinux(address, self.images).unwrap_or((self.kernel.unknown, address));
                Location { image: Some(image), address }
            }
            Context::Other => Location { image: None, address },
        }
    }

    /// The binary, if its instructions can be read.
    fn decodable(&self, location: Location) -> Option<&'a Binary> {
        self.images.binary(location.image?).filter(|binary| binary.is_native())
    }

    fn instruction(&self, sampled: Location, code: &mut Code) -> Option<Instruction> {
        let binary = self.decodable(sampled)?;
        if self.sample.precise {
            return x86::decode(binary.bytes_from(sampled.address)?, sampled.address);
        }
        let bounds = binary.function(sampled.address)?;
        let bytes =
            binary.bytes_from(bounds.start)?.get(..(bounds.end - bounds.start).min(LONGEST_FUNCTION) as usize)?;
        let function = code
            .functions
            .entry((sampled.image?, bounds.start))
            .or_insert_with(|| Function::decode(bytes, bounds.start));
        function.stalled(sampled.address, self.sample.registers()).copied()
    }

    fn unwind(&self) -> Unwound {
        let foreign = self
            .images
            .recorded
            .as_ref()
            .and_then(|recorded| recorded.architecture)
            .is_some_and(|machine| machine != x86::ARCHITECTURE);
        if self.sample.stack.is_empty() || foreign {
            return Unwound::default();
        }
        x86::unwind(&self.sample.user_registers, &self.sample.stack, |address| {
            let location = self.space.code(address, self.images);
            Some((self.decodable(location)?.frames(), location.address))
        })
    }

    /// The kernel's chain, then the user's frames from the copied stack if there is one.
    fn callers(&self, unwound: &Unwound) -> impl Iterator<Item = (Location, bool)> {
        let chain =
            self.sample.chain().filter(|&(_, context, _)| context != Context::User || unwound.frames.is_empty());
        let user = unwound.frames.iter().map(|&(address, interrupted)| (address, Context::User, interrupted));
        let mut frames = chain.chain(user).peekable();
        // Either starts with the sampled instruction, if it covers the sample's own context.
        frames.next_if(|&(_, context, _)| context == self.sample.context);
        frames.map(|(address, context, interrupted)| (self.locate(address, context), interrupted))
    }

    fn touch(&self, code: Location, access: &Access, frames_end: u64) -> Touch {
        let in_code_image = |address| code.image.and_then(|image| self.in_segment(image, address));
        let in_kernel = self.sample.context == Context::Kernel;
        let uses_frame = || {
            access.uses_frame_pointer()
                && self.decodable(code).is_some_and(|binary| x86::frame_pointer_is_set(binary.frames(), code.address))
        };
        // The registers of a precise sample may be those of a later instruction.
        let computed = || access.address(self.sample.registers()).filter(|_| !self.sample.precise);
        let place = match (
            access.target,
            self.sample.data_address.filter(|_| self.sample.precise || self.sample.source.is_some()),
        ) {
            (Target::Stack, _) => Some((Object::Stack, 0)),
            (Target::Fixed(address), _) => in_code_image(address),
            (Target::PerCpu(address), _) if in_kernel => in_code_image(address),
            _ if uses_frame() => Some((Object::Stack, 0)),
            (_, Some(address)) => Some(self.place(address, frames_end)),
            // Booting adds the slide to an absolute address in the code, so the file's instruction lacks it.
            _ if in_kernel && x86::is_in_kernel_image(access.displacement()) => computed().and_then(in_code_image),
            _ => computed().map(|address| self.place(address, frames_end)),
        };
        let (object, offset) = place.unwrap_or((Object::Unknown, 0));
        Touch { code, operand: access.operand, width: access.width, object, offset }
    }

    /// The hardware saw a load or a store, but the instruction is missing, foreign, or has no explicit operand.
    fn undecoded_touch(&self, sampled: Location) -> Option<Touch> {
        self.sample.source?;
        let (object, offset) = match self.sample.data_address {
            // Without an operand, only `push`, `pop`, `call` and `ret` reach memory.
            _ if self.sample.precise && self.decodable(sampled).is_some() => (Object::Stack, 0),
            Some(address) => self.place(address, 0),
            None => (Object::Unknown, 0),
        };
        // After a skid, the sampled instruction is another one, whose type would be a wrong name.
        let skidded = !self.sample.precise && self.decodable(sampled).is_some();
        let code = if skidded { Location { image: None, address: self.sample.ip } } else { sampled };
        Some(Touch { code, operand: Operand::Memory, width: 1, object, offset })
    }

    fn place(&self, address: u64, frames_end: u64) -> (Object, u64) {
        if x86::is_on_stack(self.sample, frames_end, address) {
            return (Object::Stack, 0);
        }
        let in_kernel = || self.kernel.in_vmlinux(address, self.images).filter(|_| x86::is_in_kernel_image(address));
        let linked = self.space.data(address, self.images).or_else(in_kernel);
        linked.and_then(|(image, linked)| self.in_segment(image, linked)).unwrap_or((Object::Mapped, address))
    }

    fn in_segment(&self, image: ImageId, address: u64) -> Option<(Object, u64)> {
        let start = self.images.binary(image)?.segment_start(address)?;
        Some((Object::Static(image, start), address - start))
    }
}
