//! The places in the code that access memory.

use crate::index::{Index, Key};
use crate::segment;
use crate::sync::Mutex;
use memops_wire::{Loss, Site};
use zerocopy::FromZeros;

/// By address. An instruction may have several, as may code that is rewritten or replaced.
pub static SITES: Mutex<Index> = Mutex::new(Index::new());

pub fn start() {
    segment::append(&segment::tables().sites, Site::new_zeroed());
}

/// The site's id, or zero when the table is full.
pub fn intern(site: Site) -> u32 {
    let (mut sites, key, table) = (SITES.lock(), Key::of(site.pc), &segment::tables().sites);
    if let Some(id) = sites.find(key, |id| *segment::get(table, id) == site) {
        return id;
    }
    let Some((id, _)) = segment::append(table, site) else {
        segment::report(Loss::Sites);
        return 0;
    };
    sites.add(key, id);
    super::log::note_new_site(id);
    id
}
