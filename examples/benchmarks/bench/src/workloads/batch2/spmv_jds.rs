//! Parboil's `spmv`: a sparse product in jagged diagonal storage. The rows are sorted by length, and
//! the `k`th entries of all rows lie together.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn spmv_jds(
    item: Item,
    lengths: &[u32],
    diagonals: &[u32],
    columns: &[u32],
    values: &[f32],
    x: &[f32],
    y: &mut f32,
) {
    let row = item.index();
    *y = diagonals
        .iter()
        .take(lengths[row] as usize)
        .map(|&start| start as usize + row)
        .map(|entry| values[entry] * x[columns[entry] as usize])
        .sum();
}

pub const WORKLOAD: Workload = Workload {
    name: "spmv_jds",
    sizes: Sizes::Large {
        cpu: &[150_000, 40],
        gpu: &[1_500_000, 40],
        tiny: &[301, 9],
    },
    problem: |dims| {
        let (rows, longest) = (dims[0], dims[1]);
        let lengths = tabulate(rows, |row| (longest - row * longest / rows) as u32);
        let (mut diagonals, mut columns) = (Vec::new(), Vec::new());
        for k in 0..longest as u32 {
            let (start, count) = (columns.len(), lengths.partition_point(|&len| len > k));
            diagonals.push(start as u32);
            // As in a mesh, a row's entries are near the diagonal.
            columns.extend(tabulate(count, |row| {
                (row as u32 + random(1, start + row) % 2000) % rows as u32
            }));
        }
        let values = random_floats(2, columns.len(), -1.0, 1.0);
        Problem {
            inputs: vec![
                lengths,
                diagonals,
                columns,
                values,
                random_floats(3, rows, 0.0, 1.0),
            ],
            outputs: vec![unwritten(rows)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let [values, x] = [3, 4].map(|index| inputs[index].cast());
        spmv_jds::launch(
            queue,
            dims[0],
            &inputs[0],
            &inputs[1],
            &inputs[2],
            &values,
            &x,
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [lengths, diagonals, columns] = [0, 1, 2].map(|index| &inputs[index][..]);
        let [values, x] = [3, 4].map(|index| floats(&inputs[index]));
        par_items([dims[0]], &mut outputs[0], |item, y| {
            spmv_jds(item, lengths, diagonals, columns, values, x, y)
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
