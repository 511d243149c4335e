//! HeCBench's `crc64`: the checksum of each packet, a byte at a time through a table.

use crate::workloads::prelude::*;

static TABLE: [u64; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut crc, mut bit) = (byte as u64, 0);
        while bit < 8 {
            crc = (crc >> 1) ^ ((crc & 1) * 0xc96c_5795_d787_0f42);
            bit += 1;
        }
        table[byte] = crc;
        byte += 1;
    }
    table
};

#[kernel]
#[inline]
fn crc64(item: Item, len: usize, bytes: &[u8], checksum: &mut u64) {
    let mut crc = u64::MAX;
    for &byte in &bytes[item.index() * len..(item.index() + 1) * len] {
        crc = TABLE[usize::from(crc as u8 ^ byte)] ^ (crc >> 8);
    }
    *checksum = !crc;
}

pub const WORKLOAD: Workload = Workload {
    name: "crc64",
    sizes: Sizes::Large {
        cpu: &[20_000, 300],
        gpu: &[400_000, 300],
        tiny: &[300, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0] * dims[1] / 4)],
        outputs: vec![unwritten(2 * dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        crc64::launch(
            queue,
            dims[0],
            dims[1],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let bytes = cast_slice(&inputs[0]);
        par_items([dims[0]], &mut outputs[0], |item, checksum| {
            crc64(item, dims[1], bytes, checksum)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
