//! The live heap and the resident size over time, one line each.

use crate::{Line, Page, Style};
use memops_analysis::words;
use memops_profile::{Timeline, TimelinePoint};

const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const WIDEST: usize = 100;
const SCALE_WIDTH: usize = 15;

pub fn write(page: &mut Page, timeline: &Timeline, label_width: usize) {
    let [first, .., last] = timeline.points[..] else { return };
    let width = page.width().saturating_sub(label_width + SCALE_WIDTH + 1).clamp(10, WIDEST);
    page.blank();
    let mut graph = |label, value: fn(&TimelinePoint) -> u64| {
        let columns = columns(&timeline.points, value, width);
        let Some(&most) = columns.iter().max().filter(|most| **most > 0) else { return };
        let level = |&value: &u64| LEVELS[(words::share(value, most) * (LEVELS.len() - 1) as f64).ceil() as usize];
        let lead = Line::new(Style::Faint, label).left_in(label_width);
        page.line(
            lead.with(Style::Link, String::from_iter(columns.iter().map(level)))
                .then(format!(" up to {}", words::bytes(most))),
        );
    };
    graph("Live heap", |point| point.live_bytes);
    graph("Resident", |point| point.resident_bytes);
    let start = words::duration(first.time_ns) + if timeline.thinned { " (thinned)" } else { "" };
    let room = width.saturating_sub(start.chars().count());
    page.line(Line::spaces(label_width).with(Style::Faint, format!("{start}{:>room$}", words::duration(last.time_ns))));
}

/// The highest value in each of `width` spans of time. A span with no point keeps the value before it.
fn columns(points: &[TimelinePoint], value: fn(&TimelinePoint) -> u64, width: usize) -> Vec<u64> {
    let start = points.first().map_or(0, |point| point.time_ns);
    let length = points.last().map_or(0, |point| point.time_ns).saturating_sub(start);
    let column_of = |point: &TimelinePoint| {
        ((words::share(point.time_ns.saturating_sub(start), length) * width as f64) as usize).min(width - 1)
    };
    let mut points = points.iter().peekable();
    let mut held = 0;
    let highest_in = |column| {
        let inside = std::iter::from_fn(|| points.next_if(|point| column_of(point) <= column)).map(value);
        let highest = inside.inspect(|&latest| held = latest).max();
        highest.unwrap_or(held)
    };
    (0..width).map(highest_in).collect()
}
