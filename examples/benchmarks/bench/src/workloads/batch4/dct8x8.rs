//! HeCBench's `dct8x8`: the cosine transform of each block of an image, as two small products through local memory.

use crate::workloads::prelude::*;
use std::f32::consts::PI;

const SIDE: usize = 8;

type Block = [[f32; SIDE]; SIDE];

#[kernel]
#[reqd_work_group_size(SIDE, SIDE)]
#[fp_relax(contract)]
fn dct8x8(
    item: Item<2>,
    basis: &[[f32; SIDE]],
    image: &[f32],
    pixels: Local<Block>,
    halfway: Local<Block>,
    coefficient: &mut f32,
) {
    let [v, u] = item.local_id();
    pixels.set([v, u], image[item.index()]);
    item.barrier();
    halfway.set(
        [v, u],
        (0..SIDE).map(|y| basis[v][y] * pixels.get([y, u])).sum(),
    );
    item.barrier();
    *coefficient = (0..SIDE).map(|x| halfway.get([v, x]) * basis[u][x]).sum();
}

pub const WORKLOAD: Workload = Workload {
    name: "dct8x8",
    sizes: Sizes::Large {
        cpu: &[1080, 1920],
        gpu: &[4320, 7680],
        tiny: &[24, 40],
    },
    problem: |dims| {
        let basis = array_of(SIDE * SIDE, |i| match (i / SIDE, i % SIDE) {
            (0, _) => 0.125f32.sqrt(),
            (frequency, at) => 0.5 * (PI * (frequency * (2 * at + 1)) as f32 / 16.0).cos(),
        });
        Problem {
            inputs: vec![basis, random_floats(1, dims[0] * dims[1], -128.0, 127.0)],
            outputs: vec![unwritten(dims[0] * dims[1])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        dct8x8::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (basis, blocks): (Block, _) = (cast_slice(&inputs[0])[0], dims[1] / SIDE);
        let image: &[[f32; SIDE]] = cast_slice(&inputs[1]);
        par_chunks(
            &mut outputs[0],
            SIDE * blocks,
            |strip, out: &mut [[f32; SIDE]]| {
                for block in 0..blocks {
                    let pixels: Block =
                        std::array::from_fn(|y| image[(strip * SIDE + y) * blocks + block]);
                    for v in 0..SIDE {
                        let halfway: [f32; SIDE] = std::array::from_fn(|x| {
                            (0..SIDE).map(|y| basis[v][y] * pixels[y][x]).sum()
                        });
                        out[v * blocks + block] = std::array::from_fn(|u| {
                            (0..SIDE).map(|x| halfway[x] * basis[u][x]).sum()
                        });
                    }
                }
            },
        );
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
