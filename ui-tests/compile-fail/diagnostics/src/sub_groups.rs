//! Conditions that come close to being the same across a sub-group.

use aptus::prelude::*;

/// Each changes within some run of 32.
#[kernel]
#[reqd_work_group_size(128)]
#[reqd_sub_group_size(32)]
fn unaligned(item: Item, n: usize, out: &mut u64) {
    if item.index() / 16 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() / 48 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() >> 4 == n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() & 48 == 0 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() % 32 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if (item.index() + 1) / 32 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if (item.index() + n) / 32 == 2 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() / n == 1 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() < n * 16 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() <= n * 32 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() * 3 / 32 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index().min(n) == n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if (item.index() as i32 - 64) / 32 == 0 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.local_index() < 20 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.local_index() <= 32 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.local_index() > 32 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.local_index() == 32 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// A group may start at any index.
#[kernel]
#[reqd_sub_group_size(32)]
fn in_groups_of_any_size(item: Item, n: usize, out: &mut u64) {
    if item.index() / 32 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// The second group starts at 48.
#[kernel]
#[reqd_work_group_size(48)]
#[reqd_sub_group_size(32)]
fn in_groups_of_48(item: Item, n: usize, out: &mut u64) {
    if item.index() / 32 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// A sub-group may have 64 lanes.
#[kernel]
#[reqd_work_group_size(128)]
fn in_sub_groups_of_any_size(item: Item, out: &mut u64) {
    if item.local_index() < 32 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// A sub-group is two rows, which lie apart in the launch.
#[kernel]
#[reqd_work_group_size(8, 16)]
#[reqd_sub_group_size(32)]
fn in_short_rows(item: Item<2>, n: usize, out: &mut u64) {
    if item.id()[0] < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.id()[1] / 8 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.index() / 32 < n { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// The second sub-group runs from one row into the next.
#[kernel]
#[reqd_work_group_size(2, 48)]
#[reqd_sub_group_size(32)]
fn in_ragged_rows(item: Item<2>, out: &mut u64) {
    if item.local_id()[0] == 0 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
    if item.local_id()[1] < 32 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// A row may be shorter than a sub-group.
#[kernel]
#[reqd_sub_group_size(32)]
fn in_rows_of_any_length(item: Item<2>, out: &mut u64) {
    if item.local_id()[0] == 0 { *out ^= item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// Lanes leave the loop at different turns, each with an aligned offset of its own.
#[kernel]
#[reqd_work_group_size(128)]
#[reqd_sub_group_size(32)]
fn after_an_uneven_loop(item: Item, x: &[u32], out: &mut u64) {
    let mut index = item.index();
    while x[index] != 0 { index += 32 }
    if index < 256 { *out = item.sub_group().ballot(*out > 1) } //~ error: has a sub-group operation
}

/// The first turn is aligned, and the second is not.
#[kernel]
#[reqd_work_group_size(128)]
#[reqd_sub_group_size(32)]
fn in_a_later_turn(item: Item, n: usize, out: &mut u64) {
    let mut index = item.index();
    while index < n * 32 {
        *out ^= item.sub_group().ballot(*out > 1); //~ error: has a sub-group operation
        index += 48;
    }
}
