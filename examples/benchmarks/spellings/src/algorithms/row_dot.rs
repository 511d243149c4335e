//! The product of a matrix and a vector, with a work-group for each row: a loop that strides by the size of the group.

use crate::Algorithm;
use aptus::prelude::*;

const GROUP: usize = 64;
const COLUMNS: usize = 2048;

fn row<'a>(item: Item, matrix: &'a [f32], x: &[f32]) -> &'a [f32] {
    &matrix[item.group_index() * x.len()..][..x.len()]
}

fn finish(item: Item, sum: f32, y: PerGroup<f32>) {
    y.set(item, item.group().reduce(sum, |a, b| a + b));
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn arrays(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let (row, lane) = (row(item, matrix, x), item.local_index());
    let pairs = row
        .as_chunks::<GROUP>()
        .0
        .iter()
        .zip(x.as_chunks::<GROUP>().0);
    finish(
        item,
        pairs.fold(0.0, |sum, (a, b)| sum + a[lane] * b[lane]),
        y,
    );
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn chunks(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let (row, lane, mut sum) = (row(item, matrix, x), item.local_index(), 0.0);
    for (a, b) in row.chunks(GROUP).zip(x.chunks(GROUP)) {
        if let (Some(a), Some(b)) = (a.get(lane), b.get(lane)) {
            sum += a * b;
        }
    }
    finish(item, sum, y);
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn with_while(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let (row, mut k, mut sum) = (row(item, matrix, x), item.local_index(), 0.0);
    while k < x.len() {
        sum += row[k] * x[k];
        k += GROUP;
    }
    finish(item, sum, y);
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn for_step_by(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let mut sum = 0.0;
    for k in (item.local_index()..x.len()).step_by(GROUP) {
        sum += matrix[item.group_index() * x.len() + k] * x[k];
    }
    finish(item, sum, y);
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn fold_step_by(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let (row, columns) = (row(item, matrix, x), item.local_index()..x.len());
    finish(
        item,
        columns
            .step_by(GROUP)
            .fold(0.0, |sum, k| sum + row[k] * x[k]),
        y,
    );
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn skip_step_by(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let (pairs, mut sum) = (row(item, matrix, x).iter().zip(x), 0.0);
    for (a, b) in pairs.skip(item.local_index()).step_by(GROUP) {
        sum += a * b;
    }
    finish(item, sum, y);
}

#[kernel]
#[reqd_work_group_size(GROUP)]
fn zipped_steps(item: Item, matrix: &[f32], x: &[f32], y: PerGroup<f32>) {
    let (row, lane) = (row(item, matrix, x), item.local_index());
    let pairs = (row[lane..].iter().step_by(GROUP)).zip(x.iter().skip(lane).step_by(GROUP));
    finish(item, pairs.fold(0.0, |sum, (a, b)| sum + a * b), y);
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "row_dot",
    inputs: |size| [size * COLUMNS, COLUMNS],
    result_words: 1,
    size: 192,
    expected: |index, matrix, x, y| {
        let pairs = matrix[index * COLUMNS..].iter().zip(x);
        y[0] = pairs.fold(0.0, |sum, (a, b)| sum + a * b);
    },
    spellings: spellings![GROUP; arrays, chunks, with_while, for_step_by, fold_step_by, skip_step_by, zipped_steps],
};
