use aptus::prelude::*;
use aptus_aspects_helpers::{Packed, third};

#[kernel]
#[device_has()] //~ error: uses aspect `fp64`
fn wave(_: Item, x: &mut f32) {
    *x = libm::sinf(*x); //~ note: calls `libm::math::sinf::sinf`
}

fn outer(x: u32) -> u32 {
    middle(x) //~ note: `aptus_diagnostics::device_has::outer` calls `aptus_diagnostics::device_has::middle`
}

fn middle(x: u32) -> u32 {
    inner(x) //~ note: calls `aptus_diagnostics::device_has::inner`
}

fn inner(x: u32) -> u32 {
    let half = 0.5;
    (x as f64 * half) as u32 //~ note: `aptus_diagnostics::device_has::inner` uses `fp64`
}

#[kernel]
#[device_has()] //~ error: `aptus_diagnostics::device_has::stray_literal` uses aspect `fp64`
fn stray_literal(_: Item, x: &mut u32) {
    *x = outer(*x); //~ note: calls `aptus_diagnostics::device_has::outer`
}

#[kernel]
#[device_has(fp16)] //~ error: uses aspect `fp64`
//~^ error: uses aspect `atomic64`
fn two_aspects(_: Item, x: f16, sum: &[AtomicU64]) {
    let wide = third(x.to_f32()); //~ note: calls `aptus_aspects_helpers::third`
    sum[0].fetch_add(wide as u64, Relaxed); //~ note: fetch_add`, which uses `atomic64`
}

struct Scale;

impl Scale {
    #[device_has()] //~ error: Scale>::apply` uses aspect `fp16`
    fn apply(&self, x: f16) -> f16 {
        x * x //~ note: which uses `fp16`
    }
}

#[kernel]
fn shares_a_method(_: Item, x: &mut f16) {
    *x = Scale.apply(Scale.apply(*x));
}

#[kernel]
fn also_shares_it(_: Item, x: &mut f16) {
    *x = Scale.apply(*x);
}

#[uses_aspects(gpu)] //~ note: tuned` uses `gpu`
fn tuned() {}

#[kernel]
#[device_has(fp64)] //~ error: uses aspect `gpu`
fn marked_function(_: Item) {
    tuned();
}

#[kernel]
#[device_has()] //~ error: uses aspect `fp16`
fn marked_type(_: Item, x: &mut u32) {
    let packed = Packed(*x); //~ note: marked_type` uses `fp16`
    *x = packed.0;
}

#[kernel]
#[device_has()] //~ error: uses aspect `fp64`
fn wrong_guard(_: Item, x: &mut f32) {
    if_device_has!(accelerator {
        *x = third(*x); //~ note: calls `aptus_aspects_helpers::third`
    });
}
