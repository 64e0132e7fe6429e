//! Gives each access of a window its object and its type.

mod locate;

use crate::lock;
use crate::process::ProcessNames;
use crate::types::{Shape, Ty};
use locate::Locator;
use memops_observed::advice::{self as observed, Traced};
use memops_observed::{Class, Offsets, Spot};
use memops_profile::advice::{Advice, LARGEST_INLINE_ARRAY, Placement, Touch, Window};
use rustc_hash::FxHashMap;

/// How often one site is looked up anew in one class, as when it moves on to another variable.
const MOST_LOOKUPS: u32 = 16;
/// A smaller array goes without its start, so that many small ones do not each add touches.
const LARGE_ARRAY_BYTES: u64 = 4096;
/// Once a recording has this many accesses, only a process that weighs much among the others adds more.
const ACCESSES_FOR_ALL: usize = 1 << 19;

/// What is known of one site in one class.
#[derive(Clone, Default)]
struct Source {
    locators: Vec<Locator>,
    lookups: u32,
    /// The offset and the width of the last lookup. Had it found a locator, none would be repeated.
    attempt: Option<(u64, u32)>,
    /// The site's last access in this window. Most are like it.
    last: Option<Last>,
}

#[derive(Clone, Copy)]
struct Last {
    offset: u64,
    key: Key,
    touch: u32,
}

/// A touch whose type is not yet in the profile.
type Key = (Option<Ty>, Placement, u32, u32);

impl Last {
    /// The start of an array depends on the address too, and an access with no type counts as a lookup.
    fn holds_for(&self, access: &Traced) -> bool {
        let (ty, placement, _, width) = self.key;
        (self.offset, width) == (access.offset, access.width)
            && ty.is_some()
            && !matches!(placement, Placement::Array { start: Some(_) })
    }
}

impl ProcessNames<'_> {
    pub fn advice(&self) -> Option<Advice> {
        let observed = self.observation.advice.as_ref()?;
        if !self.has_room_for(observed) {
            return Some(Advice::default());
        }
        let mut sources = vec![Source::default(); observed.sources.len()];
        let mut windows: Vec<_> = observed.windows.iter().map(|one| self.window(observed, one, &mut sources)).collect();
        windows.retain(|window| window.touches.iter().any(|touch| touch.ty.is_some()));
        Some(Advice { windows })
    }

    /// The size of a recording thereby grows only with the logarithm of its number of processes.
    fn has_room_for(&self, observed: &observed::Advice) -> bool {
        let processes = lock(&self.namer.processes);
        let kept = || processes.iter().flat_map(|process| &process.advice).flat_map(|advice| &advice.windows);
        let own = observed.windows.iter().map(|window| window.weight).fold(0, u64::saturating_add);
        kept().map(Window::access_count).sum::<usize>() < ACCESSES_FOR_ALL
            || own >= kept().map(|window| window.weight).fold(0, u64::saturating_add) / 2
    }

    fn window(&self, observed: &observed::Advice, window: &observed::Window, sources: &mut [Source]) -> Window {
        let mut indexes: FxHashMap<Key, u32> = FxHashMap::default();
        let (mut touches, mut accesses) = (Vec::new(), Vec::with_capacity(window.accesses.len()));
        sources.iter_mut().for_each(|source| source.last = None);
        for access in &window.accesses {
            let source = &mut sources[access.source as usize];
            let last = source.last.filter(|last| last.holds_for(access)).unwrap_or_else(|| {
                let found = self.record_of(observed, access, source);
                let key = found.map_or((None, Placement::Fixed, 0, access.width), |(ty, placement, offset)| {
                    (Some(ty), placement, offset, access.width)
                });
                let add = || {
                    let (ty, placement, offset, width) = key;
                    touches.push(Touch { ty: ty.map(|ty| self.type_id(ty)), placement, offset, width });
                    touches.len() as u32 - 1
                };
                let known = source.last.filter(|last| last.key == key).map(|last| last.touch);
                let touch = known.unwrap_or_else(|| *indexes.entry(key).or_insert_with(add));
                *source.last.insert(Last { offset: access.offset, key, touch })
            });
            accesses.push((last.touch, access.address.wrapping_sub(last.key.2.into())));
        }
        Window::new(window.weight, touches, &accesses)
    }

    /// The record that an access is in, and the offset in it.
    fn record_of(&self, all: &observed::Advice, access: &Traced, source: &mut Source) -> Option<(Ty, Placement, u32)> {
        let fit = |locator: &Locator| Some((*locator, locator.offset_in_object(access.offset)?));
        let (locator, offset) = source.locators.iter().find_map(fit).or_else(|| {
            source.lookups = Some(source.lookups + 1).filter(|&lookups| lookups <= MOST_LOOKUPS)?;
            let (site, class) = all.sources[access.source as usize];
            let attempt = Some((access.offset, access.width));
            if *self.class(class) == Class::Stack || std::mem::replace(&mut source.attempt, attempt) == attempt {
                return None;
            }
            let (named, _) = self.name(site, class, Offsets::single(access.offset), access.width.into());
            source.locators.push(self.locator(site, Spot { class, offset: access.offset }, &named)?);
            source.locators.last().and_then(fit)
        })?;
        let placement = match locator {
            Locator::Claimed { .. } => Placement::Pool,
            Locator::Spaced { fills_block: true, .. } => Placement::Block,
            Locator::Spaced { ty, first, stride, count, .. } if stride == ty.size => {
                array_at(access.address.wrapping_sub(access.offset - first), count.saturating_mul(stride))
            }
            Locator::Spaced { .. } => Placement::Fixed,
        };
        let (ty, placement, offset) = within_large_array(locator.ty(), placement, offset, access.address)?;
        Some((ty, placement, u32::try_from(offset).ok()?))
    }
}

fn array_at(start: u64, bytes: u64) -> Placement {
    Placement::Array { start: (bytes >= LARGE_ARRAY_BYTES).then_some(start) }
}

/// An element of a large or a flexible array is an object of its own, unless it is a scalar.
fn within_large_array(outer: Ty, placement: Placement, offset: u64, address: u64) -> Option<(Ty, Placement, u64)> {
    let mut found = (outer, placement, offset);
    let (mut ty, mut inner) = (outer, offset);
    while (ty.size > LARGEST_INLINE_ARRAY || ty.tail().is_some()) && ty.is_record() && !ty.has_arms() {
        let before = &ty.fields()[..ty.fields().partition_point(|field| field.offset <= inner)];
        let Some(field) = before.last() else { break };
        (ty, inner) = (field.ty, inner - field.offset);
        if let Shape::Array { count, .. } = ty.shape
            && (count.is_none() || ty.size > LARGEST_INLINE_ARRAY || inner >= ty.size)
        {
            let placement = array_at(address.wrapping_sub(inner), ty.size);
            ty = Some(ty.element()).filter(|element| element.is_record())?;
            inner = inner.checked_rem(ty.size)?;
            found = (ty, placement, inner);
        }
    }
    Some(found).filter(|&(ty, _, offset)| offset < ty.size)
}
