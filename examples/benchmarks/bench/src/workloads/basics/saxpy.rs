//! `y += a * x`: a stream through memory.

use crate::workloads::prelude::*;

const A: f32 = 0.5;

#[kernel]
#[fp_relax(contract)]
pub fn saxpy(item: Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}

pub const WORKLOAD: Workload = Workload {
    name: "saxpy",
    sizes: Sizes::Three {
        cpu: [&[1000], &[1 << 24], &[1_000_003]],
        gpu: [&[1 << 16], &[1 << 28], &[30_000_001]],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0], -1.0, 1.0)],
        outputs: vec![random_floats(2, dims[0], -1.0, 1.0)],
    },
    launch: |queue, dims, inputs, outputs| {
        saxpy::launch(
            queue,
            dims[0],
            A,
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |_, inputs, outputs| {
        let pairs = floats_mut(&mut outputs[0])
            .par_iter_mut()
            .zip(floats(&inputs[0]));
        pairs.for_each(|(y, x)| *y += A * x);
    },
    tolerance: Tolerance::Relative(1e-6),
    streams: Some(12),
};
