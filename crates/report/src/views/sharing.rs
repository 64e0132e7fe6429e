//! Cache lines that threads share.

use crate::{Page, Show};
use memops_analysis::sharing::View;

impl Show for View {
    fn text(&self, _: &mut Page) {}

    fn cut(&mut self, _: usize) {}
}
