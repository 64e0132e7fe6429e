//! Windows of accesses, for advice on layouts.

use crate::{Page, Show};
use memops_analysis::advice::View;

impl Show for View {
    fn text(&self, _: &mut Page) {}

    fn cut(&mut self, _: usize) {}
}
