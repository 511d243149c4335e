//! Smith and Waterman's local alignment, as in HeCBench's `bsw`, of one query with many reads.
//! Each work-item takes a read, and keeps one row of scores.

use crate::workloads::prelude::*;

const QUERY: usize = 32;

#[kernel]
#[inline]
fn smith_waterman(item: Item, query: &[u8], starts: &[u32], bases: &[u8], score: &mut i32) {
    let read = &bases[starts[item.index()] as usize..starts[item.index() + 1] as usize];
    let (mut row, mut best) = ([0i32; QUERY], 0);
    for &base in read {
        let (mut diagonal, mut left) = (0, 0);
        for (cell, &wanted) in row.iter_mut().zip(&query[..QUERY]) {
            let aligned = diagonal + if base == wanted { 2 } else { -1 };
            diagonal = *cell;
            left = aligned.max(diagonal - 2).max(left - 2).max(0);
            *cell = left;
            best = best.max(left);
        }
    }
    *score = best;
}

pub const WORKLOAD: Workload = Workload {
    name: "smith_waterman",
    sizes: Sizes::Large {
        cpu: &[8000, 100],
        gpu: &[200_000, 100],
        tiny: &[301, 9],
    },
    problem: |dims| {
        let mut starts = vec![0];
        for read in 0..dims[0] {
            starts.push(starts[read] + dims[1] as u32 - random(1, read) % (dims[1] as u32 / 2));
        }
        let bases = |seed, len: usize| {
            array_of(len.next_multiple_of(4), |i| {
                b"ACGT"[random(seed, i) as usize % 4]
            })
        };
        let (query, reads) = (bases(2, QUERY), bases(3, starts[dims[0]] as usize));
        Problem {
            inputs: vec![query, starts, reads],
            outputs: vec![unwritten(dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        smith_waterman::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1],
            &inputs[2].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [query, bases] = [0, 2].map(|index| cast_slice(&inputs[index]));
        par_items([dims[0]], &mut outputs[0], |item, score| {
            smith_waterman(item, query, &inputs[1], bases, score)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
