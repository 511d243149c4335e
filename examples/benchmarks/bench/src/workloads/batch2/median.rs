//! HeCBench's `medianfilter`: the median of each channel over 3 x 3 pixels, by a binary search on its value.

use crate::workloads::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(4))]
struct Rgba {
    r: u8,
    g: u8,
    b: u8,
    a: u8,
}

/// The greatest value that at least five of the nine reach.
#[inline]
fn middle(values: [u8; 9]) -> u8 {
    (0..8).rev().fold(0, |found, bit| {
        let guess = found | 1 << bit;
        if values.iter().filter(|&&value| value >= guess).count() >= 5 {
            guess
        } else {
            found
        }
    })
}

#[kernel]
#[inline]
fn median(item: Item<2>, image: &[Rgba], pixel: &mut Rgba) {
    let ([y, x], [height, width]) = (item.id(), item.range());
    let window: [Rgba; 9] = std::array::from_fn(|k| {
        let row = (y + k / 3).clamp(1, height) - 1;
        let column = (x + k % 3).clamp(1, width) - 1;
        image[row * width + column]
    });
    *pixel = Rgba {
        r: middle(window.map(|pixel| pixel.r)),
        g: middle(window.map(|pixel| pixel.g)),
        b: middle(window.map(|pixel| pixel.b)),
        a: window[4].a,
    };
}

pub const WORKLOAD: Workload = Workload {
    name: "median",
    sizes: Sizes::Large {
        cpu: &[480, 640],
        gpu: &[2160, 3840],
        tiny: &[13, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0] * dims[1])],
        outputs: vec![unwritten(dims[0] * dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        median::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let image = cast_slice(&inputs[0]);
        par_items([dims[0], dims[1]], &mut outputs[0], |item, pixel| {
            median(item, image, pixel)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
