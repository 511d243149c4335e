//! HeCBench's `spmm`: a sparse matrix in CSR form times a dense one, an element of the product for each work-item.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn spmm(
    item: Item<2>,
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
    dense: &[f32],
    product: &mut f32,
) {
    let ([row, column], [_, width]) = (item.id(), item.range());
    let entries = starts[row] as usize..starts[row + 1] as usize;
    *product = columns[entries.clone()]
        .iter()
        .zip(&values[entries])
        .map(|(&k, value)| value * dense[k as usize * width + column])
        .sum();
}

pub const WORKLOAD: Workload = Workload {
    name: "spmm",
    sizes: Sizes::Large {
        cpu: &[12_000, 96],
        gpu: &[200_000, 96],
        tiny: &[53, 37],
    },
    problem: |dims| {
        let (rows, mut starts) = (dims[0], vec![0]);
        for row in 0..rows {
            starts.push(starts[row] + random(1, row) % 32);
        }
        let entries = starts[rows] as usize;
        Problem {
            inputs: vec![
                starts,
                tabulate(entries, |entry| random(2, entry) % rows as u32),
                random_floats(3, entries, -1.0, 1.0),
                random_floats(4, rows * dims[1], -1.0, 1.0),
            ],
            outputs: vec![unwritten(rows * dims[1])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        spmm::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0],
            &inputs[1],
            &inputs[2].cast(),
            &inputs[3].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (values, dense) = (floats(&inputs[2]), floats(&inputs[3]));
        par_items([dims[0], dims[1]], &mut outputs[0], |item, product| {
            spmm(item, &inputs[0], &inputs[1], values, dense, product)
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
