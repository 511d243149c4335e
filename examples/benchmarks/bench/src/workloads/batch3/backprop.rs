//! Rodinia's `backprop`, forwards: a group weighs sixteen inputs for each of sixteen hidden units,
//! and adds up each column by a tree in local memory.

use crate::workloads::prelude::*;

const SIDE: usize = 16;

#[kernel]
#[reqd_work_group_size(SIDE, SIDE)]
fn backprop(
    item: Item<2>,
    inputs: &[f32],
    weights: &[f32],
    nodes: Local<[f32; SIDE]>,
    products: Local<[[f32; SIDE]; SIDE]>,
    partial_sums: &[AtomicF32],
) {
    let [y, x] = item.local_id();
    if x == 0 {
        nodes.set(y, inputs[item.id()[0]]);
    }
    item.barrier();
    products.set([y, x], weights[item.index()] * nodes.get(y));
    item.barrier();
    for level in 0..SIDE.ilog2() {
        let distance = 1 << level;
        if y % (2 * distance) == 0 {
            products.set(
                [y, x],
                products.get([y, x]) + products.get([y + distance, x]),
            );
        }
        item.barrier();
    }
    if y == 0 {
        partial_sums[item.group_index() * SIDE + x].store(products.get([0, x]), Relaxed);
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "backprop",
    sizes: Sizes::Large {
        cpu: &[262_144],
        gpu: &[1_000_000],
        tiny: &[80],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims[0], 0.0, 1.0),
            random_floats(2, dims[0] * SIDE, 0.0, 1.0),
        ],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        backprop::launch(
            queue,
            [dims[0], SIDE],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let nodes: &[[f32; SIDE]] = cast_slice(&inputs[0]);
        let weights: &[[[f32; SIDE]; SIDE]] = cast_slice(&inputs[1]);
        par_items(
            [dims[0] / SIDE],
            &mut outputs[0],
            |group, sums: &mut [f32; SIDE]| {
                *sums = [0.0; SIDE];
                for (node, row) in nodes[group.index()].iter().zip(&weights[group.index()]) {
                    sums.iter_mut()
                        .zip(row)
                        .for_each(|(sum, weight)| *sum += weight * node);
                }
            },
        );
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
