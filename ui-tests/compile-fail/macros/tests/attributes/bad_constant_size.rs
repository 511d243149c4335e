use aptus::prelude::*;

const TILE: usize = 4;
const HALF: f32 = 0.5;

#[kernel]
#[reqd_work_group_size(TILE / 8)]
fn zero(_: Item) {}

#[kernel]
#[reqd_work_group_size(HALF)]
fn fraction(_: Item) {}

#[kernel]
#[reqd_sub_group_size(TILE << 32)]
fn wide(_: Item) {}

fn main() {}
