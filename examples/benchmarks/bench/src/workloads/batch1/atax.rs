//! PolyBench's `atax`, `y = Aᵀ(Ax)`: a row for each work-item, and then a column.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn atax_rows(item: Item, a: &[f32], x: &[f32], product: &mut f32) {
    let row = &a[item.index() * x.len()..][..x.len()];
    *product = row.iter().zip(x).map(|(a, x)| a * x).sum();
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn atax_columns(item: Item, a: &[f32], products: &[f32], y: &mut f32) {
    let column = a.iter().skip(item.index()).step_by(item.count());
    *y = column.zip(products).map(|(a, product)| a * product).sum();
}

pub const WORKLOAD: Workload = Workload {
    name: "atax",
    sizes: Sizes::Large {
        cpu: &[2000, 2000],
        gpu: &[8000, 8000],
        tiny: &[37, 53],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims[0] * dims[1], 0.0, 1.0),
            random_floats(2, dims[1], 0.0, 1.0),
        ],
        outputs: vec![unwritten(dims[0]), unwritten(dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        let (a, (products, y)) = (inputs[0].cast(), outputs.split_at_mut(1));
        atax_rows::launch(
            queue,
            dims[0],
            &a,
            &inputs[1].cast(),
            &mut products[0].cast_mut(),
        )?;
        atax_columns::launch(
            queue,
            dims[1],
            &a,
            &products[0].cast(),
            &mut y[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (a, x, (products, y)) = (
            floats(&inputs[0]),
            floats(&inputs[1]),
            outputs.split_at_mut(1),
        );
        par_items([dims[0]], &mut products[0], |item, product| {
            atax_rows(item, a, x, product)
        });
        let products = floats(&products[0]);
        par_items([dims[1]], &mut y[0], |item, y| {
            atax_columns(item, a, products, y)
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
