//! The sum of each 256 numbers, by a tree in local memory: barriers.

use crate::workloads::prelude::*;

const GROUP: usize = 256;

#[kernel]
#[reqd_work_group_size(GROUP)]
fn reduce(item: Item, x: &[f32], tree: Local<[f32; GROUP]>, sums: &[AtomicF32]) {
    let local = item.local_index();
    tree.set(local, x.get(item.index()).copied().unwrap_or(0.0));
    let mut stride = GROUP / 2;
    while stride > 0 {
        item.barrier();
        if local < stride {
            tree.set(local, tree.get(local) + tree.get(local + stride));
        }
        stride /= 2;
    }
    if local == 0 {
        sums[item.group_index()].store(tree.get(0), Relaxed);
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "reduce",
    sizes: Sizes::Three {
        cpu: [&[4096], &[1 << 24], &[1_000_003]],
        gpu: [&[1 << 16], &[1 << 27], &[30_000_001]],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0], 0.0, 1.0)],
        outputs: vec![unwritten(dims[0].div_ceil(GROUP))],
    },
    launch: |queue, dims, inputs, outputs| {
        reduce::launch(
            queue,
            NdRange::covering(dims[0], GROUP),
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |_, inputs, outputs| {
        let groups = floats(&inputs[0])
            .par_chunks(GROUP)
            .zip(floats_mut(&mut outputs[0]));
        groups.for_each(|(x, sum)| {
            let mut tree = [0.0; GROUP];
            tree[..x.len()].copy_from_slice(x);
            for stride in (0..GROUP.ilog2()).rev().map(|level| 1 << level) {
                let (low, high) = tree.split_at_mut(stride);
                low.iter_mut()
                    .zip(high)
                    .for_each(|(low, high)| *low += *high);
            }
            *sum = tree[0];
        });
    },
    tolerance: Tolerance::Relative(1e-6),
    streams: None,
};
