//! Parboil's `mri-gridding`, in a plane: each sample of a scan is spread over the grid points near it, with atomic additions.

use crate::workloads::prelude::*;

const REACH: f32 = 2.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Sample {
    x: f32,
    y: f32,
    value: f32,
}

/// `window` is a table of weights by the square of the distance.
#[inline]
fn spread(sample: Sample, side: usize, window: &[f32], add: impl Fn(usize, f32)) {
    let near = |at: f32| (at - REACH).ceil() as usize..=((at + REACH) as usize).min(side - 1);
    let scale = window.len() as f32 / (REACH * REACH);
    for row in near(sample.y) {
        for column in near(sample.x) {
            let (dy, dx) = (row as f32 - sample.y, column as f32 - sample.x);
            if let Some(weight) = window.get(((dx * dx + dy * dy) * scale) as usize) {
                add(row * side + column, weight * sample.value);
            }
        }
    }
}

#[kernel]
#[fp_relax(contract)]
fn gridding(item: Item, side: usize, window: &[f32], samples: &[Sample], grid: &[AtomicF32]) {
    spread(samples[item.index()], side, window, |point, amount| {
        grid[point].fetch_add(amount, Relaxed);
    });
}

pub const WORKLOAD: Workload = Workload {
    name: "gridding",
    sizes: Sizes::Large {
        cpu: &[50_000, 512],
        gpu: &[2_000_000, 2048],
        tiny: &[301, 19],
    },
    problem: |dims| {
        // With so few bits in a coordinate, no distance is rounded.
        let place = |seed, i| (random(seed, i) % (64 * (dims[1] as u32 - 1))) as f32 / 64.0;
        let samples = array_of(dims[0], |i| Sample {
            x: place(1, i),
            y: place(2, i),
            value: uniform(3, i, 0.0, 1.0),
        });
        Problem {
            inputs: vec![array_of(256, |i| (i as f32 / -64.0).exp()), samples],
            outputs: vec![vec![0; dims[1] * dims[1]]],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        gridding::launch(
            queue,
            dims[0],
            dims[1],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (window, samples, grid) = (
            floats(&inputs[0]),
            cast_slice(&inputs[1]),
            atomics(&mut outputs[0]),
        );
        par_range(dims[0], |item| {
            spread(samples[item.index()], dims[1], window, |point, amount| {
                let add = |bits| Some((f32::from_bits(bits) + amount).to_bits());
                grid[point]
                    .fetch_update(Relaxed, Relaxed, add)
                    .expect("`add` never refuses");
            });
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
