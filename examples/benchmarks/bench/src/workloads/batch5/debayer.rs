//! HeCBench's `debayer`: the colour of each pixel from a camera's mosaic of bytes, by the filters of Malvar, He and Cutler.

use crate::workloads::prelude::*;

/// Reflection at an edge keeps the colour of a site.
fn mirror(at: isize, len: usize) -> usize {
    let at = at.unsigned_abs();
    if at < len { at } else { 2 * (len - 1) - at }
}

#[kernel]
#[inline]
fn debayer(item: Item<2>, mosaic: &[u8], pixel: &mut [u8; 4]) {
    let ([y, x], [height, width]) = (item.id(), item.range());
    let at = |dy: isize, dx: isize| {
        i32::from(mosaic[mirror(y as isize + dy, height) * width + mirror(x as isize + dx, width)])
    };
    let centre = at(0, 0);
    let (near_x, far_x) = (at(0, -1) + at(0, 1), at(0, -2) + at(0, 2));
    let (near_y, far_y) = (at(-1, 0) + at(1, 0), at(-2, 0) + at(2, 0));
    let corners = at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1);

    // Each estimate is in sixteenths.
    let own = 16 * centre;
    let cross = 8 * centre + 4 * (near_x + near_y) - 2 * (far_x + far_y);
    let diagonal = 12 * centre + 4 * corners - 3 * (far_x + far_y);
    let along_row = 10 * centre + 8 * near_x - 2 * (far_x + corners) + far_y;
    let along_column = 10 * centre + 8 * near_y - 2 * (far_y + corners) + far_x;
    let colour = match (y % 2, x % 2) {
        (0, 0) => [own, cross, diagonal],
        (0, _) => [along_row, own, along_column],
        (_, 0) => [along_column, own, along_row],
        _ => [diagonal, cross, own],
    };
    let [red, green, blue] = colour.map(|value| (value / 16).clamp(0, 255) as u8);
    *pixel = [red, green, blue, u8::MAX];
}

pub const WORKLOAD: Workload = Workload {
    name: "debayer",
    sizes: Sizes::Large {
        cpu: &[1080, 1920],
        gpu: &[4320, 7680],
        tiny: &[12, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0] * dims[1] / 4)],
        outputs: vec![unwritten(dims[0] * dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        debayer::launch(
            queue,
            [dims[0], dims[1]],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut::<u8>(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let mosaic = cast_slice(&inputs[0]);
        par_items([dims[0], dims[1]], &mut outputs[0], |item, pixel| {
            debayer(item, mosaic, pixel)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
