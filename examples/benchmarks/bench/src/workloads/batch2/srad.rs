//! Rodinia's `srad`: one step of a diffusion that takes the speckle out of an ultrasound image.

use crate::workloads::prelude::*;

const SPECKLE: f32 = 0.05;
const LAMBDA: f32 = 0.5;

/// The differences to the north, south, west and east. The edges repeat.
#[inline]
fn gradients(item: Item<2>, image: &[f32]) -> [f32; 4] {
    let ([row, column], [rows, columns], i) = (item.id(), item.range(), item.index());
    let north = if row > 0 { i - columns } else { i };
    let south = if row + 1 < rows { i + columns } else { i };
    let west = if column > 0 { i - 1 } else { i };
    let east = if column + 1 < columns { i + 1 } else { i };
    [north, south, west, east].map(|neighbour| image[neighbour] - image[i])
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn srad_coefficients(item: Item<2>, image: &[f32], coefficient: &mut f32) {
    let (centre, d) = (image[item.index()], gradients(item, image));
    let squared = d.iter().map(|d| d * d).sum::<f32>() / (centre * centre);
    let laplacian = d.iter().sum::<f32>() / centre;
    let q = (0.5 * squared - laplacian * laplacian / 16.0) / (1.0 + 0.25 * laplacian).powi(2);
    *coefficient = (1.0 / (1.0 + (q - SPECKLE) / (SPECKLE * (1.0 + SPECKLE)))).clamp(0.0, 1.0);
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn srad_update(item: Item<2>, image: &[f32], coefficients: &[f32], next: &mut f32) {
    let ([row, column], [rows, columns]) = (item.id(), item.range());
    let [north, south, west, east] = gradients(item, image);
    let own = coefficients[item.index()];
    let below = coefficients[(row + 1).min(rows - 1) * columns + column];
    let right = coefficients[row * columns + (column + 1).min(columns - 1)];
    *next =
        image[item.index()] + 0.25 * LAMBDA * (own * (north + west) + below * south + right * east);
}

pub const WORKLOAD: Workload = Workload {
    name: "srad",
    sizes: Sizes::Large {
        cpu: &[1506, 1374],
        gpu: &[5020, 4580],
        tiny: &[13, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, dims[0] * dims[1], 1.0, 2.7)],
        outputs: vec![unwritten(dims[0] * dims[1]); 2],
    },
    launch: |queue, dims, inputs, outputs| {
        let (range, image, [coefficients, next]) =
            ([dims[0], dims[1]], inputs[0].cast(), each_of(outputs));
        srad_coefficients::launch(queue, range, &image, &mut coefficients.cast_mut())?;
        srad_update::launch(
            queue,
            range,
            &image,
            &coefficients.cast(),
            &mut next.cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (range, image, [coefficients, next]) =
            ([dims[0], dims[1]], floats(&inputs[0]), each_of(outputs));
        par_items(range, coefficients, |item, own| {
            srad_coefficients(item, image, own)
        });
        let coefficients = floats(coefficients);
        par_items(range, next, |item, next| {
            srad_update(item, image, coefficients, next)
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
