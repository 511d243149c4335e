//! The product of square matrices, with tiles in local memory. The result is padded to whole tiles.

use crate::workloads::prelude::*;

const TILE: usize = 16;

type Tile = [[f32; TILE]; TILE];

#[kernel]
#[reqd_work_group_size(TILE, TILE)]
#[fp_relax(contract)]
fn sgemm(
    item: Item<2>,
    n: usize,
    a: &[f32],
    b: &[f32],
    a_tile: Local<Tile>,
    b_tile: Local<Tile>,
    c: &mut f32,
) {
    let ([row, column], [y, x]) = (item.id(), item.local_id());
    let element = |matrix: &[f32], row, column| {
        if row < n && column < n {
            matrix[row * n + column]
        } else {
            0.0
        }
    };
    let mut sum = 0.0;
    for start in (0..n).step_by(TILE) {
        a_tile.set([y, x], element(a, row, start + x));
        b_tile.set([y, x], element(b, start + y, column));
        item.barrier();
        for k in 0..TILE {
            sum += a_tile.get([y, k]) * b_tile.get([k, x]);
        }
        item.barrier();
    }
    *c = sum;
}

pub const WORKLOAD: Workload = Workload {
    name: "sgemm",
    sizes: Sizes::Three {
        cpu: [&[64], &[1024], &[333]],
        gpu: [&[256], &[4096], &[1501]],
    },
    problem: |dims| Problem {
        inputs: [1, 2]
            .map(|seed| random_floats(seed, dims[0].pow(2), -1.0, 1.0))
            .into(),
        outputs: vec![unwritten(dims[0].next_multiple_of(TILE).pow(2))],
    },
    launch: |queue, dims, inputs, outputs| {
        let range = NdRange::covering([dims[0]; 2], [TILE; 2]);
        sgemm::launch(
            queue,
            range,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    // A band of rows at a time, with an inner loop that rustc vectorises.
    rayon: |dims, inputs, outputs| {
        let (n, pitch) = (dims[0], dims[0].next_multiple_of(TILE));
        let (a, b) = (floats(&inputs[0]), floats(&inputs[1]));
        let bands = floats_mut(&mut outputs[0])
            .par_chunks_mut(TILE * pitch)
            .zip(a.par_chunks(TILE * n));
        bands.for_each(|(c, a)| {
            c.fill(0.0);
            for (k, b_row) in b.chunks(n).enumerate() {
                for (c_row, a_row) in c.chunks_mut(pitch).zip(a.chunks(n)) {
                    let factor = a_row[k];
                    c_row
                        .iter_mut()
                        .zip(b_row)
                        .for_each(|(c, b)| *c += factor * b);
                }
            }
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
