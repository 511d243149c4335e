//! HeCBench's `knn`: the nearest few of all points to each query, kept in order by insertion.

use crate::workloads::prelude::*;

const NEIGHBOURS: usize = 8;

type Point = [f32; 3];

#[kernel]
#[inline]
#[fp_relax(contract)]
fn knn(item: Item, points: &[Point], queries: &[Point], nearest: &mut [u32; NEIGHBOURS]) {
    let query = queries[item.index()];
    let mut best = [(f32::MAX, 0); NEIGHBOURS];
    for (index, point) in points.iter().enumerate() {
        let distance: f32 = point
            .iter()
            .zip(query)
            .map(|(a, b)| (a - b) * (a - b))
            .sum();
        if distance >= best[NEIGHBOURS - 1].0 {
            continue;
        }
        let mut slot = NEIGHBOURS - 1;
        while slot > 0 && best[slot - 1].0 > distance {
            best[slot] = best[slot - 1];
            slot -= 1;
        }
        best[slot] = (distance, index as u32);
    }
    *nearest = best.map(|(_, index)| index);
}

pub const WORKLOAD: Workload = Workload {
    name: "knn",
    sizes: Sizes::Large {
        cpu: &[4096, 2000],
        gpu: &[131_072, 2000],
        tiny: &[301, 43],
    },
    problem: |dims| {
        // With whole coordinates no distance is rounded, so all contenders agree.
        let points = |seed, len: usize| array_of(3 * len, |i| (random(seed, i) % 1024) as f32);
        Problem {
            inputs: vec![points(1, dims[1]), points(2, dims[0])],
            outputs: vec![unwritten(NEIGHBOURS * dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        knn::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let [points, queries] = [0, 1].map(|index| cast_slice(&inputs[index]));
        par_items([dims[0]], &mut outputs[0], |item, nearest| {
            knn(item, points, queries, nearest)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
