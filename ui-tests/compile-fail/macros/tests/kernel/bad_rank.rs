use aptus::prelude::*;

#[kernel]
fn four(_: Item<4>) {}

fn main() {}
