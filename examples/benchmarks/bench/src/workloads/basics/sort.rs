//! A bitonic sort of each 256 numbers in local memory: exchanges. The result is padded to whole groups.

use crate::workloads::prelude::*;

const GROUP: usize = 256;

#[kernel]
#[reqd_work_group_size(GROUP)]
fn sort(item: Item, x: &[u32], keys: Local<[u32; GROUP]>, sorted: &mut u32) {
    let local = item.local_index();
    let mut key = x.get(item.index()).copied().unwrap_or(u32::MAX);
    for level in 1..=GROUP.ilog2() {
        for step in (0..level).rev() {
            keys.set(local, key);
            item.barrier();
            let other = keys.get(local ^ (1 << step));
            item.barrier();
            let takes_less = (local >> level & 1) == (local >> step & 1);
            key = if takes_less {
                key.min(other)
            } else {
                key.max(other)
            };
        }
    }
    *sorted = key;
}

pub const WORKLOAD: Workload = Workload {
    name: "sort",
    sizes: Sizes::Three {
        cpu: [&[4096], &[1 << 22], &[300_007]],
        gpu: [&[1 << 16], &[1 << 26], &[10_000_019]],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0])],
        outputs: vec![unwritten(dims[0].next_multiple_of(GROUP))],
    },
    launch: |queue, dims, inputs, outputs| {
        sort::launch(
            queue,
            NdRange::covering(dims[0], GROUP),
            &inputs[0],
            &mut outputs[0],
        )
    },
    rayon: |_, inputs, outputs| {
        outputs[0]
            .par_chunks_mut(GROUP)
            .zip(inputs[0].par_chunks(GROUP))
            .for_each(|(sorted, x)| {
                let (keys, padding) = sorted.split_at_mut(x.len());
                keys.copy_from_slice(x);
                keys.sort_unstable();
                padding.fill(u32::MAX);
            });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
