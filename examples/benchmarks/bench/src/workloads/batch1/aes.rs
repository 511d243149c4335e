//! HeCBench's `aes`: the ten rounds of AES-128 on each block, byte by byte. The substitution table
//! and the round keys are inputs, and are random here.

use crate::workloads::prelude::*;

type Block = [u8; 16];

/// Multiplies by two in the field of AES.
fn double(byte: u8) -> u8 {
    (byte << 1) ^ ((byte >> 7) * 0x1b)
}

#[inline]
fn mix_columns(state: &mut Block) {
    for column in state.chunks_exact_mut(4) {
        let [a, b, c, d] = [column[0], column[1], column[2], column[3]];
        let all = a ^ b ^ c ^ d;
        column[0] ^= all ^ double(a ^ b);
        column[1] ^= all ^ double(b ^ c);
        column[2] ^= all ^ double(c ^ d);
        column[3] ^= all ^ double(d ^ a);
    }
}

#[inline]
fn add_key(state: &mut Block, key: &Block) {
    state
        .iter_mut()
        .zip(key)
        .for_each(|(byte, key)| *byte ^= key);
}

#[kernel]
#[inline]
fn aes(item: Item, sbox: &[u8], keys: &[Block], plain: &[Block], cipher: &mut Block) {
    let mut state = plain[item.index()];
    add_key(&mut state, &keys[0]);
    for round in 1..=10 {
        // Taking every fifth byte shifts the rows.
        state = std::array::from_fn(|i| sbox[usize::from(state[5 * i % 16])]);
        if round < 10 {
            mix_columns(&mut state);
        }
        add_key(&mut state, &keys[round]);
    }
    *cipher = state;
}

pub const WORKLOAD: Workload = Workload {
    name: "aes",
    sizes: Sizes::Large {
        cpu: &[100_000],
        gpu: &[4_000_000],
        tiny: &[301],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_words(1, 256 / 4),
            random_words(2, 11 * 4),
            random_words(3, 4 * dims[0]),
        ],
        outputs: vec![unwritten(4 * dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        aes::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &inputs[2].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (sbox, keys, plain) = (
            cast_slice(&inputs[0]),
            cast_slice(&inputs[1]),
            cast_slice(&inputs[2]),
        );
        par_items([dims[0]], &mut outputs[0], |item, cipher| {
            aes(item, sbox, keys, plain, cipher)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
