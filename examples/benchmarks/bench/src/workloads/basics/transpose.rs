//! A transposition through tiles in local memory. The result is padded to whole tiles.

use crate::workloads::prelude::*;

const TILE: usize = 16;

#[kernel]
#[reqd_work_group_size(TILE, TILE)]
fn transpose(
    item: Item<2>,
    rows: usize,
    columns: usize,
    matrix: &[f32],
    tile: Local<[[f32; TILE + 1]; TILE]>,
    transposed: &mut f32,
) {
    let ([group_y, group_x], [y, x]) = (item.group_id(), item.local_id());
    let (row, column) = (group_x * TILE + y, group_y * TILE + x);
    tile.set(
        [y, x],
        if row < rows && column < columns {
            matrix[row * columns + column]
        } else {
            0.0
        },
    );
    item.barrier();
    *transposed = tile.get([x, y]);
}

pub const WORKLOAD: Workload = Workload {
    name: "transpose",
    sizes: Sizes::Three {
        cpu: [&[64, 64], &[4096, 4096], &[1001, 777]],
        gpu: [&[256, 256], &[8192, 8192], &[5001, 4777]],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0] * dims[1], 0.0, 1.0)],
        outputs: vec![unwritten(
            dims[0].next_multiple_of(TILE) * dims[1].next_multiple_of(TILE),
        )],
    },
    launch: |queue, dims, inputs, outputs| {
        let range = NdRange::covering([dims[1], dims[0]], [TILE; 2]);
        transpose::launch(
            queue,
            range,
            dims[0],
            dims[1],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (rows, columns, pitch) = (dims[0], dims[1], dims[0].next_multiple_of(TILE));
        outputs[0]
            .par_chunks_mut(TILE * pitch)
            .enumerate()
            .for_each(|(band, transposed)| {
                for start in (0..pitch).step_by(TILE) {
                    for (column, line) in (band * TILE..).zip(transposed.chunks_mut(pitch)) {
                        for (row, element) in (start..).zip(&mut line[start..start + TILE]) {
                            *element = if row < rows && column < columns {
                                inputs[0][row * columns + column]
                            } else {
                                0
                            };
                        }
                    }
                }
            });
    },
    tolerance: Tolerance::Exact,
    streams: Some(8),
};
