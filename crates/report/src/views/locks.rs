//! Locks and waits.

use crate::{Page, Show};
use memops_analysis::locks::View;

impl Show for View {
    fn text(&self, _: &mut Page) {}

    fn cut(&mut self, _: usize) {}
}
