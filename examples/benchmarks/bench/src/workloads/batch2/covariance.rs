//! PolyBench's `covariance`: the mean of each column, and then the products of each pair of columns.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
fn column_means(item: Item, data: &[f32], mean: &mut f32) {
    let rows = data.chunks_exact(item.count());
    let count = rows.len() as f32;
    *mean = rows.map(|row| row[item.index()]).sum::<f32>() / count;
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn covariance(item: Item<2>, rows: usize, data: &[f32], means: &[f32], out: &mut f32) {
    let ([i, j], columns) = (item.id(), means.len());
    let deviation = |row: usize, column: usize| data[row * columns + column] - means[column];
    let sum: f32 = (0..rows)
        .map(|row| deviation(row, i) * deviation(row, j))
        .sum();
    *out = sum / (rows - 1) as f32;
}

pub const WORKLOAD: Workload = Workload {
    name: "covariance",
    sizes: Sizes::Large {
        cpu: &[500, 400],
        gpu: &[1000, 1200],
        tiny: &[29, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0] * dims[1], 0.0, 1.0)],
        outputs: vec![unwritten(dims[1]), unwritten(dims[1] * dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        let (data, (means, out)) = (inputs[0].cast(), outputs.split_at_mut(1));
        column_means::launch(queue, dims[1], &data, &mut means[0].cast_mut())?;
        covariance::launch(
            queue,
            [dims[1]; 2],
            dims[0],
            &data,
            &means[0].cast(),
            &mut out[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (data, (means, out)) = (floats(&inputs[0]), outputs.split_at_mut(1));
        par_items([dims[1]], &mut means[0], |item, mean| {
            column_means(item, data, mean)
        });
        let means = floats(&means[0]);
        par_items([dims[1]; 2], &mut out[0], |item, out| {
            covariance(item, dims[0], data, means, out)
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
