//! The softmax of rows of up to 256 numbers, a work-group for each: group reductions. The rows of the result are padded.

use crate::workloads::prelude::*;

const GROUP: usize = 256;

#[kernel]
#[reqd_work_group_size(GROUP)]
#[fp_relax(contract)]
#[fp_accuracy(cuda(exp))]
fn softmax(item: Item, columns: usize, x: &[f32], y: &mut f32) {
    let (row, column) = (item.group_index(), item.local_index());
    let value = if column < columns {
        x[row * columns + column]
    } else {
        f32::MIN
    };
    let weight = (value - item.group().reduce(value, f32::max)).exp();
    *y = weight / item.group().reduce(weight, |a, b| a + b);
}

pub const WORKLOAD: Workload = Workload {
    name: "softmax",
    sizes: Sizes::Three {
        cpu: [&[16, 256], &[1 << 14, 256], &[3001, 201]],
        gpu: [&[256, 256], &[1 << 18, 256], &[100_003, 201]],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0] * dims[1], -5.0, 5.0)],
        outputs: vec![unwritten(dims[0] * GROUP)],
    },
    launch: |queue, dims, inputs, outputs| {
        softmax::launch(
            queue,
            dims[0] * GROUP,
            dims[1],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let rows = floats_mut(&mut outputs[0])
            .par_chunks_mut(GROUP)
            .zip(floats(&inputs[0]).par_chunks(dims[1]));
        rows.for_each(|(y, x)| {
            let (y, padding) = y.split_at_mut(x.len());
            let max = x.iter().copied().fold(f32::MIN, f32::max);
            y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - max).exp());
            let sum: f32 = y.iter().sum();
            y.iter_mut().for_each(|y| *y /= sum);
            padding.fill(0.0);
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
