//! Searching a large table, in which most questions come in order.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many rows to each side of the last answer are tried first.
const NEAR: usize = 8;

pub(super) struct Sorted<T: 'static> {
    pub rows: &'static [T],
    last: AtomicUsize,
}

impl<T> Sorted<T> {
    pub fn new(rows: &'static [T]) -> Self {
        Self { rows, last: AtomicUsize::new(0) }
    }

    /// The rows after those that are `before`.
    pub fn from(&self, before: impl Fn(&T) -> bool) -> &'static [T] {
        let last = self.last.load(Relaxed);
        let (start, end) = (last.saturating_sub(NEAR), self.rows.len().min(last + NEAR));
        let position = match self.rows[start..end].partition_point(&before) {
            inner if inner != 0 && start + inner != end => start + inner,
            _ => self.rows.partition_point(before),
        };
        self.last.store(position, Relaxed);
        &self.rows[position..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_does_not_depend_on_the_one_before() {
        let rows = Vec::from_iter((0..300).map(|row| row / 3)).leak();
        let sorted = Sorted::new(rows);
        for (first, second) in (0..102).flat_map(|first| (0..102).map(move |second| (first, second))) {
            sorted.from(|&row| row < first);
            assert_eq!(sorted.from(|&row| row < second).len(), 300 - 3 * second.min(100));
        }
    }
}
