//! The Threefry-2x32 hash of each key, with 20 rounds: integer arithmetic.

use crate::workloads::prelude::*;

const SECRET: [u32; 2] = [0x1319_8a2e, 0x0370_7344];

#[inline]
fn threefry(key: u32, index: u32, [first, second]: [u32; 2]) -> u32 {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let schedule = [first, second, first ^ second ^ 0x1bd1_1bda];
    let (mut a, mut b) = (key.wrapping_add(first), index.wrapping_add(second));
    for block in 0..5 {
        for rotation in ROTATIONS[block % 2] {
            a = a.wrapping_add(b);
            b = b.rotate_left(rotation) ^ a;
        }
        a = a.wrapping_add(schedule[(block + 1) % 3]);
        b = b
            .wrapping_add(schedule[(block + 2) % 3])
            .wrapping_add(block as u32 + 1);
    }
    a ^ b
}

#[kernel]
fn hash(item: Item, secret: [u32; 2], keys: &[u32], digest: &mut u32) {
    *digest = threefry(keys[item.index()], item.index() as u32, secret);
}

pub const WORKLOAD: Workload = Workload {
    name: "hash",
    sizes: Sizes::Three {
        cpu: [&[1000], &[1 << 24], &[1_000_003]],
        gpu: [&[1 << 16], &[1 << 26], &[30_000_001]],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0])],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        hash::launch(queue, dims[0], SECRET, &inputs[0], &mut outputs[0])
    },
    rayon: |_, inputs, outputs| {
        let pairs = outputs[0].par_iter_mut().zip(&inputs[0]).enumerate();
        pairs.for_each(|(index, (digest, &key))| *digest = threefry(key, index as u32, SECRET));
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
