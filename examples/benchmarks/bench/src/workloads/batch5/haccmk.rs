//! HeCBench's `haccmk`, from a cosmology code: the short-range part of gravity, which is Newton's
//! force less a polynomial, changes the velocity of each particle.

use crate::workloads::prelude::*;

const CUTOFF_SQUARED: f32 = 9.0;
const SOFTENING: f32 = 0.03;
const TIME_STEP: f32 = 0.23;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(16))]
struct Particle {
    x: f32,
    y: f32,
    z: f32,
    mass: f32,
}

/// The part of the force that the code's mesh accounts for.
fn long_range(r2: f32) -> f32 {
    [-1.47e-7, 6.05e-6, -1.09e-4, 1.15e-3, -7.5e-3, 2.69e-2]
        .into_iter()
        .reduce(|sum, coefficient| sum * r2 + coefficient)
        .unwrap()
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn haccmk(item: Item, particles: &[Particle], sources: &[Particle], velocity: &mut [f32; 3]) {
    let own = &particles[item.index()];
    let mut pull = [0.0; 3];
    for source in sources {
        let (dx, dy, dz) = (source.x - own.x, source.y - own.y, source.z - own.z);
        let r2 = dx * dx + dy * dy + dz * dz;
        let mass = if r2 < CUTOFF_SQUARED {
            source.mass
        } else {
            0.0
        };
        let softened = r2 + SOFTENING;
        let strength = mass * (1.0 / (softened * softened.sqrt()) - long_range(r2));
        pull[0] += strength * dx;
        pull[1] += strength * dy;
        pull[2] += strength * dz;
    }
    for (speed, pull) in velocity.iter_mut().zip(pull) {
        *speed += TIME_STEP * pull;
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "haccmk",
    sizes: Sizes::Large {
        cpu: &[4000, 2000],
        gpu: &[200_000, 2000],
        tiny: &[301, 37],
    },
    problem: |dims| {
        // With so few bits in a coordinate, rounding never decides what is within the cutoff.
        let place = |seed, i| (random(seed, i) % 1024) as f32 / 256.0;
        let particles = |seed, len| {
            array_of(len, |i| Particle {
                x: place(seed, i),
                y: place(seed + 1, i),
                z: place(seed + 2, i),
                mass: uniform(seed + 3, i, 0.5, 1.5),
            })
        };
        Problem {
            inputs: vec![particles(1, dims[0]), particles(5, dims[1])],
            outputs: vec![random_floats(9, 3 * dims[0], -1.0, 1.0)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        haccmk::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut::<f32>(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (particles, sources) = (cast_slice(&inputs[0]), cast_slice(&inputs[1]));
        par_items([dims[0]], &mut outputs[0], |item, velocity| {
            haccmk(item, particles, sources, velocity)
        });
    },
    tolerance: Tolerance::Relative(1e-3),
    streams: None,
};
