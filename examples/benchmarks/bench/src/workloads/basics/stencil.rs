//! A step of five-point smoothing that keeps the edges: a stream with neighbours.

use crate::workloads::prelude::*;

#[inline]
fn smoothed(grid: &[f32], [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> f32 {
    let at = |row: usize, column: usize| grid[row * columns + column];
    if row == 0 || row == rows - 1 || column == 0 || column == columns - 1 {
        at(row, column)
    } else {
        0.2 * (at(row, column)
            + at(row - 1, column)
            + at(row + 1, column)
            + at(row, column - 1)
            + at(row, column + 1))
    }
}

#[kernel]
fn stencil(item: Item<2>, grid: &[f32], next: &mut f32) {
    *next = smoothed(grid, item.id(), item.range());
}

pub const WORKLOAD: Workload = Workload {
    name: "stencil",
    sizes: Sizes::Three {
        cpu: [&[64, 64], &[4096, 4096], &[1001, 777]],
        gpu: [&[256, 256], &[8192, 8192], &[5001, 4777]],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0] * dims[1], 0.0, 1.0)],
        outputs: vec![unwritten(dims[0] * dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        stencil::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (grid, range) = (floats(&inputs[0]), [dims[0], dims[1]]);
        floats_mut(&mut outputs[0])
            .par_chunks_mut(dims[1])
            .enumerate()
            .for_each(|(row, next)| {
                for (column, next) in next.iter_mut().enumerate() {
                    *next = smoothed(grid, [row, column], range);
                }
            });
    },
    tolerance: Tolerance::Relative(1e-6),
    streams: Some(8),
};
