//! One copy of each type, frame and stack, whichever recording it came from.

use memops_profile::{Frame, FrameId, Profile, Shape, StackId, StackNode, Type, TypeId};
use rustc_hash::FxHashMap;
use std::hash::Hash;

#[derive(Default)]
pub struct Tables {
    /// Keyed without their aliases, which depend on the modules that a run loaded.
    types: FxHashMap<Type, u32>,
    aliases: FxHashMap<TypeId, Vec<String>>,
    frames: FxHashMap<Frame, u32>,
    stacks: FxHashMap<StackNode, u32>,
}

/// From the ids of one recording to those of the result.
#[derive(Default)]
pub struct Ids {
    types: Vec<TypeId>,
    stacks: Vec<StackId>,
}

impl Ids {
    pub fn ty(&self, id: TypeId) -> TypeId {
        self.types[id.index()]
    }

    pub fn optional_type(&self, id: Option<TypeId>) -> Option<TypeId> {
        id.map(|id| self.ty(id))
    }

    pub fn stack(&self, id: Option<StackId>) -> Option<StackId> {
        id.map(|id| self.stacks[id.index()])
    }
}

impl Tables {
    pub fn add(&mut self, profile: &Profile) -> Ids {
        let mut ids = Ids::default();
        for ty in &profile.types {
            let mut key = Type { aliases: Vec::new(), ..ty.clone() };
            match &mut key.shape {
                Shape::Scalar => {}
                Shape::Array { element, .. } => *element = ids.ty(*element),
                Shape::Record { fields, .. } => fields.iter_mut().for_each(|field| field.ty = ids.ty(field.ty)),
            }
            let id = TypeId(intern(&mut self.types, key));
            let aliases = self.aliases.entry(id).or_default();
            let new: Vec<_> = ty.aliases.iter().filter(|alias| !aliases.contains(alias)).cloned().collect();
            aliases.extend(new);
            ids.types.push(id);
        }
        let frames: Vec<_> =
            profile.frames.iter().map(|frame| FrameId(intern(&mut self.frames, frame.clone()))).collect();
        for node in &profile.stacks {
            let node = StackNode { frame: frames[node.frame.index()], caller: ids.stack(node.caller) };
            ids.stacks.push(StackId(intern(&mut self.stacks, node)));
        }
        ids
    }

    pub fn into_profile(mut self) -> Profile {
        let with_aliases = |(id, ty)| Type { aliases: self.aliases.remove(&TypeId(id)).unwrap_or_default(), ..ty };
        let types = (0..).zip(in_order(self.types)).map(with_aliases).collect();
        Profile { types, frames: in_order(self.frames), stacks: in_order(self.stacks), ..Profile::default() }
    }
}

fn intern<T: Eq + Hash>(table: &mut FxHashMap<T, u32>, value: T) -> u32 {
    let next = table.len() as u32;
    *table.entry(value).or_insert(next)
}

fn in_order<T>(table: FxHashMap<T, u32>) -> Vec<T> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_unstable_by_key(|(_, index)| *index);
    entries.into_iter().map(|(value, _)| value).collect()
}
