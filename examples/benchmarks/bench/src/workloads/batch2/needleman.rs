//! Rodinia's `nw`: the score of the best alignment of two sequences, by Needleman and Wunsch.
//! A group fills the tile of one pair in local memory, diagonal by diagonal.

use crate::workloads::prelude::*;

const LEN: usize = 32;
const LETTERS: usize = 24;
const GAP: i32 = 10;

#[kernel]
#[reqd_work_group_size(LEN)]
fn needleman(
    item: Item,
    similarity: &[[i32; LETTERS]],
    first: &[u8],
    second: &[u8],
    tile: Local<[[i32; LEN + 1]; LEN + 1]>,
    scores: PerGroup<i32>,
) {
    let row = item.local_index() + 1;
    let matches = &similarity[usize::from(first[item.index()])];
    let other = &second[item.group_index() * LEN..][..LEN];
    tile.set([row, 0], -GAP * row as i32);
    tile.set([0, row], -GAP * row as i32);
    item.barrier();
    for diagonal in 2..=2 * LEN {
        if diagonal > row && diagonal - row <= LEN {
            let column = diagonal - row;
            let aligned = tile.get([row - 1, column - 1]) + matches[usize::from(other[column - 1])];
            let skipped = tile.get([row - 1, column]).max(tile.get([row, column - 1])) - GAP;
            tile.set([row, column], aligned.max(skipped));
        }
        item.barrier();
    }
    scores.set(item, tile.get([LEN, LEN]));
}

pub const WORKLOAD: Workload = Workload {
    name: "needleman",
    sizes: Sizes::Large {
        cpu: &[3000],
        gpu: &[100_000],
        tiny: &[7],
    },
    problem: |dims| {
        let letters = |seed| array_of(dims[0] * LEN, |i| (random(seed, i) % LETTERS as u32) as u8);
        let similarity = array_of(LETTERS * LETTERS, |i| (random(1, i) % 16) as i32 - 4);
        Problem {
            inputs: vec![similarity, letters(2), letters(3)],
            outputs: vec![unwritten(dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        needleman::launch(
            queue,
            dims[0] * LEN,
            &inputs[0].cast(),
            &inputs[1].cast(),
            &inputs[2].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let similarity: &[[i32; LETTERS]] = cast_slice(&inputs[0]);
        let [first, second]: [&[[u8; LEN]]; 2] = [1, 2].map(|index| cast_slice(&inputs[index]));
        par_items([dims[0]], &mut outputs[0], |item, score| {
            let mut above: [i32; LEN + 1] = std::array::from_fn(|column| -GAP * column as i32);
            for letter in first[item.index()] {
                let (matches, mut corner) = (&similarity[usize::from(letter)], above[0]);
                above[0] -= GAP;
                for (column, &other) in second[item.index()].iter().enumerate() {
                    let best = (corner + matches[usize::from(other)])
                        .max(above[column].max(above[column + 1]) - GAP);
                    corner = std::mem::replace(&mut above[column + 1], best);
                }
            }
            *score = above[LEN];
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
