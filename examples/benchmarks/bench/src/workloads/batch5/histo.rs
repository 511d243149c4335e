//! Parboil's `histo`: a histogram with too many bins for local memory, whose counts saturate at 255.
//! As there, the samples crowd around the middle.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
fn histo_clear(_: Item, count: &mut u32) {
    *count = 0;
}

#[kernel]
#[inline]
fn histo_count(item: Item, samples: &[u32], counts: &[AtomicU32]) {
    counts[samples[item.index()] as usize].fetch_add(1, Relaxed);
}

#[kernel]
#[inline]
fn histo_saturate(item: Item, counts: &[u32], bin: &mut u8) {
    *bin = u8::try_from(counts[item.index()]).unwrap_or(u8::MAX);
}

pub const WORKLOAD: Workload = Workload {
    name: "histo",
    sizes: Sizes::Large {
        cpu: &[600_000, 262_144],
        gpu: &[24_000_000, 1_048_576],
        tiny: &[3001, 76],
    },
    problem: |dims| {
        let samples = tabulate(dims[0], |i| {
            let offset = uniform(1, i, -1.0, 1.0) * uniform(2, i, 0.0, 1.0).powi(2);
            ((0.5 + 0.499 * offset) * dims[1] as f32) as u32
        });
        Problem {
            inputs: vec![samples],
            outputs: vec![unwritten(dims[1]), unwritten(dims[1] / 4)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let [counts, bins] = each_of(outputs);
        histo_clear::launch(queue, dims[1], &mut *counts)?;
        histo_count::launch(queue, dims[0], &inputs[0], &mut *counts)?;
        histo_saturate::launch(queue, dims[1], &*counts, &mut bins.cast_mut())
    },
    rayon: |dims, inputs, outputs| {
        let [counts, bins] = each_of(outputs);
        par_items([dims[1]], counts, histo_clear);
        let shared = atomics(counts);
        par_range(dims[0], |item| histo_count(item, &inputs[0], shared));
        par_items([dims[1]], bins, |item, bin| {
            histo_saturate(item, counts, bin)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
