//! Runs a probe on the host and on each device.

use crate::Input;
use aptus::{KernelId, Result, bytemuck, prelude::*};
use std::fmt::Debug;

/// Enough for whole and partial vectors, warps and work-groups.
const ITEMS: usize = 1001;

type Launch<T> = fn(&Queue, usize, &BufferSlice<Input>, &mut BufferSlice<T>) -> Result<()>;

pub(crate) fn on_every_device<T: Pod + Debug>(
    kernel: KernelId,
    on_host: fn(Item, &[Input], &mut T),
    launch: Launch<T>,
    agree: fn(&T, &T) -> bool,
) {
    let mut inputs = vec![Input::zeroed(); ITEMS];
    fastrand::Rng::with_seed(1).fill(bytemuck::cast_slice_mut(&mut inputs));
    let mut expected = vec![T::zeroed(); ITEMS];
    for (index, out) in expected.iter_mut().enumerate() {
        on_host(Item::new([index], [ITEMS]), &inputs, out);
    }
    assert!(
        expected.iter().any(|out| !agree(out, &expected[0])),
        "the probe ignores its input"
    );

    let run = |device: &Device| {
        let queue = Queue::new(device)?;
        let mut out = queue.zeroed(ITEMS)?;
        launch(&queue, ITEMS, &queue.buffer(&inputs)?, &mut out)?;
        out.to_vec()
    };
    // A device that `APTUS_DEVICE` names must be there, and must run the kernel.
    Device::best_for(&[kernel]).unwrap();
    for device in crate::devices::passing(|device| kernel.check(device)) {
        let actual = run(&device).unwrap_or_else(|error| panic!("on {device}: {error}"));
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            assert!(
                agree(actual, expected),
                "for input {index}, {device} gives {actual:?} and the host {expected:?}"
            );
        }
    }
}

pub(crate) fn same_bits<T: Pod>(a: &T, b: &T) -> bool {
    bytemuck::bytes_of(a) == bytemuck::bytes_of(b)
}

pub(crate) fn close(a: &[f32], b: &[f32], tolerance: f32) -> bool {
    (a.iter().zip(b)).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0))
}
