//! HeCBench's `bilateral`: a blur of an image of bytes that weighs each neighbour by its distance and by its likeness.

use crate::workloads::prelude::*;

const RADIUS: isize = 3;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn bilateral(item: Item<2>, space: f32, tone: f32, image: &[u8], pixel: &mut u8) {
    let ([y, x], [height, width]) = (item.id(), item.range());
    let within = |at: usize, offset, len| at.checked_add_signed(offset).filter(|&at| at < len);
    let centre = f32::from(image[item.index()]);
    let (mut sum, mut weights) = (0.0, 0.0);
    for dy in -RADIUS..=RADIUS {
        for dx in -RADIUS..=RADIUS {
            let (Some(row), Some(column)) = (within(y, dy, height), within(x, dx, width)) else {
                continue;
            };
            let value = f32::from(image[row * width + column]);
            let exponent = space * (dx * dx + dy * dy) as f32 + tone * (value - centre).powi(2);
            let weight = with_peer_accuracy(|| (-exponent).exp());
            sum += weight * value;
            weights += weight;
        }
    }
    *pixel = (sum / weights + 0.5) as u8;
}

pub const WORKLOAD: Workload = Workload {
    name: "bilateral",
    sizes: Sizes::Large {
        cpu: &[360, 480],
        gpu: &[1440, 2560],
        tiny: &[12, 37],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0] * dims[1] / 4)],
        outputs: vec![unwritten(dims[0] * dims[1] / 4)],
    },
    launch: |queue, dims, inputs, outputs| {
        bilateral::launch(
            queue,
            [dims[0], dims[1]],
            0.1,
            2e-4,
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let image = cast_slice(&inputs[0]);
        par_items([dims[0], dims[1]], &mut outputs[0], |item, pixel| {
            bilateral(item, 0.1, 2e-4, image, pixel)
        });
    },
    tolerance: Tolerance::Outliers(1e-2),
    streams: None,
};
