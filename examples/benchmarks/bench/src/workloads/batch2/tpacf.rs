//! Parboil's `tpacf`: a histogram of the angles between two sets of galaxies. Each group counts in local memory.

use crate::workloads::prelude::*;

const GROUP: usize = 256;
const BINS: usize = 20;

type Direction = [f32; 3];

/// The edges are cosines, in falling order.
#[inline]
fn bin(edges: &[f32], a: Direction, b: Direction) -> usize {
    let cosine = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    edges.partition_point(|&edge| edge > cosine)
}

#[kernel]
#[reqd_work_group_size(GROUP)]
#[fp_relax(contract)]
fn tpacf(
    item: Item,
    edges: &[f32],
    data: &[Direction],
    others: &[Direction],
    counts: Local<[AtomicU32; BINS]>,
    totals: &[AtomicU32],
) {
    if let Some(&own) = data.get(item.index()) {
        for &other in others {
            counts[bin(edges, own, other)].fetch_add(1, Relaxed);
        }
    }
    item.barrier();
    let local = item.local_index();
    if local < BINS {
        totals[local].fetch_add(counts[local].load(Relaxed), Relaxed);
    }
}

/// Near the unit sphere, with so few bits that no cosine is rounded.
fn directions(seed: u64, len: usize) -> Words {
    array_of(len, |i| {
        let point = [0, 1, 2].map(|axis| uniform(seed, 3 * i + axis, -1.0, 1.0));
        let length = point.iter().map(|x| x * x).sum::<f32>().sqrt();
        point.map(|x| (x / length * 1024.0).round() / 1024.0)
    })
}

pub const WORKLOAD: Workload = Workload {
    name: "tpacf",
    sizes: Sizes::Large {
        cpu: &[4000, 400],
        gpu: &[200_000, 500],
        tiny: &[301, 19],
    },
    problem: |dims| Problem {
        inputs: vec![
            array_of(BINS - 1, |edge| (0.15 * (edge + 1) as f32).cos()),
            directions(1, dims[0]),
            directions(2, dims[1]),
        ],
        outputs: vec![vec![0; BINS]],
    },
    launch: |queue, dims, inputs, outputs| {
        tpacf::launch(
            queue,
            NdRange::covering(dims[0], GROUP),
            &inputs[0].cast(),
            &inputs[1].cast(),
            &inputs[2].cast(),
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let (edges, totals) = (floats(&inputs[0]), atomics(&mut outputs[0]));
        let [data, others]: [&[Direction]; 2] = [1, 2].map(|index| cast_slice(&inputs[index]));
        par_range(dims[0].div_ceil(GROUP), |group| {
            let mut counts = [0; BINS];
            for &own in data.iter().skip(group.index() * GROUP).take(GROUP) {
                others
                    .iter()
                    .for_each(|&other| counts[bin(edges, own, other)] += 1);
            }
            for (total, count) in totals.iter().zip(counts) {
                total.fetch_add(count, Relaxed);
            }
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
