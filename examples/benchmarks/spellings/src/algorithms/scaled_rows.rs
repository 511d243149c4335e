//! Rows of 64 numbers, each scaled by a weight of its own: a row and a column that come from one index.

use crate::Algorithm;
use aptus::prelude::*;

const COLUMNS: usize = 64;
const PITCH: usize = COLUMNS + 8;

#[kernel]
fn divided(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let (row, column) = (item.index() / COLUMNS, item.index() % COLUMNS);
    *y = x[row * PITCH + column] * weights[row];
}

#[kernel]
fn subtracted(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let row = item.index() / COLUMNS;
    *y = x[row * PITCH + item.index() - row * COLUMNS] * weights[row];
}

#[kernel]
fn arrays(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let (rows, row) = (x.as_chunks::<PITCH>().0, item.index() / COLUMNS);
    *y = rows[row][item.index() % COLUMNS] * weights[row];
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "scaled_rows",
    inputs: |size| [size.div_ceil(COLUMNS) * PITCH, size.div_ceil(COLUMNS)],
    result_words: 1,
    size: 1 << 18,
    expected: |index, x, weights, y| divided(Item::new([index], [x.len()]), x, weights, &mut y[0]),
    spellings: spellings![1; divided, subtracted, arrays],
};
