//! HeCBench's `murmurhash3`, in its 32-bit form: the hash of each of many keys of different lengths.

use crate::workloads::prelude::*;

fn scramble(word: u32) -> u32 {
    word.wrapping_mul(0xcc9e_2d51)
        .rotate_left(15)
        .wrapping_mul(0x1b87_3593)
}

#[kernel]
#[inline]
fn murmur3(item: Item, seed: u32, starts: &[u32], bytes: &[u8], digest: &mut u32) {
    let key = &bytes[starts[item.index()] as usize..starts[item.index() + 1] as usize];
    let (mut hash, mut words) = (seed, key.chunks_exact(4));
    for word in &mut words {
        hash ^= scramble(u32::from_le_bytes(word.try_into().unwrap()));
        hash = hash
            .rotate_left(13)
            .wrapping_mul(5)
            .wrapping_add(0xe654_6b64);
    }
    let tail = words
        .remainder()
        .iter()
        .rev()
        .fold(0, |tail, &byte| tail << 8 | u32::from(byte));
    hash ^= scramble(tail) ^ key.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    *digest = hash ^ hash >> 16;
}

pub const WORKLOAD: Workload = Workload {
    name: "murmur3",
    sizes: Sizes::Large {
        cpu: &[200_000, 100],
        gpu: &[3_000_000, 100],
        tiny: &[301, 23],
    },
    problem: |dims| {
        let mut starts = vec![0];
        for key in 0..dims[0] {
            starts.push(starts[key] + 1 + random(1, key) % dims[1] as u32);
        }
        let bytes = random_words(2, starts[dims[0]].div_ceil(4) as usize);
        Problem {
            inputs: vec![starts, bytes],
            outputs: vec![unwritten(dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        murmur3::launch(
            queue,
            dims[0],
            42,
            &inputs[0],
            &inputs[1].cast(),
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let bytes = cast_slice(&inputs[1]);
        par_items([dims[0]], &mut outputs[0], |item, digest| {
            murmur3(item, 42, &inputs[0], bytes, digest)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
