//! HeCBench's `keccaktreehash`: each leaf of a tree hash absorbs its blocks with Keccak-f\[800\].
//! As there, the words of the leaves are interleaved.

use crate::workloads::prelude::*;

/// The words of a block, and of a digest.
const RATE: usize = 8;

const ROUND_CONSTANTS: [u32; 22] = [
    0x0000_0001,
    0x0000_8082,
    0x0000_808a,
    0x8000_8000,
    0x0000_808b,
    0x8000_0001,
    0x8000_8081,
    0x0000_8009,
    0x0000_008a,
    0x0000_0088,
    0x8000_8009,
    0x8000_000a,
    0x8000_808b,
    0x0000_008b,
    0x0000_8089,
    0x0000_8003,
    0x0000_8002,
    0x0000_0080,
    0x0000_800a,
    0x8000_000a,
    0x8000_8081,
    0x0000_8080,
];

const ROTATIONS: [[u32; 5]; 5] = [
    [0, 1, 30, 28, 27],
    [4, 12, 6, 23, 20],
    [3, 10, 11, 25, 7],
    [9, 13, 15, 21, 8],
    [18, 2, 29, 24, 14],
];

fn permute(state: &mut [[u32; 5]; 5]) {
    for constant in ROUND_CONSTANTS {
        let parity: [u32; 5] =
            std::array::from_fn(|x| state.iter().fold(0, |parity, row| parity ^ row[x]));
        let mut moved = [[0; 5]; 5];
        for x in 0..5 {
            let mix = parity[(x + 4) % 5] ^ parity[(x + 1) % 5].rotate_left(1);
            for y in 0..5 {
                moved[(2 * x + 3 * y) % 5][y] = (state[y][x] ^ mix).rotate_left(ROTATIONS[y][x]);
            }
        }
        for (row, moved) in state.iter_mut().zip(&moved) {
            *row = std::array::from_fn(|x| moved[x] ^ (!moved[(x + 1) % 5] & moved[(x + 2) % 5]));
        }
        state[0][0] ^= constant;
    }
}

#[kernel]
#[inline]
fn keccak(item: Item, blocks: usize, words: &[u32], digest: &mut [u32; RATE]) {
    let mut state = [[0; 5]; 5];
    for block in 0..blocks {
        for (word, lane) in state.as_flattened_mut()[..RATE].iter_mut().enumerate() {
            *lane ^= words[(block * RATE + word) * item.count() + item.index()];
        }
        permute(&mut state);
    }
    digest.copy_from_slice(&state.as_flattened()[..RATE]);
}

pub const WORKLOAD: Workload = Workload {
    name: "keccak",
    sizes: Sizes::Large {
        cpu: &[8000, 4],
        gpu: &[500_000, 4],
        tiny: &[301, 3],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0] * dims[1] * RATE)],
        outputs: vec![unwritten(dims[0] * RATE)],
    },
    launch: |queue, dims, inputs, outputs| {
        keccak::launch(queue, dims[0], dims[1], &inputs[0], &mut outputs[0])
    },
    rayon: |dims, inputs, outputs| {
        par_items([dims[0]], &mut outputs[0], |item, digest| {
            keccak(item, dims[1], &inputs[0], digest)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
