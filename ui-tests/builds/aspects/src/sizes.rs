//! Required sizes of work-groups and sub-groups.

use aptus::prelude::*;

#[kernel]
#[reqd_work_group_size(2, 4, 8)]
pub fn uneven(item: Item<3>, out: &mut [usize; 6]) {
    let ([a, b, c], [d, e, f]) = (item.local_range(), item.local_id());
    *out = [a, b, c, d, e, f];
}

#[kernel]
#[reqd_work_group_size(16, 16)]
pub fn even(_: Item<2>) {}

/// The CPU's limit, and so too large for CUDA.
#[kernel]
#[reqd_work_group_size(8192)]
pub fn at_the_limit(item: Item, out: &mut usize) {
    *out = item.local_index();
}

#[kernel]
#[reqd_work_group_size(128, 1, 1)]
pub fn deep(_: Item<3>) {}

#[kernel]
#[work_group_size_hint(4294967297)]
pub fn hinted(_: Item, out: &mut u32) {
    *out = 1;
}

const WIDE: bool = true;

macro_rules! computed {
    ($half:expr) => {
        #[kernel]
        #[reqd_work_group_size($half * 2, 2 * const { let n = 2; n * n })]
        #[device_has(match WIDE { true => Aspect::Fp64, false => Aspect::Fp16 })]
        pub fn computed(_: Item<2>) {}
    };
}

computed!(1 + if WIDE { 3 } else { 1 });

#[kernel]
#[reqd_sub_group_size(8)]
pub fn narrow(item: Item, out: &mut usize) {
    *out = item.sub_group().size();
}

#[kernel]
#[reqd_work_group_size(64)]
pub fn indexes_by_local_id(item: Item, tile: Local<[u32; 64]>, out: &mut u32) {
    tile.set(item.local_index(), 1);
    item.barrier();
    *out = tile.get(63 - item.local_index());
}

/// A recursive kernel is not inlined into its entry point before its attributes are read.
#[kernel]
#[reqd_work_group_size(32)]
pub fn counts_down(item: Item, n: u32, out: &mut u32) {
    if n > 0 {
        *out += n * item.count() as u32;
        counts_down(item, n - 1, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::{outcome, output, record};
    use aptus::{KernelId, Missing};
    use aptus_core::record::Outcome;

    fn lack(kernel: KernelId, target: &str) -> Option<&'static Missing> {
        match outcome(kernel, target) {
            Outcome::Invalid(missing) => Some(&missing[0].value),
            Outcome::Compiled(_) => None,
        }
    }

    #[test]
    fn extents_keep_their_order_and_rank() {
        assert_eq!(
            even::requirements().work_group_size().unwrap().as_slice(),
            [16, 16]
        );
        let out = output(&Device::cpu(), 64, |queue, out: &mut Buffer<[usize; 6]>| {
            uneven::launch(queue, [2, 4, 8], out)
        })
        .unwrap();
        assert_eq!(out[1], [2, 4, 8, 0, 0, 1]);
        assert_eq!(out[63], [2, 4, 8, 1, 3, 7]);
    }

    #[test]
    fn a_size_at_the_limit_runs_and_one_over_it_is_invalid() {
        let out = output(&Device::cpu(), 8192, |queue, out| {
            at_the_limit::launch(queue, 8192, out)
        })
        .unwrap();
        assert!(out.into_iter().eq(0..8192));
        assert!(!at_the_limit::is_compatible(
            &Device::cpu().with_max_work_group_size(8191)
        ));
        assert!(matches!(
            lack(at_the_limit::id(), "compute_75"),
            Some(Missing::WorkGroupSize { max: 1024, .. })
        ));
    }

    #[test]
    fn each_extent_has_its_own_limit() {
        assert!(matches!(
            lack(deep::id(), "compute_75"),
            Some(Missing::WorkItemSize {
                dimension: 0,
                max: 64,
                ..
            })
        ));
        assert_eq!(lack(deep::id(), "cpu"), None);
    }

    #[test]
    fn attributes_take_any_constant_expression() {
        let needs = computed::requirements();
        assert_eq!(needs.work_group_size().unwrap().as_slice(), [8, 8]);
        assert_eq!(needs.aspects().to_string(), "fp64");
    }

    #[test]
    fn a_hint_is_no_requirement() {
        assert_eq!(hinted::requirements().to_string(), "nothing");
        assert_eq!(
            record(hinted::id())
                .work_group_size_hint
                .unwrap()
                .as_slice(),
            [4294967297]
        );
        assert_eq!(
            output(&Device::cpu(), 3, |queue, out| hinted::launch(
                queue, 3, out
            ))
            .unwrap(),
            [1; 3]
        );
    }

    #[test]
    fn a_sub_group_size_is_built_only_where_it_exists() {
        assert!(matches!(
            lack(narrow::id(), "compute_75"),
            Some(Missing::SubGroupSize { size: 8, .. })
        ));
        let out = output(&Device::cpu(), 4, |queue, out| {
            narrow::launch(queue, NdRange::new([4], [4]), out)
        });
        assert_eq!(out.unwrap(), [8; 4]);
        assert!(!narrow::is_compatible(
            &Device::cpu().with_sub_group_sizes(&[16])
        ));
    }

    #[test]
    fn a_required_size_proves_local_indices() {
        assert_eq!(
            record(indexes_by_local_id::id()).variants[0].panic_sites,
            []
        );
        assert_eq!(indexes_by_local_id::requirements().local_memory(), 256);
    }

    #[test]
    fn a_recursive_kernel_keeps_its_size() {
        assert_eq!(
            counts_down::requirements()
                .work_group_size()
                .unwrap()
                .as_slice(),
            [32]
        );
        assert_eq!(
            output(&Device::cpu(), 2, |queue, out| counts_down::launch(
                queue, 2, 4, out
            ))
            .unwrap(),
            [20; 2]
        );
    }
}
