//! The kernels of `tests/stress`.

use aptus::prelude::*;

#[kernel]
pub fn add(item: Item, x: &[u32], y: &mut u32) {
    *y += x[item.index()];
}

/// The result shows a launch that was lost, repeated, out of order or given another's argument.
#[kernel]
pub fn chain(_: Item, link: u32, state: &mut u32) {
    *state = state.wrapping_mul(31).wrapping_add(link);
}

#[kernel]
pub fn write_index(item: Item, out: &mut u8) {
    *out = fingerprint(item.index());
}

/// A byte that depends on every bit of `index`.
pub fn fingerprint(index: usize) -> u8 {
    ((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
}
