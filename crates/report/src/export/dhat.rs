//! The file that Valgrind's DHAT writes and its `dh_view.html` reads, in version 2.

use super::{Export, NO_STACK};
use memops_analysis::heap::{Blocks, Site};
use memops_analysis::{Source, words};
use memops_profile::{HistogramRun, Mode, Profile};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// The viewer shows this count as infinite, and refuses a larger one.
const SATURATED: u64 = 0xffff;
/// The viewer prints a count for every byte.
const LARGEST_HISTOGRAM: u64 = 1 << 20;
/// The viewer calls a block short-lived up to this many microseconds.
const SHORT_LIFE: u64 = 10;

/// The blocks of one stack. The viewer refuses a stack that stands twice, so types are added up.
struct Point {
    blocks: Blocks,
    histogram: Option<Vec<HistogramRun>>,
}

pub fn write(profile: &Profile, sites: &[Site]) -> Export {
    let mut frames = Frames { names: vec!["[root]".into()], known: HashMap::new() };
    let mut points: BTreeMap<Vec<usize>, Point> = BTreeMap::new();
    for site in sites {
        let mut stack: Vec<_> = site.stack.frames().map(|frame| frames.index(frame_name(frame))).collect();
        stack.extend(stack.is_empty().then(|| frames.index(NO_STACK.into())));
        let add = |point: &mut Point| {
            point.blocks.add(&site.blocks);
            point.histogram =
                point.histogram.as_ref().zip(site.histogram.as_ref()).and_then(|(a, b)| HistogramRun::sum(a, b));
        };
        points
            .entry(stack)
            .and_modify(add)
            .or_insert_with(|| Point { blocks: site.blocks, histogram: site.histogram.clone() });
    }
    let first = profile.processes.first();
    let heaps = profile.processes.iter().flat_map(|process| &process.heap);
    let largest = heaps.max_by_key(|heap| words::total(heap.sites.iter().map(|site| site.stats.peak_bytes)));
    let file = json!({
        "dhatFileVersion": 2, "mode": "heap", "verb": "Allocated",
        "bklt": true, "bkacc": profile.run.mode == Mode::Exact,
        "tu": "µs", "Mtu": "s", "tuth": SHORT_LIFE,
        "cmd": words::shell(&profile.run.command), "pid": first.map_or(0, |process| process.identity.pid),
        "te": (profile.run.duration_ns / 1000).max(1), "tg": largest.map_or(0, |heap| heap.peak_ns / 1000),
        "pps": points.iter().map(|(stack, point)| point.json(stack)).collect::<Vec<_>>(),
        "ftbl": frames.names,
    });
    Export { bytes: file.to_string().into_bytes(), notes: notes(&points) }
}

struct Frames {
    names: Vec<String>,
    known: HashMap<String, usize>,
}

impl Frames {
    fn index(&mut self, name: String) -> usize {
        *self.known.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() - 1
        })
    }
}

fn frame_name(frame: Source) -> String {
    let place = frame.location().or(frame.module().map(|module| format!("in {module}")));
    let function = frame.0.function.as_deref().unwrap_or("???");
    format!("0x{:X}: {function} ({})", frame.0.address, place.as_deref().unwrap_or("no module"))
}

impl Point {
    fn json(&self, stack: &[usize]) -> Value {
        let b = &self.blocks;
        let (max_bytes, max_blocks) =
            (b.peak_bytes, b.peak_blocks).max((b.end_bytes, b.end_blocks)).max((b.max_size, 1));
        let mut point = json!({
            "tb": b.bytes, "tbk": b.blocks, "tl": b.lifetime_ns / 1000, "mb": max_bytes, "mbk": max_blocks,
            "gb": b.peak_bytes, "gbk": b.peak_blocks, "eb": b.end_bytes, "ebk": b.end_blocks,
            "rb": b.read_bytes.unwrap_or(0), "wb": b.written_bytes.unwrap_or(0), "fs": stack,
        });
        if let Some(runs) = self.runs() {
            // A negative number says how many bytes have the count after it.
            let pairs = runs.iter().flat_map(|run| [-(run.length as i64), accesses(run).min(SATURATED) as i64]);
            point["acc"] = pairs.collect();
        }
        point
    }

    fn runs(&self) -> Option<Vec<HistogramRun>> {
        let runs = self
            .histogram
            .as_ref()
            .filter(|runs| words::total(runs.iter().map(|run| run.length)) <= LARGEST_HISTOGRAM)?;
        Some(runs.iter().copied().filter(|run| run.length > 0).collect())
    }
}

fn accesses(run: &HistogramRun) -> u64 {
    run.reads.saturating_add(run.writes)
}

fn notes(points: &BTreeMap<Vec<usize>, Point>) -> Vec<String> {
    let count = |test: &dyn Fn(&Point) -> bool| points.values().filter(|point| test(point)).count() as u64;
    let capped = count(&|point| point.runs().is_some_and(|runs| runs.iter().any(|run| accesses(run) >= SATURATED)));
    let dropped = count(&|point| point.histogram.is_some() && point.runs().is_none());
    let mut notes =
        vec!["a site's \"Max\" is a lower bound: the largest of its peak, its end and one block".to_owned()];
    notes.extend(
        (capped > 0)
            .then(|| format!("counts are capped at 65,535, shown as ∞, in {}", words::plural(capped, "histogram"))),
    );
    notes.extend(
        (dropped > 0).then(|| format!("left out for being over 1 MiB: {}", words::plural(dropped, "histogram"))),
    );
    notes
}
