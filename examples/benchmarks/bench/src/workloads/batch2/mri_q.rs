//! Parboil's `mri-q`: for each voxel, a sum of complex exponentials over the samples of a scan.

use crate::workloads::prelude::*;
use std::f32::consts::TAU;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Sample {
    k: [f32; 3],
    magnitude: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Complex {
    re: f32,
    im: f32,
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn mri_q(item: Item, samples: &[Sample], x: &[f32], y: &[f32], z: &[f32], q: &mut Complex) {
    let i = item.index();
    *q = samples
        .iter()
        .fold(Complex { re: 0.0, im: 0.0 }, |sum, sample| {
            let phase = TAU * (sample.k[0] * x[i] + sample.k[1] * y[i] + sample.k[2] * z[i]);
            let (sin, cos) = with_peer_accuracy(|| phase.sin_cos());
            Complex {
                re: sum.re + sample.magnitude * cos,
                im: sum.im + sample.magnitude * sin,
            }
        });
}

pub const WORKLOAD: Workload = Workload {
    name: "mri_q",
    sizes: Sizes::Large {
        cpu: &[16_384, 384],
        gpu: &[262_144, 512],
        tiny: &[301, 19],
    },
    problem: |dims| {
        let mut inputs = vec![random_floats(1, 4 * dims[1], -8.0, 8.0)];
        inputs.extend([2, 3, 4].map(|seed| random_floats(seed, dims[0], -0.5, 0.5)));
        Problem {
            inputs,
            outputs: vec![unwritten(2 * dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let [x, y, z] = [1, 2, 3].map(|index| inputs[index].cast());
        mri_q::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &x,
            &y,
            &z,
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (samples, [x, y, z]) = (
            cast_slice(&inputs[0]),
            [1, 2, 3].map(|index| floats(&inputs[index])),
        );
        par_items([dims[0]], &mut outputs[0], |item, q| {
            mri_q(item, samples, x, y, z, q)
        });
    },
    tolerance: Tolerance::Relative(1e-3),
    streams: None,
};
