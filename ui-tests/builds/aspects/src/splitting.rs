//! Which kernels share an image.

use aptus::prelude::*;

static TABLE: [u32; 4] = [2, 3, 5, 7];

fn lookup(item: Item) -> u32 {
    TABLE[item.index() % 4]
}

macro_rules! kernels {
    ($($(#[$attribute:meta])* $name:ident = $value:expr;)*) => {$(
        #[kernel]
        $(#[$attribute])*
        pub fn $name(item: Item, out: &mut f32) {
            *out = $value(lookup(item) as f32);
        }
    )*};
}

kernels! {
    plain = f32::abs;
    also_plain = f32::recip;
    #[work_group_size_hint(8)]
    hinted = f32::abs;
    #[fp_accuracy(low)]
    low_without_math = f32::abs;

    wide = |x| (f64::from(x) * 0.1) as f32;
    #[device_has(fp64)]
    declared_wide = f32::abs;
    #[device_has(fp64, fp16)]
    both = f32::abs;
    #[device_has(fp16, fp64)]
    both_reversed = f32::abs;
    #[reqd_work_group_size(8)]
    group_of_8 = f32::abs;
    #[reqd_work_group_size(16)]
    group_of_16 = f32::abs;
    #[reqd_sub_group_size(32)]
    sub_group_of_32 = f32::abs;
    high = f32::sin;
    #[fp_accuracy(low)]
    low = f32::sin;
}

#[kernel]
#[reqd_work_group_size(1, 8)]
pub fn row_of_8(_: Item<2>) {}

#[kernel]
pub fn guarded_barrier(item: Item, x: &[u32], out: Scatter<u32>) {
    fn wait(item: Item) {
        item.barrier();
    }
    let inside = item.index() < x.len();
    let value = if inside { x[item.index()] } else { 0 };
    wait(item);
    if inside && item.index() < out.len() {
        // SAFETY: no other work-item has this index, which is in bounds.
        unsafe { out.as_ptr().add(item.index()).write(value) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::{image, output, ptx};
    use std::collections::HashSet;

    const TARGETS: [&str; 2] = ["cpu", "compute_75"];

    #[test]
    fn equal_requirements_share_an_image() {
        for target in TARGETS {
            for (a, b) in [
                (plain::id(), also_plain::id()),
                (plain::id(), hinted::id()),
                (plain::id(), low_without_math::id()),
                (wide::id(), declared_wide::id()),
                (both::id(), both_reversed::id()),
            ] {
                assert_eq!(image(a, target), image(b, target), "{a} and {b}");
            }
        }
    }

    #[test]
    fn any_difference_splits() {
        let kernels = [
            plain::id(),
            wide::id(),
            both::id(),
            group_of_8::id(),
            group_of_16::id(),
            row_of_8::id(),
            sub_group_of_32::id(),
            high::id(),
            low::id(),
        ];
        for target in TARGETS {
            let images: HashSet<_> = kernels
                .iter()
                .map(|&kernel| image(kernel, target))
                .collect();
            assert_eq!(images.len(), kernels.len());
        }
    }

    #[test]
    fn each_image_has_its_own_copy_of_what_they_share() {
        let narrow = Device::cpu().without(Aspect::Fp64);
        assert_eq!(
            output(&narrow, 4, |queue, out| plain::launch(queue, 4, out)).unwrap(),
            [2.0, 3.0, 5.0, 7.0]
        );
        assert_eq!(
            output(&Device::cpu(), 4, |queue, out| wide::launch(queue, 4, out)).unwrap(),
            [0.2, 0.3, 0.5, 0.7]
        );
        assert!(!wide::id().is_loaded(&narrow));
    }

    #[test]
    fn a_barrier_between_equal_guards_stays_single() {
        let ptx = ptx(guarded_barrier::id(), "compute_75");
        assert_eq!(
            ptx.lines()
                .filter(|line| line.trim().starts_with("bar"))
                .count(),
            1,
            "{ptx}"
        );
    }
}
