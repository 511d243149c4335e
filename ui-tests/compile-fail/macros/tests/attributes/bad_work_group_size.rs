use aptus::prelude::*;

#[kernel]
#[reqd_work_group_size()]
fn none(_: Item) {}

#[kernel]
#[reqd_work_group_size(1, 2, 3, 4)]
fn four(_: Item<3>) {}

#[kernel]
#[reqd_work_group_size(0, -1, 1.5)]
fn not_positive(_: Item<3>) {}

#[kernel]
#[reqd_work_group_size(18446744073709551616)]
fn too_large(_: Item) {}

#[kernel]
#[work_group_size_hint(0)]
fn hinted(_: Item) {}

fn main() {}
