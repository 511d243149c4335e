//! Only an addition that the GPU could flush pays for being exact. The conformance suite checks the sums.

use aptus::prelude::*;

#[kernel]
pub fn any_single(_: Item, x: f32, sum: &[AtomicF32]) {
    sum[0].fetch_sub(x, Relaxed);
}

#[kernel]
pub fn constant_single(_: Item, sum: &[AtomicF32]) {
    sum[0].fetch_add(0.5, Relaxed);
}

#[kernel]
pub fn local_single(item: Item, x: f32, sum: Local<[AtomicF32; 1]>, out: &mut f32) {
    sum[0].fetch_add(x, Relaxed);
    item.barrier();
    *out = sum[0].load(Relaxed);
}

#[kernel]
pub fn any_double(_: Item, x: f64, sum: &[AtomicF64]) {
    sum[0].fetch_add(x, Relaxed);
}

#[test]
fn each_keeps_the_instruction_and_only_an_unknown_f32_in_a_buffer_has_a_slow_path() {
    for (kernel, addition, has_slow_path) in [
        (any_single::id(), ".add.f32", true),
        (constant_single::id(), ".add.f32", false),
        (local_single::id(), ".add.f32", false),
        (any_double::id(), ".add.f64", false),
    ] {
        let ptx = crate::support::ptx(kernel, "compute_75");
        assert!(ptx.contains(addition), "{ptx}");
        assert_eq!(ptx.contains(".cas.b32"), has_slow_path, "{ptx}");
    }
}
