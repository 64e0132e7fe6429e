//! The places in the code that access memory.

use crate::sync::Mutex;
use crate::{Map, new_map, segment};
use memops_wire::{Loss, Site};
use zerocopy::FromZeros;

/// By module, address, operand, direction and width. Code that is rewritten may have other accesses at one address.
type Key = (u32, u64, u8, u8, u16);

pub static SITES: Mutex<Map<Key, u32>> = Mutex::new(new_map());

pub fn start() {
    segment::append(&segment::tables().sites, Site::new_zeroed());
}

/// The site's id, or zero when the table is full.
pub fn intern(site: Site) -> u32 {
    let mut sites = SITES.lock();
    let key = (site.module, site.pc, site.operand, site.direction, site.width);
    if let Some(&id) = sites.get(&key) {
        return id;
    }
    let Some((id, _)) = segment::append(&segment::tables().sites, site) else {
        segment::report(Loss::Sites);
        return 0;
    };
    sites.insert(key, id);
    super::log::note_new_site(id);
    id
}
