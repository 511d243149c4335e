//! The pull of all bodies on each: a long loop of arithmetic.

use crate::workloads::prelude::*;

const SOFTENING: f32 = 0.01;

/// A position and a mass. Like the peers' `float4`, it is aligned to its size.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(16))]
struct Body([f32; 4]);

#[inline]
fn pull(
    [x, y, z, _]: [f32; 4],
    bodies: impl Iterator<Item = [f32; 4]>,
    rsqrt: impl Fn(f32) -> f32,
) -> [f32; 4] {
    let [mut ax, mut ay, mut az] = [0.0; 3];
    for [other_x, other_y, other_z, mass] in bodies {
        let [dx, dy, dz] = [other_x - x, other_y - y, other_z - z];
        let inverse = rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING);
        let strength = mass * inverse * inverse * inverse;
        ax += dx * strength;
        ay += dy * strength;
        az += dz * strength;
    }
    [ax, ay, az, 0.0]
}

#[kernel]
#[fp_relax(contract)]
#[fp_accuracy(cuda(rsqrt))]
fn nbody(item: Item, bodies: &[Body], acceleration: &mut Body) {
    acceleration.0 = pull(
        bodies[item.index()].0,
        bodies.iter().map(|body| body.0),
        f32::rsqrt,
    );
}

pub const WORKLOAD: Workload = Workload {
    name: "nbody",
    sizes: Sizes::Three {
        cpu: [&[1000], &[8192], &[3001]],
        gpu: [&[2048], &[1 << 17], &[50_021]],
    },
    problem: |dims| Problem {
        inputs: vec![random_floats(1, 4 * dims[0], 0.0, 10.0)],
        outputs: vec![unwritten(4 * dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        nbody::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |_, inputs, outputs| {
        let bodies: &[[f32; 4]] = cast_slice(&inputs[0]);
        let pairs = cast_slice_mut::<_, [f32; 4]>(&mut outputs[0])
            .par_iter_mut()
            .zip(bodies);
        pairs.for_each(|(acceleration, &body)| {
            *acceleration = pull(body, bodies.iter().copied(), |x| 1.0 / x.sqrt())
        });
    },
    tolerance: Tolerance::Relative(1e-3),
    streams: None,
};
