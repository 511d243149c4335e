//! A 5 x 5 convolution that repeats the edges: nested loops and clamps.

use crate::workloads::prelude::*;

const RADIUS: usize = 2;
const WIDTH: usize = 2 * RADIUS + 1;

#[inline]
fn blurred(
    image: &[f32],
    weights: &[f32],
    [row, column]: [usize; 2],
    [rows, columns]: [usize; 2],
) -> f32 {
    let mut sum = 0.0;
    for dy in 0..WIDTH {
        let y = (row + dy).saturating_sub(RADIUS).min(rows - 1);
        for dx in 0..WIDTH {
            let x = (column + dx).saturating_sub(RADIUS).min(columns - 1);
            sum += weights[dy * WIDTH + dx] * image[y * columns + x];
        }
    }
    sum
}

#[kernel]
#[fp_relax(contract)]
fn blur(item: Item<2>, image: &[f32], weights: &[f32], pixel: &mut f32) {
    *pixel = blurred(image, weights, item.id(), item.range());
}

pub const WORKLOAD: Workload = Workload {
    name: "blur",
    sizes: Sizes::Three {
        cpu: [&[64, 64], &[2048, 2048], &[601, 777]],
        gpu: [&[256, 256], &[8192, 8192], &[3001, 2777]],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims[0] * dims[1], 0.0, 1.0),
            random_floats(2, WIDTH * WIDTH, 0.0, 0.1),
        ],
        outputs: vec![unwritten(dims[0] * dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        blur::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (image, weights) = (floats(&inputs[0]), floats(&inputs[1]));
        floats_mut(&mut outputs[0])
            .par_chunks_mut(dims[1])
            .enumerate()
            .for_each(|(row, pixels)| {
                for (column, pixel) in pixels.iter_mut().enumerate() {
                    *pixel = blurred(image, weights, [row, column], [dims[0], dims[1]]);
                }
            });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
