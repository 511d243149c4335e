//! HeCBench's `d2q9-bgk`: one step of a lattice Boltzmann flow on a torus, with obstacles.

use crate::workloads::prelude::*;

type Cell = [f32; 9];

const DIRECTIONS: [(i32, i32); 9] = [
    (0, 0),
    (1, 0),
    (0, 1),
    (-1, 0),
    (0, -1),
    (1, 1),
    (-1, 1),
    (-1, -1),
    (1, -1),
];
const OPPOSITE: [usize; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];
const WEIGHTS: [f32; 3] = [4.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0];

#[kernel]
#[inline]
#[fp_relax(contract)]
fn lbm(item: Item<2>, omega: f32, cells: &[Cell], obstacles: &[u8], next: &mut Cell) {
    let ([y, x], [height, width]) = (item.id(), item.range());
    let around = |at: usize, len: usize| {
        [
            if at + 1 == len { 0 } else { at + 1 },
            at,
            at.checked_sub(1).unwrap_or(len - 1),
        ]
    };
    let (rows, columns) = (around(y, height), around(x, width));
    let arrived: Cell = std::array::from_fn(|k| {
        let (dx, dy) = DIRECTIONS[k];
        cells[rows[(dy + 1) as usize] * width + columns[(dx + 1) as usize]][k]
    });
    if obstacles[item.index()] != 0 {
        *next = OPPOSITE.map(|k| arrived[k]);
        return;
    }
    let density: f32 = arrived.iter().sum();
    let ux =
        (arrived[1] + arrived[5] + arrived[8] - arrived[3] - arrived[6] - arrived[7]) / density;
    let uy =
        (arrived[2] + arrived[5] + arrived[6] - arrived[4] - arrived[7] - arrived[8]) / density;
    for (k, (dx, dy)) in DIRECTIONS.into_iter().enumerate() {
        let along = dx as f32 * ux + dy as f32 * uy;
        let shape = 1.0 + 3.0 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy);
        next[k] = arrived[k] + omega * (WEIGHTS[k.div_ceil(4)] * density * shape - arrived[k]);
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "lbm",
    sizes: Sizes::Large {
        cpu: &[768, 1024],
        gpu: &[2048, 2048],
        tiny: &[12, 37],
    },
    problem: |dims| {
        let cells = dims[0] * dims[1];
        Problem {
            inputs: vec![
                random_floats(1, 9 * cells, 0.05, 0.15),
                array_of(cells, |i| u8::from(random(2, i / 8).is_multiple_of(20))),
            ],
            outputs: vec![unwritten(9 * cells)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        lbm::launch(
            queue,
            [dims[0], dims[1]],
            1.85,
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut::<Cell>(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (cells, obstacles) = (cast_slice(&inputs[0]), cast_slice(&inputs[1]));
        par_items([dims[0], dims[1]], &mut outputs[0], |item, next| {
            lbm(item, 1.85, cells, obstacles, next)
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
