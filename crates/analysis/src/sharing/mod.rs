//! Cache lines that threads share.

use crate::findings::Finding;
use crate::merge::Ids;
use crate::{Error, Query};
use memops_profile::Profile;
use memops_profile::sharing::Sharing;
use serde::Serialize;

#[derive(Serialize)]
pub struct View {}

pub fn view(_: &Profile, _: &Query) -> Result<View, Error> {
    Ok(View {})
}

pub fn findings<'a>(_: &'a Profile, _: &Query) -> Vec<Finding<'a>> {
    Vec::new()
}

pub(crate) fn merge(_: &mut Sharing, _: Sharing, _: &Ids) {}
