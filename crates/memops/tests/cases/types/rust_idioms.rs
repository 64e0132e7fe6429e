// build: rustc --edition 2021 -O -g
// Values behind trait objects, Arc and Mutex, boxed and shared slices, options, a slab, statics and a thread-local.
// expect: member("Circle", "radius").reads == 500 and member("Circle", "id").reads == 0
// expect: member("Ledger", "balance").writes == 300 and member("Ledger", "audits").reads == 0
// expect: member("Sample", "level").reads == 400 and member("Sample", "time").reads == 0
// expect: member("Glyph", "advance").reads == 600 and member("Glyph", "code").reads == 0
// expect: member("Tree", "key").reads == 255 and member("Tree", "colour").reads == 0
// expect: member("Seat", "fare").reads == 350 and member("Seat", "row").reads == 0
// expect: member("Tally", "calls").writes == 800 and member("Tally", "faults").writes == 0
// expect: member("Totals", "sent").writes == 900 and member("Totals", "lost").writes == 0
// expect: member("Visit", "count").reads == 1000 and member("Visit", "first").reads == 0
// expect: member("Expr", "Number.0").reads == 64 and member("Body", "mass").reads == 1100
// expect: member("Body", "position").reads == 0 and member("Stop", "wait").reads == 120
// Two arms with like members at one offset are not told apart, and neither gets the other's reads.
// expect: member("Token", "tag").reads >= 200 and member("Token", "Word.length").reads <= 100
// expect: member("Token", "Number.value").reads <= 100
#![allow(dead_code)]
use std::cell::Cell;
use std::collections::{HashMap, LinkedList};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{hint::black_box, ptr, rc::Rc};

trait Shape { fn area(&self) -> u64; }
struct Circle { id: u32, radius: u64 }
impl Shape for Circle { fn area(&self) -> u64 { once(&self.radius) } }
struct Ledger { audits: u32, balance: u64 }
struct Sample { time: u16, level: u64 }
struct Glyph { code: char, advance: u64 }
struct Tree { colour: bool, key: u64, left: Option<Box<Tree>>, right: Option<Box<Tree>> }
struct Seat { row: u32, fare: u64 }
struct Tally { faults: Cell<u64>, calls: Cell<u64> }
struct Totals { lost: AtomicU64, sent: AtomicU64 }
struct Visit { first: u32, count: u64 }
enum Expr { Number(u64), Sum(Box<Expr>, Box<Expr>), Name(String) }
struct Body { position: [f32; 3], mass: u32 }
struct Stop { line: u8, wait: u64 }
enum Token { Word { start: u32, length: u32 }, Number { line: u32, value: u32 }, End }

thread_local!(static TALLY: Tally = const { Tally { faults: Cell::new(0), calls: Cell::new(0) } });
static TOTALS: Totals = Totals { lost: AtomicU64::new(0), sent: AtomicU64::new(0) };

fn once<T: Copy>(value: &T) -> T { unsafe { ptr::read_volatile(value) } }

fn grow(depth: u64) -> Option<Box<Tree>> {
    (depth > 0).then(|| Box::new(Tree { colour: false, key: depth, left: grow(depth - 1), right: grow(depth - 1) }))
}
fn keys(tree: &Option<Box<Tree>>) -> u64 {
    tree.as_ref().map_or(0, |tree| once(&tree.key) + keys(&tree.left) + keys(&tree.right))
}
fn sums(depth: u32) -> Box<Expr> {
    Box::new(if depth == 0 { Expr::Number(1) } else { Expr::Sum(sums(depth - 1), sums(depth - 1)) })
}
fn value(expr: &Expr) -> u64 {
    match expr {
        Expr::Number(number) => once(number),
        Expr::Sum(left, right) => value(left) + value(right),
        Expr::Name(name) => name.len() as u64,
    }
}

fn main() {
    let mut total = 0;
    let shapes: Vec<Box<dyn Shape>> = (0..500).map(|id| Box::new(Circle { id, radius: 1 }) as _).collect();
    total += black_box(&shapes).iter().map(|shape| shape.area()).sum::<u64>();
    let ledger = Arc::new(Mutex::new(Ledger { audits: 0, balance: 0 }));
    for i in 1..300 {
        unsafe { ptr::write_volatile(&mut black_box(&ledger).lock().unwrap().balance, i) };
    }
    let samples: Box<[Sample]> = (0..400).map(|time| Sample { time, level: 1 }).collect();
    total += black_box(&samples).chunks(8).flatten().map(|sample| once(&sample.level)).sum::<u64>();
    let glyphs: Rc<[Glyph]> = (0..600).map(|advance| Glyph { code: 'a', advance }).collect();
    total += black_box(&glyphs).iter().rev().map(|glyph| once(&glyph.advance)).sum::<u64>();
    let tree = grow(black_box(8));
    total += keys(black_box(&tree));
    let seats: Vec<_> = (0..700).map(|row| (row % 2 == 0).then_some(Seat { row, fare: 1 })).collect();
    total += black_box(&seats).iter().flatten().map(|seat| once(&seat.fare)).sum::<u64>();
    (0..800).for_each(|i| TALLY.with(|tally| unsafe { ptr::write_volatile(tally.calls.as_ptr(), i) }));
    (0..900).for_each(|_| _ = black_box(&TOTALS).sent.fetch_add(1, Relaxed));
    let mut visits = HashMap::with_capacity(500);
    (0..500).for_each(|first| _ = visits.insert(first, Visit { first, count: 1 }));
    total += (0..500).map(|key| once(&black_box(&visits)[&key].count)).sum::<u64>();
    total += black_box(&visits).values().map(|visit| once(&visit.count)).sum::<u64>();
    let expr = sums(black_box(6));
    total += value(black_box(&expr));
    let bodies: Vec<_> = (0..1100).map(|mass| Body { position: [0.0; 3], mass }).collect();
    for index in 0..black_box(1100) {
        total += u64::from(once(&bodies[index * 7 % 1100].mass));
    }
    let stops: LinkedList<_> = (0..120).map(|line| Stop { line, wait: 1 }).collect();
    total += black_box(&stops).iter().map(|stop| once(&stop.wait)).sum::<u64>();
    let token = |at| if at % 2 == 0 { Token::Word { start: at, length: 1 } } else { Token::Number { line: 0, value: at } };
    let tokens: Vec<_> = (0..200).map(token).collect();
    for token in black_box(&tokens) {
        total += match token {
            Token::Word { length, .. } => u64::from(once(length)) * 3,
            Token::Number { value, .. } => black_box(u64::from(once(value))),
            Token::End => 0,
        };
    }
    println!("{total}");
    std::mem::forget((tree, expr, stops));
}
