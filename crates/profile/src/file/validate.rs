//! The invariants that let every view index and recurse without checking.

use super::ids;
use crate::{HistogramRun, Process, Profile, Shape, Subject, Type, TypeId};

/// With `MAX_TYPE_DEPTH`, this keeps the sum of the offsets on any path within 64 bits.
const MAX_TYPE_BYTES: u64 = 1 << 53;
const MAX_TYPE_DEPTH: u32 = 1000;

pub fn tables(profile: &Profile) -> Result<(), String> {
    ids::check(profile, profile)?;
    let mut stacks = profile.stacks.iter().enumerate();
    if let Some((index, _)) = stacks.find(|(index, node)| node.caller.is_some_and(|caller| caller.index() >= *index)) {
        return Err(format!("stack {index} does not come after its caller"));
    }
    let mut depths = Vec::with_capacity(profile.types.len());
    for ty in &profile.types {
        depths.push(depth_of(ty, &depths).map_err(|cause| format!("type `{}` {cause}", ty.name))?);
    }
    Ok(())
}

/// `earlier` has the depths of the types that come before this one, which are all that it may contain.
fn depth_of(ty: &Type, earlier: &[u32]) -> Result<u32, &'static str> {
    if ty.size > MAX_TYPE_BYTES || ty.fields().iter().any(|field| field.offset > MAX_TYPE_BYTES) {
        return Err("is larger than any address space");
    }
    let parts: Vec<TypeId> = match &ty.shape {
        Shape::Array { element, .. } => vec![*element],
        _ => ty.fields().iter().map(|field| field.ty).collect(),
    };
    let mut depth = 0;
    for part in parts {
        depth = depth.max(1 + earlier.get(part.index()).ok_or("does not come after the types that it contains")?);
    }
    if depth > MAX_TYPE_DEPTH { Err("is nested more than 1,000 deep") } else { Ok(depth) }
}

pub fn process(process: &Process, tables: &Profile) -> Result<(), String> {
    ids::check(process, tables)?;
    for run in process.runs() {
        if let Subject::Members { ty, paths } = &run[0].subject
            && paths.iter().any(|path| tables.fields_on(*ty, path).count() != path.len())
        {
            return Err(format!("an access names a member that `{}` does not have", tables.type_name(*ty)));
        }
    }
    let sites = process.heap.iter().flat_map(|heap| &heap.sites);
    let mut histograms = sites.filter_map(|site| site.usage.as_ref()?.histogram.as_deref());
    if histograms.all(runs_are_in_order) { Ok(()) } else { Err("the runs of a histogram overlap".into()) }
}

fn runs_are_in_order(runs: &[HistogramRun]) -> bool {
    runs.iter().try_fold(0, |end, run| run.offset.checked_add(run.length).filter(|_| run.offset >= end)).is_some()
}
