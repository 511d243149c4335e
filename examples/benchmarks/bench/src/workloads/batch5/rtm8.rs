//! HeCBench's `rtm8`: one step of a seismic wave, by a stencil of 25 points. The next field replaces the previous one.

use crate::workloads::prelude::*;

const REACH: usize = 4;

/// The second derivative to the eighth order, by distance from the centre.
const WEIGHTS: [f32; REACH + 1] = [
    -205.0 / 72.0,
    8.0 / 5.0,
    -1.0 / 5.0,
    8.0 / 315.0,
    -1.0 / 560.0,
];

#[kernel]
#[inline]
#[fp_relax(contract)]
fn rtm8(item: Item<3>, speeds_squared: &[f32], field: &[f32], next: &mut f32) {
    let ([z, y, x], [depth, height, width]) = (item.id(), item.range());
    let is_inner = |at: usize, len: usize| at >= REACH && at + REACH < len;
    if !(is_inner(z, depth) && is_inner(y, height) && is_inner(x, width)) {
        return;
    }
    let i = item.index();
    let pair = |offset: usize| field[i - offset] + field[i + offset];
    let mut laplacian = 3.0 * WEIGHTS[0] * field[i];
    for (distance, weight) in WEIGHTS.iter().enumerate().skip(1) {
        laplacian +=
            weight * (pair(distance) + pair(distance * width) + pair(distance * width * height));
    }
    *next = 2.0 * field[i] - *next + speeds_squared[i] * laplacian;
}

pub const WORKLOAD: Workload = Workload {
    name: "rtm8",
    sizes: Sizes::Large {
        cpu: &[100, 140, 200],
        gpu: &[250, 320, 400],
        tiny: &[11, 13, 37],
    },
    problem: |dims| {
        let len = dims.iter().product();
        Problem {
            inputs: vec![
                random_floats(1, len, 0.05, 0.15),
                random_floats(2, len, -1.0, 1.0),
            ],
            outputs: vec![random_floats(3, len, -1.0, 1.0)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        rtm8::launch(
            queue,
            [dims[0], dims[1], dims[2]],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (speeds_squared, field) = (floats(&inputs[0]), floats(&inputs[1]));
        par_items(
            [dims[0], dims[1], dims[2]],
            &mut outputs[0],
            |item, next| rtm8(item, speeds_squared, field, next),
        );
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
