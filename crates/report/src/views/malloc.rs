//! The allocator's own events and memory.

use crate::{Page, Show};
use memops_analysis::malloc::View;

impl Show for View {
    fn text(&self, _: &mut Page) {}

    fn cut(&mut self, _: usize) {}
}
