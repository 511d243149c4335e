//! A sparse matrix in CSR form times a vector, a row for each work-item: gathers and uneven loops.

use crate::workloads::prelude::*;

/// How far from the diagonal an entry can be.
const BAND: usize = 4096;

#[inline]
fn row_product(row: usize, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32]) -> f32 {
    let entries = starts[row] as usize..starts[row + 1] as usize;
    let entries = columns[entries.clone()].iter().zip(&values[entries]);
    entries.fold(0.0, |sum, (&column, value)| {
        sum + value * x[column as usize]
    })
}

#[kernel]
#[fp_relax(contract)]
fn spmv(item: Item, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut f32) {
    *y = row_product(item.index(), starts, columns, values, x);
}

/// Rows of 4 to 19 entries.
fn problem(rows: usize) -> Problem {
    let mut starts = vec![0];
    for row in 0..rows {
        starts.push(starts[row] + 4 + random(1, row) % 16);
    }
    let entries = starts[rows] as usize;
    let columns = tabulate(entries, |entry| {
        ((entry * rows / entries + random(2, entry) as usize % BAND) % rows) as u32
    });
    let [values, x] =
        [(3, entries), (4, rows)].map(|(seed, len)| random_floats(seed, len, -1.0, 1.0));
    Problem {
        inputs: vec![starts, columns, values, x],
        outputs: vec![unwritten(rows)],
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "spmv",
    sizes: Sizes::Three {
        cpu: [&[1000], &[1 << 20], &[100_003]],
        gpu: [&[1 << 14], &[1 << 22], &[1_000_003]],
    },
    problem: |dims| problem(dims[0]),
    launch: |queue, dims, inputs, outputs| {
        spmv::launch(
            queue,
            dims[0],
            &inputs[0],
            &inputs[1],
            &inputs[2].cast(),
            &inputs[3].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |_, inputs, outputs| {
        let rows = floats_mut(&mut outputs[0]).par_iter_mut().enumerate();
        rows.for_each(|(row, y)| {
            *y = row_product(
                row,
                &inputs[0],
                &inputs[1],
                floats(&inputs[2]),
                floats(&inputs[3]),
            )
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
