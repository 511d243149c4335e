//! The number of the centre that is closest to each point in the plane: a reduction that carries several values.

use crate::Algorithm;
use aptus::bytemuck::{Zeroable, cast_slice};
use aptus::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
}

impl Point {
    fn distance_squared(self, other: Self) -> f32 {
        (self.x - other.x).powi(2) + (self.y - other.y).powi(2)
    }
}

#[kernel]
fn scalars(item: Item, points: &[f32], centres: &[f32], closest: &mut u32) {
    let (x, y) = (points[2 * item.index()], points[2 * item.index() + 1]);
    let (mut least, mut best, mut k) = (f32::MAX, 0, 0);
    while k < centres.len() / 2 {
        let (dx, dy) = (x - centres[2 * k], y - centres[2 * k + 1]);
        if dx * dx + dy * dy < least {
            (least, best) = (dx * dx + dy * dy, k);
        }
        k += 1;
    }
    *closest = best as u32;
}

#[kernel]
fn chunks(item: Item, points: &[f32], centres: &[f32], closest: &mut u32) {
    let point = &points[2 * item.index()..][..2];
    let mut least = f32::MAX;
    for (centre, k) in centres.chunks_exact(2).zip(0..) {
        let distance = point
            .iter()
            .zip(centre)
            .map(|(a, b)| (a - b) * (a - b))
            .sum();
        if distance < least {
            (least, *closest) = (distance, k);
        }
    }
}

#[kernel]
fn structs(item: Item, points: &[Point], centres: &[Point], closest: &mut u32) {
    struct Best {
        distance: f32,
        index: u32,
    }
    let point = points[item.index()];
    let mut best = Best {
        distance: f32::MAX,
        index: 0,
    };
    for (index, &centre) in centres.iter().enumerate() {
        let (distance, index) = (point.distance_squared(centre), index as u32);
        if distance < best.distance {
            best = Best { distance, index };
        }
    }
    *closest = best.index;
}

#[kernel]
fn option(item: Item, points: &[Point], centres: &[Point], closest: &mut u32) {
    let (point, mut best) = (points[item.index()], None);
    for (k, &centre) in (0..).zip(centres) {
        let distance = point.distance_squared(centre);
        if best.is_none_or(|(_, least)| distance < least) {
            best = Some((k, distance));
        }
    }
    *closest = best.map_or(0, |(k, _)| k);
}

#[kernel]
fn min_by_total_cmp(item: Item, points: &[Point], centres: &[Point], closest: &mut u32) {
    let point = points[item.index()];
    let distances = centres.iter().map(|&centre| point.distance_squared(centre));
    *closest = distances
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap()
        .0 as u32;
}

#[kernel]
fn min_by_key(item: Item, points: &[Point], centres: &[Point], closest: &mut u32) {
    let point = points[item.index()];
    let key = |&k: &usize| point.distance_squared(centres[k]).to_bits();
    *closest = (0..centres.len()).min_by_key(key).unwrap_or(0) as u32;
}

#[kernel]
fn min_by_index(item: Item, points: &[Point], centres: &[Point], closest: &mut u32) {
    let point = points[item.index()];
    let distance = |k: usize| point.distance_squared(centres[k]);
    let indices = 0..centres.len();
    *closest = indices
        .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
        .unwrap() as u32;
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "closest",
    inputs: |size| [2 * size, 2 * 64],
    result_words: 1,
    size: 1 << 16,
    expected: |index, points, centres, result| {
        let (item, mut closest) = (Item::new([index], [points.len() / 2]), 0);
        structs(item, cast_slice(points), cast_slice(centres), &mut closest);
        result[0] = f32::from_bits(closest);
    },
    spellings: spellings![1; scalars, chunks, structs, option, min_by_total_cmp, min_by_key, min_by_index],
};
