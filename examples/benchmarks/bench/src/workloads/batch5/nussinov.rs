//! PolyBench's `nussinov`: the most pairs of bases that a strand of RNA can form by folding. A
//! group takes a strand, and fills its table in local memory, a diagonal at a time.

use crate::workloads::prelude::*;

const BASES: usize = 64;

type Table = [[u32; BASES]; BASES];

/// The score of the bases from `i` to `j`, from the scores of shorter stretches.
#[inline]
fn best_fold(strand: &[u8; BASES], i: usize, j: usize, score: impl Fn(usize, usize) -> u32) -> u32 {
    // Neighbours cannot pair with each other.
    let paired = if i + 1 < j {
        score(i + 1, j - 1) + u32::from(strand[i] + strand[j] == 3)
    } else {
        0
    };
    (i..j)
        .map(|k| score(i, k) + score(k + 1, j))
        .fold(paired, u32::max)
}

#[kernel]
#[reqd_work_group_size(BASES)]
fn nussinov(item: Item, strands: &[[u8; BASES]], table: Local<Table>, pairs: PerGroup<u32>) {
    let (strand, i) = (&strands[item.group_index()], item.local_index());
    for span in 1..BASES {
        let j = i + span;
        if j < BASES {
            table.set(
                [i, j],
                best_fold(strand, i, j, |from, to| table.get([from, to])),
            );
        }
        item.barrier();
    }
    pairs.set(item, table.get([0, BASES - 1]));
}

pub const WORKLOAD: Workload = Workload {
    name: "nussinov",
    sizes: Sizes::Large {
        cpu: &[200],
        gpu: &[16_000],
        tiny: &[3],
    },
    problem: |dims| Problem {
        inputs: vec![array_of(dims[0] * BASES, |i| (random(1, i) % 4) as u8)],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        nussinov::launch(queue, dims[0] * BASES, &inputs[0].cast(), &mut outputs[0])
    },
    rayon: |dims, inputs, outputs| {
        let strands: &[[u8; BASES]] = cast_slice(&inputs[0]);
        par_items([dims[0]], &mut outputs[0], |item, pairs| {
            let (strand, mut table) = (&strands[item.index()], [[0; BASES]; BASES]);
            for span in 1..BASES {
                for (i, j) in (span..BASES).enumerate() {
                    table[i][j] = best_fold(strand, i, j, |from, to| table[from][to]);
                }
            }
            *pairs = table[0][BASES - 1];
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
