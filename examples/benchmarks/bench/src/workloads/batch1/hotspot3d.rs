//! Rodinia's `hotspot3D`: one step of a chip's temperature, by a seven-point stencil.

use crate::workloads::prelude::*;

const AMBIENT: f32 = 80.0;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn hotspot3d(item: Item<3>, weights: [f32; 4], temperature: &[f32], power: &[f32], next: &mut f32) {
    let ([z, y, x], [layers, rows, columns]) = (item.id(), item.range());
    let [across, along, up, step] = weights;
    let at = |z: usize, y: usize, x: usize| temperature[(z * rows + y) * columns + x];
    let west_east = at(z, y, x.saturating_sub(1)) + at(z, y, (x + 1).min(columns - 1));
    let north_south = at(z, y.saturating_sub(1), x) + at(z, (y + 1).min(rows - 1), x);
    let below_above = at(z.saturating_sub(1), y, x) + at((z + 1).min(layers - 1), y, x);
    let centre = 1.0 - (2.0 * across + 2.0 * along + 3.0 * up);
    *next = centre * at(z, y, x)
        + across * west_east
        + along * north_south
        + up * (below_above + AMBIENT)
        + step * power[item.index()];
}

const WEIGHTS: [f32; 4] = [0.11, 0.09, 0.05, 0.3];

pub const WORKLOAD: Workload = Workload {
    name: "hotspot3d",
    sizes: Sizes::Large {
        cpu: &[16, 512, 512],
        gpu: &[32, 1024, 1024],
        tiny: &[3, 13, 37],
    },
    problem: |dims| {
        let cells = dims.iter().product();
        Problem {
            inputs: vec![
                random_floats(1, cells, 320.0, 340.0),
                random_floats(2, cells, 0.0, 1.0),
            ],
            outputs: vec![unwritten(cells)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let [temperature, power] = [0, 1].map(|index| inputs[index].cast());
        hotspot3d::launch(
            queue,
            [dims[0], dims[1], dims[2]],
            WEIGHTS,
            &temperature,
            &power,
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [temperature, power] = [0, 1].map(|index| floats(&inputs[index]));
        par_items(
            [dims[0], dims[1], dims[2]],
            &mut outputs[0],
            |item, next| hotspot3d(item, WEIGHTS, temperature, power, next),
        );
    },
    tolerance: Tolerance::Relative(1e-6),
    streams: None,
};
