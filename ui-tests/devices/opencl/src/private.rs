//! Private memory, which a driver for a CPU keeps on the stack of a thread.

use aptus::prelude::*;

/// Counts `x` into an array of `N` words, and gives how often its first element came.
fn count<const N: usize>(x: &[u32], shift: usize, between: impl Fn()) -> u32 {
    let (mut counts, place) = ([0u32; N], |value: u32| (value as usize + shift) % N);
    x.iter().for_each(|&value| counts[place(value)] += 1);
    between();
    counts[place(x[0])]
}

#[kernel]
pub fn together(item: Item, x: &[u32], out: &mut u32) {
    *out = count::<{ 1 << 14 }>(x, item.index(), || item.barrier());
}

#[kernel]
#[reqd_work_group_size(4096)]
pub fn in_vast_groups(item: Item, x: &[u32], out: &mut u32) {
    *out = count::<{ 1 << 14 }>(x, item.index(), || item.barrier());
}

#[kernel]
pub fn alone(item: Item, x: &[u32], out: &mut u32) {
    *out = count::<{ 1 << 16 }>(x, item.index(), || ());
}

#[kernel]
pub fn vast(item: Item, x: &[u32], out: &mut u32) {
    if_architecture_is!(opencl { *out = count::<{ 1 << 26 }>(x, item.index(), || ()) });
}

#[repr(align(1024))]
struct Block([u32; 3]);

/// The CPU device aligns no variable so far.
#[kernel]
pub fn far_aligned(item: Item, one: usize, out: &mut [usize; 2]) {
    if_architecture_is!(opencl {
        let mut block = Block([5; 3]);
        block.0[item.index() % 3] = 6;
        item.barrier();
        *out = [std::ptr::from_ref(&block).addr().wrapping_mul(one) % 1024, block.0[one] as usize];
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::opencl_devices;
    use aptus::{Detail, Missing, Result, ShapeFault};

    fn on_each_cpu_driver(test: impl Fn(&Queue, &Buffer<u32>, &mut Buffer<u32>) -> Result<()>) {
        for device in opencl_devices().iter().filter(|it| it.has(Aspect::Cpu)) {
            println!("on {device}");
            let queue = Queue::new(device).unwrap();
            let (x, mut out) = (
                queue.buffer(&[7, 1, 7]).unwrap(),
                queue.zeroed(4096).unwrap(),
            );
            test(&queue, &x, &mut out).unwrap();
        }
    }

    /// The most work-items that the error offers.
    fn room(launched: Result<()>) -> usize {
        let error = launched.unwrap_err();
        assert!(
            error.to_string().contains("bytes of private memory"),
            "{error}"
        );
        match *error.detail() {
            Detail::NdRange {
                fault:
                    ShapeFault::PrivateMemory {
                        bytes: 65536..70000,
                        max,
                        ..
                    },
                ..
            } => max as usize,
            _ => panic!("{error:?}"),
        }
    }

    #[test]
    fn a_group_that_does_not_fit_is_refused_and_the_largest_that_does_runs() {
        on_each_cpu_driver(|queue, x, out| {
            room(in_vast_groups::launch(queue, 4096, x, &mut *out));
            let most = room(together::launch(
                queue,
                NdRange::new(4096, 4096),
                x,
                &mut *out,
            ));
            together::launch(queue, NdRange::new(most, most), x, &mut *out)?;
            assert_eq!(out.to_vec()?[..most], vec![2; most]);
            Ok(())
        });
    }

    /// Sixteen of these arrays side by side would not fit on the stack of the test's thread.
    #[test]
    fn the_thread_that_waits_has_room_to_help() {
        on_each_cpu_driver(|queue, x, out| {
            alone::launch(queue, 4096, x, &mut *out)?;
            assert_eq!(out.to_vec()?, [2; 4096]);
            Ok(())
        });
    }

    #[test]
    fn a_kernel_is_refused_if_one_work_item_does_not_fit() {
        on_each_cpu_driver(|queue, x, out| {
            let error = vast::launch(queue, 1, x, out).unwrap_err();
            let missing = &error.refusal().unwrap().missing[0].value;
            assert!(
                matches!(missing, Missing::PrivateMemory { bytes, .. } if *bytes >= 1 << 28),
                "{error}"
            );
            Ok(())
        });
    }

    #[test]
    fn a_variable_may_have_any_alignment() {
        on_each_cpu_driver(|queue, _, _| {
            let mut out = queue.zeroed::<[usize; 2]>(60)?;
            far_aligned::launch(queue, NdRange::new(60, 20), 1, &mut out)?;
            assert_eq!(out.to_vec()?, [[0, 5], [0, 6], [0, 5]].repeat(20));
            Ok(())
        });
    }
}
