//! The place of each key in a sorted table, by bisection: a chain of dependent loads.

use crate::workloads::prelude::*;

const TABLE: usize = 50_000;

#[inline]
fn place(table: &[u32], key: u32) -> u32 {
    table.partition_point(|&entry| entry < key) as u32
}

#[kernel]
fn search(item: Item, table: &[u32], keys: &[u32], found: &mut u32) {
    *found = place(table, keys[item.index()]);
}

pub const WORKLOAD: Workload = Workload {
    name: "search",
    sizes: Sizes::Three {
        cpu: [&[1000, TABLE], &[1 << 21, TABLE], &[100_003, TABLE]],
        gpu: [&[1 << 16, TABLE], &[1 << 26, TABLE], &[10_000_019, TABLE]],
    },
    problem: |dims| {
        let mut table = random_words(1, dims[1]);
        table.sort_unstable();
        Problem {
            inputs: vec![table, random_words(2, dims[0])],
            outputs: vec![unwritten(dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        search::launch(queue, dims[0], &inputs[0], &inputs[1], &mut outputs[0])
    },
    rayon: |_, inputs, outputs| {
        outputs[0]
            .par_iter_mut()
            .zip(&inputs[1])
            .for_each(|(found, &key)| *found = place(&inputs[0], key));
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
