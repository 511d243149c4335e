//! Each complex number goes through some steps, in which it is turned if that brings it nearer to the real axis: small values
//! that are passed, chosen and stored whole.

use crate::Algorithm;
use aptus::bytemuck::{Zeroable, cast_slice};
use aptus::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Complex {
    re: f32,
    im: f32,
}

impl std::ops::Mul for Complex {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re * other.re - self.im * other.im,
            im: self.re * other.im + self.im * other.re,
        }
    }
}

#[kernel]
fn scalars(item: Item, z: &[f32], turns: &[f32], result: &mut [f32; 2]) {
    let (mut re, mut im) = (z[2 * item.index()], z[2 * item.index() + 1]);
    for k in 0..turns.len() / 2 {
        let turned_re = re * turns[2 * k] - im * turns[2 * k + 1];
        let turned_im = re * turns[2 * k + 1] + im * turns[2 * k];
        if turned_im.abs() < im.abs() {
            re = turned_re;
            im = turned_im;
        }
    }
    result[0] = re;
    result[1] = im;
}

#[kernel]
fn structs(item: Item, z: &[Complex], turns: &[Complex], result: &mut Complex) {
    let mut z = z[item.index()];
    for &turn in turns {
        let turned = z * turn;
        z = if turned.im.abs() < z.im.abs() {
            turned
        } else {
            z
        };
    }
    *result = z;
}

#[kernel]
fn arrays(item: Item, z: &[[f32; 2]], turns: &[[f32; 2]], result: &mut [f32; 2]) {
    let step = |z: [f32; 2], turn: [f32; 2]| {
        let turned = [
            z[0] * turn[0] - z[1] * turn[1],
            z[0] * turn[1] + z[1] * turn[0],
        ];
        if turned[1].abs() < z[1].abs() {
            turned
        } else {
            z
        }
    };
    *result = turns.iter().copied().fold(z[item.index()], step);
}

#[kernel]
fn tuples(item: Item, z: &[[f32; 2]], turns: &[[f32; 2]], result: &mut [f32; 2]) {
    let mut z = <(f32, f32)>::from(z[item.index()]);
    for &[cos, sin] in turns {
        let turned = (z.0 * cos - z.1 * sin, z.0 * sin + z.1 * cos);
        z = Some(turned)
            .filter(|it| it.1.abs() < z.1.abs())
            .unwrap_or(z);
    }
    *result = z.into();
}

#[kernel]
fn in_place(item: Item, z: &[[f32; 2]], turns: &[[f32; 2]], result: &mut [f32; 2]) {
    *result = z[item.index()];
    for turn in turns {
        let [re, im] = *result;
        let mut turned = [re * turn[0] - im * turn[1], re * turn[1] + im * turn[0]];
        if turned[1].abs() < im.abs() {
            std::mem::swap(result, &mut turned);
        }
    }
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "turns",
    inputs: |size| [2 * size, 2 * 16],
    result_words: 2,
    size: 1 << 16,
    expected: |index, z, turns, result| {
        let (item, result) = (
            Item::new([index], [z.len() / 2]),
            result.try_into().unwrap(),
        );
        arrays(item, cast_slice(z), cast_slice(turns), result);
    },
    spellings: spellings![1; scalars -> f32, structs, arrays -> f32, tuples -> f32, in_place -> f32],
};
