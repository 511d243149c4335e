//! Each pixel of three bytes becomes the brighter of itself and the next: copies of a size that no integer has.

use crate::Algorithm;
use aptus::bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use aptus::prelude::*;

/// Four pixels fill three words, so they make one result.
const PIXELS: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Rgb {
    red: u8,
    green: u8,
    blue: u8,
}

#[kernel]
fn bytes(item: Item, image: &[u8], _: &[f32], out: &mut [u8; 3]) {
    let at = 3 * item.index();
    let (r, g, b) = (image[at], image[at + 1], image[at + 2]);
    let (next_r, next_g, next_b) = (image[at + 3], image[at + 4], image[at + 5]);
    let keeps = u32::from(r) + u32::from(g) + u32::from(b)
        >= u32::from(next_r) + u32::from(next_g) + u32::from(next_b);
    (out[0], out[1], out[2]) = if keeps {
        (r, g, b)
    } else {
        (next_r, next_g, next_b)
    };
}

#[kernel]
fn arrays(item: Item, image: &[[u8; 3]], _: &[f32], out: &mut [u8; 3]) {
    let brightness = |pixel: [u8; 3]| pixel.map(u32::from).into_iter().sum::<u32>();
    let (own, next) = (image[item.index()], image[item.index() + 1]);
    *out = if brightness(own) >= brightness(next) {
        own
    } else {
        next
    };
}

#[kernel]
fn structs(item: Item, image: &[Rgb], _: &[f32], out: &mut Rgb) {
    let brightness = |it: &Rgb| u32::from(it.red) + u32::from(it.green) + u32::from(it.blue);
    *out = std::cmp::max_by_key(image[item.index() + 1], image[item.index()], brightness);
}

#[kernel]
fn slices(item: Item, image: &[u8], _: &[f32], out: &mut [u8; 3]) {
    let brightness = |pixel: &[u8]| pixel.iter().map(|&it| u32::from(it)).sum::<u32>();
    let (own, next) = image[3 * item.index()..][..6].split_at(3);
    out.copy_from_slice(if brightness(own) >= brightness(next) {
        own
    } else {
        next
    });
}

pub const ALGORITHM: Algorithm = Algorithm {
    name: "pixels",
    inputs: |size| [3 * size + 3, 1],
    result_words: 3,
    size: 1 << 16,
    expected: |index, image, unused, result| {
        for (out, pixel) in cast_slice_mut(result).iter_mut().zip(PIXELS * index..) {
            arrays(
                Item::new([pixel], [pixel + 1]),
                cast_slice(image),
                unused,
                out,
            );
        }
    },
    spellings: spellings![PIXELS; bytes -> u8, arrays -> u8, structs, slices -> u8],
};
