use aptus::prelude::*;
use aptus::reqd_work_group_size as group_size;

#[kernel]
#[reqd_work_group_size(8)] //~ error: `#[reqd_work_group_size]` is repeated with other arguments
#[group_size(16)] //~ note: the other is here
fn two_sizes(_: Item) {}

#[kernel]
#[device_has(fp16)] //~ error: `#[device_has]` is repeated with other arguments
#[device_has(fp64)]
fn two_lists(_: Item) {}

#[kernel]
#[fp_accuracy(low(sin))] //~ error: `#[fp_accuracy]` is repeated with other arguments
#[fp_accuracy(medium, high(sin))]
fn two_levels(_: Item) {}

#[kernel]
#[reqd_work_group_size(1, 1)] //~ error: has rank 2, but the `Item` of kernel `aptus_diagnostics::attributes::wrong_rank` has rank 1
fn wrong_rank(_: Item) {}

#[kernel]
#[reqd_work_group_size(4, 32)] //~ error: requires work-groups of (4, 32), but allows at most (16, 16)
#[max_work_group_size(16, 16)] //~ note: the limit is here
fn above_its_limit(_: Item<2>) {}

#[kernel]
#[reqd_work_group_size(4, 16)]
#[max_work_group_size(16, 16)]
fn within_its_limit(_: Item<2>) {}

#[reqd_sub_group_size(32)] //~ warning: `#[reqd_sub_group_size]` has no effect on a function that is called from a kernel
fn helper() {}

#[kernel]
fn calls_it(_: Item) {
    helper();
}

#[reqd_sub_group_size(32)]
fn agrees() {}

#[kernel]
#[reqd_sub_group_size(32)]
fn has_the_same_size(_: Item) {
    agrees();
}
