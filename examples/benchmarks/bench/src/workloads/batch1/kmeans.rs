//! Rodinia's `kmeans`: the nearest centre to each point. As there, the points are stored feature by feature.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn kmeans(item: Item, features: usize, points: &[f32], centres: &[f32], cluster: &mut u32) {
    let (mut nearest, mut least) = (0, f32::INFINITY);
    for (index, centre) in centres.chunks_exact(features).enumerate() {
        let mut distance = 0.0;
        for (feature, value) in centre.iter().enumerate() {
            distance += (points[feature * item.count() + item.index()] - value).powi(2);
        }
        if distance < least {
            (nearest, least) = (index, distance);
        }
    }
    *cluster = nearest as u32;
}

pub const WORKLOAD: Workload = Workload {
    name: "kmeans",
    sizes: Sizes::Large {
        cpu: &[100_000, 34, 12],
        gpu: &[1_000_000, 34, 24],
        tiny: &[301, 7, 5],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims[0] * dims[1], 0.0, 1.0),
            random_floats(2, dims[2] * dims[1], 0.0, 1.0),
        ],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        kmeans::launch(
            queue,
            dims[0],
            dims[1],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let [points, centres] = [0, 1].map(|index| floats(&inputs[index]));
        par_items([dims[0]], &mut outputs[0], |item, cluster| {
            kmeans(item, dims[1], points, centres, cluster)
        });
    },
    tolerance: Tolerance::Outliers(1e-4),
    streams: None,
};
