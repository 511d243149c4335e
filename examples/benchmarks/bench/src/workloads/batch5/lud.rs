//! Rodinia's `lud`, its internal step: the rest of a matrix loses the product of the two panels
//! that have just been factored. Each group keeps a tile of either panel in local memory.

use crate::workloads::prelude::*;

const SIDE: usize = 16;

type Tile = [[f32; SIDE]; SIDE];

#[kernel]
#[reqd_work_group_size(SIDE, SIDE)]
#[fp_relax(contract)]
fn lud(
    item: Item<2>,
    lower: &[f32],
    upper: &[f32],
    left: Local<Tile>,
    top: Local<Tile>,
    element: &mut f32,
) {
    let ([row, column], [y, x], [_, n]) = (item.id(), item.local_id(), item.range());
    left.set([y, x], lower[row * SIDE + x]);
    top.set([y, x], upper[y * n + column]);
    item.barrier();
    let mut sum = 0.0;
    for k in 0..SIDE {
        sum += left.get([y, k]) * top.get([k, x]);
    }
    *element -= sum;
}

pub const WORKLOAD: Workload = Workload {
    name: "lud",
    sizes: Sizes::Large {
        cpu: &[1600],
        gpu: &[6400],
        tiny: &[48],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims[0] * SIDE, -1.0, 1.0),
            random_floats(2, SIDE * dims[0], -1.0, 1.0),
        ],
        outputs: vec![random_floats(3, dims[0] * dims[0], -1.0, 1.0)],
    },
    launch: |queue, dims, inputs, outputs| {
        lud::launch(
            queue,
            [dims[0]; 2],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (n, lower, upper) = (dims[0], floats(&inputs[0]), floats(&inputs[1]));
        par_chunks(&mut outputs[0], n, |row, elements: &mut [f32]| {
            for (factor, pivots) in lower[row * SIDE..][..SIDE].iter().zip(upper.chunks(n)) {
                for (element, pivot) in elements.iter_mut().zip(pivots) {
                    *element -= factor * pivot;
                }
            }
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
