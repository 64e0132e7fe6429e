// build: rustc --edition 2021 -O -g
// build: rustc --edition 2021 -g
// A global allocator that never calls malloc is found.
// record: --mode exact
// record: --mode light
// expect: site("make_boxes").blocks == 50 and site("make_boxes").bytes == 50 * 24 and site("make_boxes").end_bytes == 0
// expect: site("grow").blocks == 2 and site("grow").bytes == 100 + 1000 and site("grow").end_bytes == 1000
use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

#[repr(align(64))]
struct Arena([u8; 1 << 20]);
static mut ARENA: Arena = Arena([0; 1 << 20]);
static USED: AtomicUsize = AtomicUsize::new(0);

struct Bump;

unsafe impl GlobalAlloc for Bump {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        (&raw mut ARENA.0).cast::<u8>().add(USED.fetch_add(layout.size().next_multiple_of(64), Ordering::Relaxed))
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        black_box(block);
    }
}

#[global_allocator]
static ALLOCATOR: Bump = Bump;

#[inline(never)]
fn make_boxes() {
    for i in 0..50_u64 {
        drop(black_box(Box::new([i; 3])));
    }
}

#[inline(never)]
fn grow() {
    let mut bytes = black_box(vec![0_u8; 100]);
    bytes.reserve_exact(900);
    black_box(bytes.leak());
}

fn main() {
    make_boxes();
    grow();
    println!("done");
}
