// build: rustc --edition 2021 -O -g
// build: rustc --edition 2021 -g
// The arms of an enum, a niche, and values inside Rc, RefCell, BTreeMap and VecDeque.
// expect: member("Figure", "Disc.radius").reads == 5000 and member("Figure", "Grid.cells").reads == 5000
// expect: member("Figure", "Grid.name").reads == 0
// expect: member("Link", "weight").reads == 500 and member("Link", "spare").reads == 0
// expect: member("Shared", "hits").reads == 10 and member("Shared", "spare").reads == 0
// expect: 3000 <= member("Row", "total").reads < 3200 and member("Job", "cost").reads == 4000
#![allow(dead_code)]
use std::collections::{BTreeMap, VecDeque};
use std::{cell::RefCell, hint::black_box, ptr, rc::Rc};

enum Figure { Disc { radius: f64 }, Grid { name: [u8; 12], cells: u64 } }
struct Link { next: Option<Box<Link>>, weight: u32, spare: u64 }
struct Shared { spare: u64, hits: u64 }
struct Row { id: u64, total: u64 }
struct Job { id: u32, cost: u64 }

fn once<T: Copy>(value: &T) -> T { unsafe { ptr::read_volatile(value) } }

#[inline(never)]
fn measure(figure: &Figure) -> f64 {
    match figure {
        Figure::Disc { radius } => once(radius) * 3.0,
        Figure::Grid { cells, .. } => once(cells) as f64,
    }
}
#[inline(never)]
fn weigh(mut list: &Option<Box<Link>>) -> u64 {
    let mut total = 0;
    while let Some(link) = list {
        total += u64::from(once(&link.weight));
        list = &link.next;
    }
    total
}
#[inline(never)]
fn hits(shared: &Rc<RefCell<Shared>>) -> u64 { once(&shared.borrow().hits) }
#[inline(never)]
fn sum(rows: &BTreeMap<u32, Row>, jobs: &VecDeque<Job>) -> u64 {
    rows.values().map(|row| once(&row.total)).sum::<u64>() + jobs.iter().map(|job| once(&job.cost)).sum::<u64>()
}

fn main() {
    let figure = |i| if i % 2 == 0 { Figure::Disc { radius: 1.0 } } else { Figure::Grid { name: [0; 12], cells: i } };
    let figures: Vec<_> = (0..1000).map(figure).collect();
    let list = (0..50).fold(None, |next, weight| Some(Box::new(Link { next, weight, spare: 0 })));
    let shared = Rc::new(RefCell::new(Shared { spare: 0, hits: 2 }));
    let mut rows = BTreeMap::new();
    // Splitting a node reads some values too.
    (0..300).for_each(|i| _ = rows.insert(i, Row { id: 0, total: 1 }));
    let jobs: VecDeque<_> = (0..400).map(|id| Job { id, cost: 1 }).collect();
    let mut total = 0.0;
    for _ in 0..10 {
        total += black_box(&figures).iter().map(measure).sum::<f64>();
        total += (weigh(black_box(&list)) + hits(black_box(&shared)) + sum(black_box(&rows), black_box(&jobs))) as f64;
    }
    println!("{total}");
    std::mem::forget(list);
}
