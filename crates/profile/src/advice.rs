//! Windows of consecutive accesses, which can be replayed under another layout.

use crate::{Profile, Shape, TypeId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A member that is an array of more than this is traced as objects of its own.
pub const LARGEST_INLINE_ARRAY: u64 = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Advice {
    pub windows: Vec<Window>,
}

/// What decides an object's address, and so where it goes when its size changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Placement {
    /// It stays where it is.
    Fixed,
    /// It is alone in a heap block.
    Block,
    /// It lies among others of its type, in memory that the program divides itself.
    Pool,
    /// It is an element. Only a large array has its start.
    Array { start: Option<u64> },
}

/// A kind of access: some bytes of any object of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Touch {
    /// The outermost record, or `None` for memory that no layout can move.
    pub ty: Option<TypeId>,
    pub placement: Placement,
    pub offset: u32,
    pub width: u32,
}

/// Consecutive accesses of one thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// The first-level misses of the run that it stands for.
    pub weight: u64,
    pub touches: Vec<Touch>,
    /// For each access, an index into `touches`.
    sequence: Vec<u32>,
    /// For each access, how far its object is from the last one of its type. Most are zero or repeat, and compress.
    moves: Vec<i64>,
}

impl Window {
    /// An access is an index into `touches` and the address of its object.
    pub fn new(weight: u64, touches: Vec<Touch>, accesses: &[(u32, u64)]) -> Self {
        let (streams, mut last) = (streams(&touches), vec![0; touches.len()]);
        let step = |&(touch, object): &(u32, u64)| {
            object.wrapping_sub(std::mem::replace(&mut last[streams[touch as usize]], object)) as i64
        };
        let moves = accesses.iter().map(step).collect();
        Self { weight, touches, sequence: accesses.iter().map(|access| access.0).collect(), moves }
    }

    /// As they were given to [`Window::new`], up to the first whose touch is not in the table.
    pub fn accesses(&self) -> Vec<(u32, u64)> {
        let (streams, mut last) = (streams(&self.touches), vec![0u64; self.touches.len()]);
        let mut accesses = Vec::with_capacity(self.sequence.len());
        for (&touch, &step) in self.sequence.iter().zip(&self.moves) {
            let Some(&stream) = streams.get(touch as usize) else { break };
            last[stream] = last[stream].wrapping_add(step as u64);
            accesses.push((touch, last[stream]));
        }
        accesses
    }

    pub fn access_count(&self) -> usize {
        self.sequence.len()
    }

    /// Gives the types the ids that they have in another profile.
    pub fn renumber(&mut self, new_id: impl Fn(TypeId) -> TypeId) {
        let accesses = self.accesses();
        let touches = self.touches.iter().map(|touch| Touch { ty: touch.ty.map(&new_id), ..*touch });
        *self = Self::new(self.weight, touches.collect(), &accesses);
    }
}

/// For each touch, the first that has its type. One with no type stands alone.
fn streams(touches: &[Touch]) -> Vec<usize> {
    let mut first = FxHashMap::default();
    let stream = |(index, touch): (usize, &Touch)| touch.ty.map_or(index, |ty| *first.entry(ty).or_insert(index));
    touches.iter().enumerate().map(stream).collect()
}

impl Profile {
    /// Whether windows have the accesses to a member of this type apart from those to the record around it.
    pub fn is_traced_apart(&self, id: TypeId) -> bool {
        let ty = self.ty(id);
        matches!(ty.shape, Shape::Array { count, .. } if count.is_none() || ty.size > LARGEST_INLINE_ARRAY)
    }
}
