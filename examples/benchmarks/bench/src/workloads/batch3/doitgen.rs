//! PolyBench's `doitgen`: the product of each line of a three-dimensional array with a small matrix.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn doitgen(item: Item<3>, a: &[f32], c4: &[f32], sum: &mut f32) {
    let ([r, q, p], [_, nq, np]) = (item.id(), item.range());
    let line = &a[(r * nq + q) * np..][..np];
    *sum = line
        .iter()
        .zip(c4.chunks(np))
        .map(|(a, row)| a * row[p])
        .sum();
}

pub const WORKLOAD: Workload = Workload {
    name: "doitgen",
    sizes: Sizes::Large {
        cpu: &[50, 60, 160],
        gpu: &[200, 200, 160],
        tiny: &[3, 5, 37],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims.iter().product(), 0.0, 1.0),
            random_floats(2, dims[2] * dims[2], 0.0, 1.0),
        ],
        outputs: vec![unwritten(dims.iter().product())],
    },
    launch: |queue, dims, inputs, outputs| {
        doitgen::launch(
            queue,
            [dims[0], dims[1], dims[2]],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [a, c4] = [0, 1].map(|index| floats(&inputs[index]));
        par_items([dims[0], dims[1], dims[2]], &mut outputs[0], |item, sum| {
            doitgen(item, a, c4, sum)
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
