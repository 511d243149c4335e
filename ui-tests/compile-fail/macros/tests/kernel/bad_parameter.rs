use aptus::prelude::*;

#[kernel]
fn forms(_: Item, _all: &mut [f32], _one: &f32, _raw: *mut f32, _any: impl Copy) {}

#[kernel]
fn conditional(_: Item, #[cfg(unix)] _x: f32) {}

fn main() {}
