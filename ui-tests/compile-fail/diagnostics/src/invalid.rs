use aptus::prelude::*;

#[kernel]
#[device_has(accelerator)] //~ note: target `cpu` lacks aspect accelerator
//~^ note: target `compute_75` lacks aspect accelerator
fn for_no_target(_: Item) {} //~ warning: no target can run kernel `aptus_diagnostics::invalid::for_no_target`

#[kernel]
#[reqd_work_group_size(4294967297)] //~ note: which is 4294967297 work-items where the limit is 8192
fn beyond_32_bits(_: Item) {} //~ warning: no target can run

#[kernel]
#[reqd_work_group_size(4294967296, 4294967296)] //~ note: whose product overflows
fn overflowing(_: Item<2>) {} //~ warning: no target can run

#[kernel]
#[reqd_sub_group_size(3)] //~ note: lacks sub-group size 3
fn odd_sub_group(item: Item, out: &mut usize) { *out = item.sub_group().lane() } //~ warning: no target can run

#[kernel]
#[device_has(gpu)]
fn for_one_target(_: Item) {}

#[kernel]
fn has_a_fallback(_: Item, out: &mut u32) {
    #[uses_aspects(gpu)]
    fn tuned() -> u32 {
        2
    }
    *out = if_device_has!(gpu { tuned() } else { 1 });
}
