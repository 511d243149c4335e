//! Rodinia's `cfd`: the flux of Euler's equations through the four faces of each cell of an unstructured mesh.

use crate::workloads::prelude::*;

const GAMMA: f32 = 1.4;
const WALL: i32 = -1;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct State {
    density: f32,
    momentum: [f32; 3],
    energy: f32,
}

fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl State {
    /// The velocity, the pressure, and the speed of the fastest wave.
    #[inline]
    fn derived(&self) -> ([f32; 3], f32, f32) {
        let velocity = self.momentum.map(|momentum| momentum / self.density);
        let squared = dot(velocity, velocity);
        let pressure = (GAMMA - 1.0) * (self.energy - 0.5 * self.density * squared);
        (
            velocity,
            pressure,
            squared.sqrt() + (GAMMA * pressure / self.density).sqrt(),
        )
    }
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn cfd(item: Item, neighbours: &[i32], normals: &[[f32; 3]], states: &[State], flux: &mut State) {
    let own = states[item.index()];
    let (velocity, pressure, wave) = own.derived();
    let mut sum = State::default();
    for face in (0..4).map(|face| face * item.count() + item.index()) {
        let normal = normals[face];
        match neighbours[face] {
            WALL => (0..3).for_each(|axis| sum.momentum[axis] += normal[axis] * pressure),
            neighbour => {
                let other = states[neighbour as usize];
                let (other_velocity, other_pressure, other_wave) = other.derived();
                let viscosity = -0.1 * dot(normal, normal).sqrt() * (wave + other_wave);
                let (out, other_out) = (
                    0.5 * dot(normal, velocity),
                    0.5 * dot(normal, other_velocity),
                );
                let through = |own: f32, other: f32| {
                    viscosity * (own - other) + out * own + other_out * other
                };
                sum.density += through(own.density, other.density);
                sum.energy +=
                    through(own.energy, other.energy) + out * pressure + other_out * other_pressure;
                for (axis, momentum) in sum.momentum.iter_mut().enumerate() {
                    *momentum += through(own.momentum[axis], other.momentum[axis])
                        + 0.5 * normal[axis] * (pressure + other_pressure);
                }
            }
        }
    }
    *flux = sum;
}

pub const WORKLOAD: Workload = Workload {
    name: "cfd",
    sizes: Sizes::Large {
        cpu: &[200_000],
        gpu: &[3_000_000],
        tiny: &[301],
    },
    problem: |dims| {
        let n = dims[0];
        let neighbours = array_of(4 * n, |face| match random(1, face) as usize % 1000 {
            0..20 => WALL,
            offset => ((face + offset) % n) as i32,
        });
        let states = array_of(n, |i| State {
            density: uniform(3, i, 1.0, 1.8),
            momentum: [4, 5, 6].map(|seed| uniform(seed, i, -0.5, 0.5)),
            energy: uniform(7, i, 2.0, 3.0),
        });
        Problem {
            inputs: vec![neighbours, random_floats(2, 12 * n, -1.0, 1.0), states],
            outputs: vec![unwritten(5 * n)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        cfd::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &inputs[2].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (neighbours, normals, states) = (
            cast_slice(&inputs[0]),
            cast_slice(&inputs[1]),
            cast_slice(&inputs[2]),
        );
        par_items([dims[0]], &mut outputs[0], |item, flux| {
            cfd(item, neighbours, normals, states, flux)
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
