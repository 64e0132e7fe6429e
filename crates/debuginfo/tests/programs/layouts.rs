// Types for the layout tests.
#![allow(dead_code)]

pub struct Mixed { small: u8, large: u64, pair: (u16, [u8; 3]) }
pub enum Event { Key(u32), Move { x: u64, y: u64 }, Quit }
pub enum Chain { Next(Box<u64>), End }

#[no_mangle]
pub fn keep(_: &Mixed, _: &Event, _: &Chain) {}
