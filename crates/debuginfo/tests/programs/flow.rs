// Functions for the data-flow tests. None of them runs.
#![allow(dead_code)]
use std::collections::HashMap;
use std::ptr::read_volatile;
use std::rc::Rc;

pub struct Body { alive: bool, mass: u64, next: Option<Box<Body>> }
pub struct World { tick: u32, bodies: Vec<Body>, shared: Rc<Stock>, stocks: HashMap<u64, Stock> }
pub struct Stock { shelf: u64, count: u64 }

#[no_mangle]
pub fn case_vector(world: &World, at: usize) -> u64 {
    unsafe { read_volatile(&world.bodies[at].mass) } // is: flow::Body.mass
}

#[no_mangle]
pub fn case_list(mut body: &Body) -> u64 {
    while let Some(next) = &body.next {
        body = next;
    }
    unsafe { read_volatile(&body.mass) } // is: flow::Body.mass
}

#[no_mangle]
pub fn case_shared(world: &World) -> u64 {
    unsafe { read_volatile(&world.shared.count) } // is: alloc::rc::RcInner<flow::Stock>.value.count
}

#[no_mangle]
pub fn case_table(world: &World) -> u64 {
    world.stocks.values().fold(0, |sum, stock| {
        sum + unsafe { read_volatile(&stock.count) } // not: flow::Stock.shelf
    })
}
