//! A weighted sum of the numbers that follow each: a stencil whose window starts elsewhere for each work-item.

use crate::Algorithm;
use aptus::prelude::*;

const TAPS: usize = 31;

#[kernel]
fn for_index(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let mut sum = 0.0;
    for k in 0..weights.len() {
        sum += x[item.index() + k] * weights[k];
    }
    *y = sum;
}

#[kernel]
fn for_position(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let (first, mut sum) = (item.index(), 0.0);
    for at in first..first + weights.len() {
        sum += x[at] * weights[at - first];
    }
    *y = sum;
}

#[kernel]
fn for_signed(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let radius = weights.len() as i32 / 2;
    let (centre, mut sum) = (item.index() as i32 + radius, 0.0);
    for offset in -radius..=radius {
        sum += x[(centre + offset) as usize] * weights[(offset + radius) as usize];
    }
    *y = sum;
}

#[kernel]
fn enumerate(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let (window, mut sum) = (&x[item.index()..item.index() + weights.len()], 0.0);
    for (k, value) in window.iter().enumerate() {
        sum += value * weights[k];
    }
    *y = sum;
}

#[kernel]
fn zip_slice(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let pairs = x[item.index()..][..weights.len()].iter().zip(weights);
    *y = pairs.fold(0.0, |sum, (value, weight)| sum + value * weight);
}

#[kernel]
fn zip_rest(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let pairs = x[item.index()..].iter().zip(weights);
    *y = pairs.fold(0.0, |sum, (value, weight)| sum + value * weight);
}

#[kernel]
fn zip_skip(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let pairs = weights.iter().zip(x.iter().skip(item.index()));
    *y = pairs.fold(0.0, |sum, (weight, value)| sum + value * weight);
}

#[kernel]
fn windows_rev(item: Item, x: &[f32], weights: &[f32], y: &mut f32) {
    let (window, mut sum) = (x.windows(weights.len()).nth(item.index()).unwrap(), 0.0);
    for (value, weight) in window.iter().rev().zip(weights.iter().rev()) {
        sum += value * weight;
    }
    *y = sum;
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "window",
    inputs: |size| [size + TAPS - 1, TAPS],
    result_words: 1,
    size: 1 << 17,
    expected: |index, x, weights, y| {
        for_index(Item::new([index], [x.len()]), x, weights, &mut y[0])
    },
    spellings: spellings![1; for_index, for_position, for_signed, enumerate, zip_slice, zip_rest, zip_skip, windows_rev],
};
