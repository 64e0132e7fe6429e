//! Lines that allocate a block only to free it again.

use super::{Blocks, LineBlocks, by_line, sites};
use crate::findings::{Finding, FindingKind};
use crate::{Query, cost, words};
use memops_profile::Profile;

const FEWEST_TEMPORARIES: u64 = 5000;
const FEWEST_IN_A_SITE: u64 = 10;
const LEAST_SHARE_OF_BLOCKS: f64 = 0.05;

pub fn findings<'a>(profile: &'a Profile, query: &Query) -> Vec<Finding<'a>> {
    let mut sites = sites(profile, &query.skip);
    let all_blocks = words::total(sites.iter().map(|site| site.blocks.blocks));
    // A line's long-lived blocks say nothing about the size of its temporary ones.
    sites.retain(|site| site.blocks.temporary_blocks >= FEWEST_IN_A_SITE);
    let matters = |count| count >= FEWEST_TEMPORARIES && words::share(count, all_blocks) >= LEAST_SHARE_OF_BLOCKS;
    (by_line(&sites).into_iter().filter(|line| matters(line.blocks.temporary_blocks)))
        .map(|LineBlocks { source: origin, blocks }| Finding {
            kind: FindingKind::TemporaryAllocations,
            subject: origin.function(),
            text: format!(
                "{origin} allocates and at once frees {} of {}: {} of all allocations",
                words::plural(blocks.temporary_blocks, "block"),
                blocks.sizes(),
                words::percent(blocks.temporary_blocks, all_blocks),
            ),
            source: Some(origin),
            fix: fix(&blocks).into(),
            more: ["heap", "--sort", "temporary"].map(String::from).into(),
            cost_ns: blocks.temporary_blocks.saturating_mul(cost::ALLOCATION_NS),
        })
        .collect()
}

fn fix(blocks: &Blocks) -> &'static str {
    const FITS_ON_THE_STACK: u64 = 4096;
    if blocks.reallocs > blocks.blocks / 2 {
        "Reserve the final size at the start, or grow by doubling"
    } else if blocks.max_size <= FITS_ON_THE_STACK {
        "Keep the object on the stack, or allocate it once and reuse it"
    } else {
        "Allocate the buffer once and reuse it"
    }
}
