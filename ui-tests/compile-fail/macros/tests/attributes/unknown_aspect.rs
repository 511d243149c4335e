use aptus::prelude::*;

#[kernel]
#[device_has(fp46, atomc64, teleportation)]
fn typos(_: Item) {}

#[uses_aspects(gpuu)]
struct Marked;

#[device_has(6, "fp64")]
fn literals() {}

#[device_has(std::cmp::Ordering::Less)]
fn foreign() {}

// The items are still there, so their uses add no errors.
fn main() {
    let _ = (typos::id(), Marked, literals());
}
