//! The running sums within each 256 numbers, by doubling in local memory. The result is padded to whole groups.

use crate::workloads::prelude::*;

const GROUP: usize = 256;

#[kernel]
#[reqd_work_group_size(GROUP)]
fn scan(item: Item, x: &[u32], sums: Local<[u32; GROUP]>, result: &mut u32) {
    let local = item.local_index();
    let mut sum = x.get(item.index()).copied().unwrap_or(0);
    let mut distance = 1;
    while distance < GROUP {
        sums.set(local, sum);
        item.barrier();
        if local >= distance {
            sum = sum.wrapping_add(sums.get(local - distance));
        }
        item.barrier();
        distance *= 2;
    }
    *result = sum;
}

pub const WORKLOAD: Workload = Workload {
    name: "scan",
    sizes: Sizes::Three {
        cpu: [&[4096], &[1 << 24], &[1_000_003]],
        gpu: [&[1 << 16], &[1 << 26], &[30_000_001]],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0])],
        outputs: vec![unwritten(dims[0].next_multiple_of(GROUP))],
    },
    launch: |queue, dims, inputs, outputs| {
        scan::launch(
            queue,
            NdRange::covering(dims[0], GROUP),
            &inputs[0],
            &mut outputs[0],
        )
    },
    // One pass for each group: a thread gains nothing by doubling.
    rayon: |_, inputs, outputs| {
        outputs[0]
            .par_chunks_mut(GROUP)
            .zip(inputs[0].par_chunks(GROUP))
            .for_each(|(sums, x)| {
                let mut sum = 0u32;
                for (result, &x) in sums.iter_mut().zip(x) {
                    sum = sum.wrapping_add(x);
                    *result = sum;
                }
                sums[x.len()..].fill(sum);
            });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
