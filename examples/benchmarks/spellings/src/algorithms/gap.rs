//! The distance from each number to the nearest mark: a reduction with a condition, over data that all work-items share.

use crate::Algorithm;
use aptus::prelude::*;

#[kernel]
fn for_index(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let (mine, mut least) = (x[item.index()], f32::MAX);
    #[expect(clippy::needless_range_loop)]
    for k in 0..marks.len() {
        let distance = (mine - marks[k]).abs();
        if distance < least {
            least = distance;
        }
    }
    *gap = least;
}

#[kernel]
fn for_element(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let mine = x[item.index()];
    *gap = f32::MAX;
    for mark in marks {
        if (mine - mark).abs() < *gap {
            *gap = (mine - mark).abs();
        }
    }
}

#[kernel]
fn for_inclusive(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let (mine, mut least) = (x[item.index()], f32::MAX);
    for k in 1..=marks.len() {
        let distance = (mine - marks[k - 1]).abs();
        if distance < least {
            least = distance;
        }
    }
    *gap = least;
}

#[kernel]
fn for_continue(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let (mine, mut least) = (x[item.index()], f32::MAX);
    for k in (0..marks.len() as i32).rev() {
        let distance = (mine - marks[k as usize]).abs();
        if distance >= least {
            continue;
        }
        least = distance;
    }
    *gap = least;
}

#[kernel]
fn with_while(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let (mine, mut least, mut k) = (x[item.index()], f32::MAX, 0);
    while k < marks.len() {
        let distance = (mine - marks[k]).abs();
        if distance < least {
            least = distance;
        }
        k += 1;
    }
    *gap = least;
}

#[kernel]
fn with_loop(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let (mine, mut least, mut rest) = (x[item.index()], f32::MAX, marks);
    *gap = loop {
        let [mark, others @ ..] = rest else {
            break least;
        };
        rest = others;
        if (mine - mark).abs() < least {
            least = (mine - mark).abs();
        }
    };
}

#[kernel]
fn fold(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let mine = x[item.index()];
    let distances = marks.iter().map(|mark| (mine - mark).abs());
    *gap = distances.fold(f32::MAX, |least, it| if it < least { it } else { least });
}

#[kernel]
fn min_by_partial_cmp(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let mine = x[item.index()];
    let distances = marks.iter().map(|mark| (mine - mark).abs());
    *gap = distances.min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap();
}

#[kernel]
fn min_by_total_cmp(item: Item, x: &[f32], marks: &[f32], gap: &mut f32) {
    let mine = x[item.index()];
    let distances = marks.iter().map(|mark| (mine - mark).abs());
    *gap = distances.min_by(f32::total_cmp).unwrap();
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "gap",
    inputs: |size| [size, 100],
    result_words: 1,
    size: 1 << 17,
    expected: |index, x, marks, gap| {
        with_while(Item::new([index], [x.len()]), x, marks, &mut gap[0])
    },
    spellings: spellings![1; for_index, for_element, for_inclusive, for_continue, with_while, with_loop, fold,
        min_by_partial_cmp, min_by_total_cmp],
};
