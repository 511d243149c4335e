//! The sum of the cubes of the differences between each number and some marks: small powers.

use crate::Algorithm;
use aptus::prelude::*;

fn sum_of(item: Item, x: &[f32], marks: &[f32], cube: impl Fn(f32) -> f32) -> f32 {
    let mine = x[item.index()];
    marks.iter().fold(0.0, |sum, mark| sum + cube(mine - mark))
}

#[kernel]
fn products(item: Item, x: &[f32], marks: &[f32], y: &mut f32) {
    *y = sum_of(item, x, marks, |d| d * d * d);
}

#[kernel]
fn powi(item: Item, x: &[f32], marks: &[f32], y: &mut f32) {
    *y = sum_of(item, x, marks, |d| d.powi(3));
}

#[kernel]
fn repeat(item: Item, x: &[f32], marks: &[f32], y: &mut f32) {
    *y = sum_of(item, x, marks, |d| std::iter::repeat_n(d, 3).product());
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "cubes",
    inputs: |size| [size, 64],
    result_words: 1,
    size: 1 << 16,
    expected: |index, x, marks, y| products(Item::new([index], [x.len()]), x, marks, &mut y[0]),
    spellings: spellings![1; products, powi, repeat],
};
