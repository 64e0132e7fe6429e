//! The allocator's own events and memory.

use crate::findings::Finding;
use crate::merge::Ids;
use crate::{Error, Query};
use memops_profile::Profile;
use memops_profile::malloc::Malloc;
use serde::Serialize;

#[derive(Serialize)]
pub struct View {}

pub fn view(_: &Profile, _: &Query) -> Result<View, Error> {
    Ok(View {})
}

pub fn findings<'a>(_: &'a Profile, _: &Query) -> Vec<Finding<'a>> {
    Vec::new()
}

pub(crate) fn merge(_: &mut Malloc, _: Malloc, _: &Ids) {}
