//! SHA-1, like the hashes of HeCBench: the compression of one 64-byte block for each work-item.

use crate::workloads::prelude::*;

const START: [u32; 5] = [
    0x6745_2301,
    0xefcd_ab89,
    0x98ba_dcfe,
    0x1032_5476,
    0xc3d2_e1f0,
];

#[kernel]
#[inline]
fn sha1(item: Item, blocks: &[[u32; 16]], digest: &mut [u32; 5]) {
    let mut w = blocks[item.index()].map(u32::from_be);
    let [mut a, mut b, mut c, mut d, mut e] = START;
    for t in 0..80 {
        if t >= 16 {
            w[t % 16] =
                (w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16]).rotate_left(1);
        }
        let (mixed, constant) = match t {
            0..20 => ((b & c) | (!b & d), 0x5a82_7999),
            20..40 => (b ^ c ^ d, 0x6ed9_eba1),
            40..60 => ((b & c) | (b & d) | (c & d), 0x8f1b_bcdc),
            _ => (b ^ c ^ d, 0xca62_c1d6),
        };
        let next = a
            .rotate_left(5)
            .wrapping_add(mixed)
            .wrapping_add(e)
            .wrapping_add(constant)
            .wrapping_add(w[t % 16]);
        (a, b, c, d, e) = (next, a, b.rotate_left(30), c, d);
    }
    for ((word, start), end) in digest.iter_mut().zip(START).zip([a, b, c, d, e]) {
        *word = start.wrapping_add(end);
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "sha1",
    sizes: Sizes::Large {
        cpu: &[200_000],
        gpu: &[3_000_000],
        tiny: &[301],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, 16 * dims[0])],
        outputs: vec![unwritten(5 * dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        sha1::launch(queue, dims[0], &inputs[0].cast(), &mut outputs[0])
    },
    rayon: |dims, inputs, outputs| {
        let blocks = cast_slice(&inputs[0]);
        par_items([dims[0]], &mut outputs[0], |item, digest| {
            sha1(item, blocks, digest)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
