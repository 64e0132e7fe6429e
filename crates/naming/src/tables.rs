//! The tables that the processes of a profile have in common.

use crate::join::Named;
use crate::types::{Shape, Ty};
use memops_profile as profile;
use memops_profile::{Frame, FrameId, Profile, StackId, StackNode, Subject, TypeId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Tables {
    /// Holds only types, frames and stacks.
    pub profile: Profile,
    type_ids: FxHashMap<Ty, TypeId>,
    texts: FxHashSet<Arc<str>>,
    /// By a hash of the frame's address and line, which spares its strings a second copy and a reading.
    frame_ids: FxHashMap<u64, FrameId>,
    stack_ids: FxHashMap<StackNode, StackId>,
}

impl Tables {
    /// Puts a type in the profile, after those that it contains.
    pub fn ty(&mut self, ty: Ty) -> TypeId {
        if let Some(&id) = self.type_ids.get(&ty) {
            return id;
        }
        let shape = match ty.shape {
            Shape::Scalar(_) => profile::Shape::Scalar,
            Shape::Array { element, count } => profile::Shape::Array { element: self.ty(element), count },
            Shape::Record { kind, .. } => {
                let fields = ty.fields().iter().map(|field| profile::Field {
                    name: field.name.clone(),
                    role: field.role,
                    ty: self.ty(field.ty),
                    spelling: field.spelling.clone(),
                    offset: field.offset,
                    bits: field.bits,
                    align: field.align,
                });
                profile::Shape::Record { kind, fields: fields.collect() }
            }
        };
        let id = TypeId(self.profile.types.len() as u32);
        let (name, aliases) = (ty.name.clone(), Vec::new());
        self.profile.types.push(profile::Type {
            name,
            aliases,
            language: ty.language,
            size: ty.size,
            align: ty.align,
            shape,
        });
        self.type_ids.insert(ty, id);
        id
    }

    pub fn subject(&mut self, named: Named) -> Subject {
        match named {
            Named::Members { ty, paths } => {
                Subject::Members { ty: self.ty(ty), paths: paths.into_iter().map(|path| path.into_vec()).collect() }
            }
            Named::Scalar { variable, ty } => Subject::Scalar { variable, ty: self.ty(ty) },
            Named::Unknown(reason) => Subject::Unknown(reason),
        }
    }

    pub fn has_type(&self, ty: Ty) -> bool {
        self.type_ids.contains_key(&ty)
    }

    pub fn add_aliases(&mut self, ty: Ty, aliases: &[String]) {
        let id = self.ty(ty);
        let known = &mut self.profile.types[id.index()].aliases;
        *known = known.drain(..).chain(aliases.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect();
    }

    /// The one copy of a text that frames share.
    pub fn text(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let new = Arc::from(text);
            self.texts.insert(Arc::clone(&new));
            new
        })
    }

    pub fn frame(&mut self, frame: Frame) -> FrameId {
        let (frames, mut key) = (&mut self.profile.frames, FxBuildHasher.hash_one((frame.address, frame.line)));
        loop {
            let id = *self.frame_ids.entry(key).or_insert(FrameId(frames.len() as u32));
            match frames.get(id.index()) {
                Some(known) if *known == frame => return id,
                Some(_) => key = key.wrapping_add(1),
                None => {
                    frames.push(frame);
                    return id;
                }
            }
        }
    }

    /// The stack on which `frames`, innermost first, lie above `caller`.
    pub fn stack(&mut self, frames: &[FrameId], caller: Option<StackId>) -> Option<StackId> {
        frames.iter().rev().fold(caller, |caller, &frame| {
            let node = StackNode { frame, caller };
            Some(*self.stack_ids.entry(node).or_insert_with(|| {
                self.profile.stacks.push(node);
                StackId(self.profile.stacks.len() as u32 - 1)
            }))
        })
    }

    /// A stack with one more frame, for a caller that asks only once for each. No other stack will share either.
    pub fn own_stack(&mut self, frame: Frame, caller: Option<StackId>) -> StackId {
        let Profile { frames, stacks, .. } = &mut self.profile;
        stacks.push(StackNode { frame: FrameId(frames.len() as u32), caller });
        frames.push(frame);
        StackId(stacks.len() as u32 - 1)
    }

    /// A stack's innermost frame, and the rest of it.
    pub fn top(&self, stack: StackId) -> (&Frame, Option<StackId>) {
        let node = self.profile.stacks[stack.index()];
        (&self.profile.frames[node.frame.index()], node.caller)
    }
}
