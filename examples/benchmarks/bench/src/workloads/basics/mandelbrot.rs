//! The Mandelbrot set: a loop that neighbours leave at different times.

use crate::workloads::prelude::*;

const ITERATIONS: u32 = 256;

#[inline]
fn escape_time([row, column]: [usize; 2], step: f32) -> u32 {
    let (cx, cy) = (column as f32 * step - 2.0, row as f32 * step - 1.5);
    let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
    while count < ITERATIONS && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        count += 1;
    }
    count
}

#[kernel]
#[fp_relax(contract)]
fn mandelbrot(item: Item<2>, step: f32, count: &mut u32) {
    *count = escape_time(item.id(), step);
}

pub const WORKLOAD: Workload = Workload {
    name: "mandelbrot",
    sizes: Sizes::Three {
        cpu: [&[64, 64], &[2048, 2048], &[601, 777]],
        gpu: [&[256, 256], &[8192, 8192], &[3001, 2777]],
    },
    problem: |dims| Problem {
        inputs: vec![],
        outputs: vec![unwritten(dims[0] * dims[1])],
    },
    launch: |queue, dims, _, outputs| {
        mandelbrot::launch(
            queue,
            [dims[0], dims[1]],
            3.0 / dims[1] as f32,
            &mut outputs[0],
        )
    },
    rayon: |dims, _, outputs| {
        outputs[0]
            .par_chunks_mut(dims[1])
            .enumerate()
            .for_each(|(row, counts)| {
                for (column, count) in counts.iter_mut().enumerate() {
                    *count = escape_time([row, column], 3.0 / dims[1] as f32);
                }
            });
    },
    tolerance: Tolerance::Outliers(0.005),
    streams: None,
};
