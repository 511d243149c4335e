//! Only an `op` that can do more than compute pays for a mask. The conformance suite checks its operands.

use aptus::prelude::*;

#[kernel]
#[reqd_work_group_size(32)]
pub fn sum(item: Item, x: &mut f32) {
    *x = item.sub_group().reduce(*x, |a, b| a + b);
}

#[kernel]
#[reqd_work_group_size(32)]
pub fn checked_sum(item: Item, x: &mut u32) {
    *x = item
        .sub_group()
        .reduce(*x, |a, b| a.checked_add(b).unwrap());
}

#[test]
fn a_plain_sum_runs_in_every_lane() {
    for (kernel, has_conditions) in [(sum::id(), false), (checked_sum::id(), true)] {
        let ptx = crate::support::ptx(kernel, "compute_75");
        let first = ptx.find("shfl.sync").expect("a reduction shuffles");
        let rounds = &ptx[first..first + ptx[first..].find("st.global").unwrap()];
        assert_eq!(rounds.contains("setp."), has_conditions, "{ptx}");
    }
}
