//! Replays the recorded windows through the cache model, as they were and under another layout.

use super::cache::Cache;
use super::relocate::Relocation;
use memops_profile::advice::Window;
use memops_profile::{CacheLevel, Profile};
use rayon::prelude::*;
use std::cmp::Reverse;

pub const MOST_WINDOWS: usize = 32;
/// A window starts with an empty cache. Its accesses count once it has missed this many times the cache's lines.
const WARM_UP: u64 = 2;

pub struct Replay<'a> {
    level: CacheLevel,
    pub windows: Vec<Replayed<'a>>,
}

/// A window under the present layout.
pub struct Replayed<'a> {
    pub window: &'a Window,
    /// A touch and the address of its object.
    pub accesses: Vec<(u32, u64)>,
    /// By access.
    pub misses: Vec<u32>,
    /// The first access that counts.
    pub warm: usize,
    /// The misses of the run that each counted miss stands for.
    pub scale: f64,
    /// By touch.
    pub fetches: Vec<Fetches>,
}

#[derive(Clone, Copy, Default)]
pub struct Fetches {
    pub misses: u64,
    /// Of the lines that the touch fetched: how many left the cache in the window, and the bytes used until then.
    pub evicted: u64,
    pub used_bytes: u64,
}

/// Estimated misses of the whole run, before and after.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// On the objects that change.
    pub own: [f64; 2],
    pub others: [f64; 2],
    /// How many replayed misses the first estimate rests on.
    pub basis: u64,
}

impl<'a> Replay<'a> {
    /// `None` when no cache was modelled.
    pub fn new(profile: &'a Profile) -> Option<Self> {
        let level = profile.run.cache?.l1;
        let advice = profile.processes.iter().flat_map(|process| &process.advice);
        let mut windows: Vec<_> = advice.flat_map(|advice| &advice.windows).collect();
        windows.sort_by_key(|window| Reverse(window.weight));
        let windows = windows.into_par_iter().take(MOST_WINDOWS).map(|window| Replayed::new(window, level));
        Some(Self { level, windows: windows.collect() })
    }

    pub fn under(&self, relocation: &Relocation) -> Outcome {
        let counted: Vec<_> = self.windows.par_iter().map(|replayed| replayed.under(relocation, self.level)).collect();
        let mut outcome = Outcome::default();
        for (replayed, counted) in self.windows.iter().zip(counted) {
            let Some([before, after]) = counted else { continue };
            outcome.basis += before[0];
            for (sums, which) in [(&mut outcome.own, 0), (&mut outcome.others, 1)] {
                sums[0] += before[which] as f64 * replayed.scale;
                sums[1] += after[which] as f64 * replayed.scale;
            }
        }
        outcome
    }
}

impl<'a> Replayed<'a> {
    /// The misses before and after, each on the objects that change and on the others. `None` when none changes.
    fn under(&self, relocation: &Relocation, level: CacheLevel) -> Option<[[u64; 2]; 2]> {
        let touches = &self.window.touches;
        let moves: Vec<_> = touches.iter().map(|touch| relocation.pieces(touch)).collect();
        moves.iter().find(|moved| moved.is_some())?;
        let (mut before, mut after) = ([0; 2], [0; 2]);
        for (moved, fetches) in moves.iter().zip(&self.fetches) {
            before[usize::from(moved.is_none())] += fetches.misses;
        }
        let mut cache = Cache::new(level);
        for (index, &(touch, object)) in self.accesses.iter().enumerate() {
            if index == self.warm {
                after = [0; 2];
            }
            let (moved, touch) = (&moves[touch as usize], &touches[touch as usize]);
            let Some(pieces) = moved else {
                let address = object.wrapping_add(touch.offset as u64);
                cache.access(address, touch.width as u64, |_, missed, _| after[1] += missed as u64);
                continue;
            };
            for piece in pieces {
                let address = piece.address(touch.placement, object);
                cache.access(address, piece.length, |_, missed, _| after[0] += missed as u64);
            }
        }
        Some([before, after])
    }

    fn new(window: &'a Window, level: CacheLevel) -> Self {
        let (accesses, mut cache) = (window.accesses(), Cache::new(level));
        let mut fetches = vec![Fetches::default(); window.touches.len()];
        // By slot: the touch that fetched its line, and the bytes used since.
        let mut residents = vec![(0, 0u64); cache.capacity()];
        let mut misses = Vec::with_capacity(accesses.len());
        for &(index, object) in &accesses {
            let (touch, mut own_misses) = (&window.touches[index as usize], 0);
            cache.access(object.wrapping_add(touch.offset as u64), touch.width as u64, |slot, missed, bytes| {
                let (fetcher, used) = &mut residents[slot];
                if missed {
                    fetches[*fetcher].evicted += (*used != 0) as u64;
                    fetches[*fetcher].used_bytes += used.count_ones() as u64;
                    (*fetcher, *used, own_misses) = (index as usize, 0, own_misses + 1);
                }
                *used |= bytes;
            });
            misses.push(own_misses);
        }
        let all: u64 = misses.iter().map(|&count| u64::from(count)).sum();
        let (discarded, mut seen, mut warm) = ((WARM_UP * cache.capacity() as u64).min(all / 2), 0, 0);
        while warm < misses.len() && seen + u64::from(misses[warm]) <= discarded {
            (seen, warm) = (seen + u64::from(misses[warm]), warm + 1);
        }
        for (&(touch, _), &count) in accesses[warm..].iter().zip(&misses[warm..]) {
            fetches[touch as usize].misses += count as u64;
        }
        let scale = if all > seen { window.weight as f64 / (all - seen) as f64 } else { 0.0 };
        Self { window, accesses, misses, warm, scale, fetches }
    }
}
