//! HeCBench's `sobel`: the edges in each channel of an image of bytes.

use crate::workloads::prelude::*;

type Rgb = [u8; 3];

#[kernel]
#[inline]
fn sobel(item: Item<2>, image: &[Rgb], edge: &mut Rgb) {
    let ([y, x], [height, width]) = (item.id(), item.range());
    if y == 0 || x == 0 || y == height - 1 || x == width - 1 {
        *edge = [0; 3];
        return;
    }
    let [above, level, below] = [y - 1, y, y + 1].map(|row| &image[row * width + x - 1..][..3]);
    *edge = std::array::from_fn(|channel| {
        let at = |row: &[Rgb], column: usize| i32::from(row[column][channel]);
        let across = |row| at(row, 2) - at(row, 0);
        let down = |column| at(below, column) - at(above, column);
        let gx = across(above) + 2 * across(level) + across(below);
        let gy = down(0) + 2 * down(1) + down(2);
        ((gx.abs() + gy.abs()) / 2).min(255) as u8
    });
}

pub const WORKLOAD: Workload = Workload {
    name: "sobel",
    sizes: Sizes::Large {
        cpu: &[1080, 1920],
        gpu: &[4320, 7680],
        tiny: &[12, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0] * dims[1] * 3 / 4)],
        outputs: vec![unwritten(dims[0] * dims[1] * 3 / 4)],
    },
    launch: |queue, dims, inputs, outputs| {
        sobel::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let image = cast_slice(&inputs[0]);
        par_items([dims[0], dims[1]], &mut outputs[0], |item, edge| {
            sobel(item, image, edge)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
