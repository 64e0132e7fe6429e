//! The analyses of the functions that were asked about lately.
//!
//! An analysis takes a hundred times the room of its code, and most are of no more use once their function has run.

use crate::dwarf::EntryId;
use crate::flow::Analysis;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Past this many instructions in all, the analyses that have gone unused longest are dropped.
const MOST_STEPS: usize = 9_000;
/// The same, once time matters more than memory.
const MOST_STEPS_IN_HASTE: usize = 100_000;
/// Once this many instructions of one function have been analysed again, it is kept for good, which bounds that work.
/// So is one that would push out all the others.
const MOST_REPEATED_STEPS: usize = 10_000;

/// A function, by its description or else by the address of its symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FunctionId {
    Described(EntryId),
    Symbol(u64),
}

/// A thread that asks while another analyses waits for its result.
pub(crate) type Shared = Arc<OnceLock<Option<Analysis>>>;

#[derive(Default)]
pub(crate) struct Analyses(Mutex<State>);

#[derive(Default)]
struct State {
    functions: FxHashMap<FunctionId, Function>,
    /// Those whose analyses may be dropped, with their sizes.
    droppable: Vec<(FunctionId, usize)>,
    steps: usize,
    questions: u64,
    in_haste: bool,
}

#[derive(Default)]
struct Function {
    analysis: Option<Shared>,
    times: usize,
    last_question: u64,
}

impl Analyses {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hasten(&self) {
        self.state().in_haste = true;
    }

    pub fn has(&self, id: FunctionId) -> bool {
        self.state().functions.get(&id).is_some_and(|function| function.analysis.is_some())
    }

    /// The result is set.
    pub fn get_or(&self, id: FunctionId, analyse: impl FnOnce() -> Option<Analysis>) -> Shared {
        let shared = self.state().question(id);
        shared.get_or_init(|| {
            let analysis = analyse()?;
            let dropped = self.state().admit(id, analysis.step_count());
            // Freeing takes long enough to hold up the other threads.
            drop(dropped);
            Some(analysis)
        });
        shared
    }
}

impl State {
    fn question(&mut self, id: FunctionId) -> Shared {
        self.questions += 1;
        let function = self.functions.entry(id).or_default();
        function.last_question = self.questions;
        function.analysis.get_or_insert_default().clone()
    }

    /// Counts a new analysis, and returns those that make room for it.
    fn admit(&mut self, id: FunctionId, steps: usize) -> Vec<Shared> {
        let function = self.functions.entry(id).or_default();
        function.times += 1;
        if steps > MOST_STEPS || (function.times - 1) * steps >= MOST_REPEATED_STEPS {
            return Vec::new();
        }
        let (mut dropped, most) = (Vec::new(), if self.in_haste { MOST_STEPS_IN_HASTE } else { MOST_STEPS });
        self.steps += steps;
        if self.steps > most {
            self.droppable.sort_by_cached_key(|(id, _)| std::cmp::Reverse(self.functions[id].last_question));
            while let Some((old, steps)) = self.droppable.pop_if(|_| self.steps > most - most / 8) {
                self.steps -= steps;
                dropped.extend(self.functions.get_mut(&old).and_then(|function| function.analysis.take()));
            }
        }
        self.droppable.push((id, steps));
        dropped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks about functions of a third of the room each, and says which had to be analysed.
    fn analysed(functions: &[u64]) -> Vec<u64> {
        let mut state = State::default();
        let is_new = |&address: &u64| {
            let id = FunctionId::Symbol(address);
            let is_new = state.question(id).set(None).is_ok();
            is_new.then(|| state.admit(id, MOST_STEPS / 3)).is_some()
        };
        functions.iter().copied().filter(is_new).collect()
    }

    #[test]
    fn the_analyses_unused_longest_go_first() {
        assert_eq!(analysed(&[1, 2, 3, 1, 4, 1, 2]), [1, 2, 3, 4, 2]);
    }

    #[test]
    fn no_function_is_analysed_over_and_over() {
        let rounds = analysed(&[1, 2, 3, 4, 5, 6].repeat(20));
        assert_eq!(
            rounds.iter().filter(|&&function| function == 1).count(),
            1 + MOST_REPEATED_STEPS.div_ceil(MOST_STEPS / 3)
        );
    }
}
