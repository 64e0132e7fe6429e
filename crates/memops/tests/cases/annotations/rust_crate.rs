// build: rustc --edition 2021 -O -g
// The Rust crate sends the same requests as the header.
// expect: site("use_pool").blocks == 2 and site("use_pool").bytes == 48 and site("use_pool").end_bytes == 16
// expect: at_offset("use_table", 50000).writes == 2 and at_offset("use_table", 50001).writes == 0
#[allow(unused_attributes)]
#[path = "../../../../annotate/src/lib.rs"]
mod memops_annotate;

static POOL: [u64; 8] = [0; 8];

#[inline(never)]
fn use_pool() {
    memops_annotate::pool_alloc(&POOL[0], 32);
    memops_annotate::pool_alloc(&POOL[4], 16);
    memops_annotate::pool_free(&POOL[0]);
}

#[inline(never)]
fn store(table: &mut [u8]) {
    std::hint::black_box(&mut *table)[50_000] = 1;
}

#[inline(never)]
fn use_table() {
    let mut table = vec![0_u8; 100_000];
    memops_annotate::histogram(table.as_ptr(), table.len());
    store(&mut table);
    memops_annotate::pause();
    store(&mut table);
    memops_annotate::resume();
    store(&mut table);
}

fn main() {
    use_pool();
    use_table();
}
