//! Rodinia's `streamcluster`: what each point would gain by moving to a new centre. As there, the
//! coordinates are stored dimension by dimension.

use crate::workloads::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Point {
    weight: f32,
    cost: f32,
    centre: u32,
}

/// Whether to open the candidate, and then one for closing each present centre.
const GAINS: usize = 11;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn streamcluster(
    item: Item,
    candidate: usize,
    points: &[Point],
    coordinates: &[f32],
    gains: &mut [f32; GAINS],
) {
    let Point {
        weight,
        cost,
        centre,
    } = points[item.index()];
    let distance: f32 = coordinates
        .chunks_exact(points.len())
        .map(|axis| axis[item.index()] - axis[candidate])
        .map(|difference| difference * difference)
        .sum();
    let change = distance * weight - cost;
    gains.fill(0.0);
    if change < 0.0 {
        gains[0] = change;
    } else {
        gains[1 + centre as usize] = -change;
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "streamcluster",
    sizes: Sizes::Large {
        cpu: &[100_000, 64],
        gpu: &[1_000_000, 64],
        tiny: &[301, 7],
    },
    problem: |dims| {
        let points = array_of(dims[0], |i| Point {
            weight: uniform(1, i, 0.5, 1.5),
            cost: uniform(2, i, 0.05, 0.2) * dims[1] as f32,
            centre: random(3, i) % (GAINS as u32 - 1),
        });
        Problem {
            inputs: vec![points, random_floats(4, dims[0] * dims[1], 0.0, 1.0)],
            outputs: vec![unwritten(GAINS * dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        streamcluster::launch(
            queue,
            dims[0],
            dims[0] / 3,
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut::<f32>(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (points, coordinates) = (cast_slice(&inputs[0]), floats(&inputs[1]));
        par_items([dims[0]], &mut outputs[0], |item, gains| {
            streamcluster(item, dims[0] / 3, points, coordinates, gains)
        });
    },
    tolerance: Tolerance::Relative(1e-3),
    streams: None,
};
