//! Counts of 256 bins, gathered in local memory first: atomics.

use crate::workloads::prelude::*;

const BINS: usize = 256;

/// The samples for each work-item. With few, a GPU only waits for the atomics on the totals, at a
/// rate that depends on their address.
const SHARE: usize = 64;

fn bin(sample: u32) -> usize {
    (sample >> 24) as usize
}

#[kernel]
#[reqd_work_group_size(BINS)]
fn histogram(item: Item, samples: &[u32], counts: Local<[AtomicU32; BINS]>, totals: &[AtomicU32]) {
    let local = item.local_index();
    for turn in 0..SHARE {
        if let Some(&sample) = samples.get((item.group_index() * SHARE + turn) * BINS + local) {
            counts[bin(sample)].fetch_add(1, Relaxed);
        }
    }
    item.barrier();
    totals[local].fetch_add(counts[local].load(Relaxed), Relaxed);
}

pub const WORKLOAD: Workload = Workload {
    name: "histogram",
    sizes: Sizes::Three {
        cpu: [&[1 << 15], &[1 << 24], &[1_000_003]],
        gpu: [&[1 << 20], &[1 << 27], &[30_000_001]],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0])],
        outputs: vec![vec![0; BINS]],
    },
    launch: |queue, dims, inputs, outputs| {
        histogram::launch(
            queue,
            NdRange::covering(dims[0].div_ceil(SHARE), BINS),
            &inputs[0],
            &mut outputs[0],
        )
    },
    rayon: |_, inputs, outputs| {
        let count = |mut counts: [u32; BINS], samples: &[u32]| {
            samples.iter().for_each(|&sample| counts[bin(sample)] += 1);
            counts
        };
        let parts = inputs[0].par_chunks(SHARE * BINS).fold(|| [0; BINS], count);
        let counts = parts.reduce(
            || [0; BINS],
            |a, b| std::array::from_fn(|bin| a[bin] + b[bin]),
        );
        outputs[0]
            .iter_mut()
            .zip(counts)
            .for_each(|(total, count)| *total = total.wrapping_add(count));
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
