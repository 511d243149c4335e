use aptus::prelude::*;

#[kernel]
#[reqd_sub_group_size]
fn none(_: Item) {}

#[kernel]
#[reqd_sub_group_size(8, 16)]
fn two(_: Item) {}

#[kernel]
#[reqd_sub_group_size(0)]
fn zero(_: Item) {}

#[kernel]
#[reqd_sub_group_size(4294967296)]
fn too_large(_: Item) {}

fn main() {}
