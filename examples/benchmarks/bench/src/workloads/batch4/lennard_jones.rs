//! HeCBench's `md`: the Lennard-Jones force on each atom from those in its list of neighbours.

use crate::workloads::prelude::*;
use std::ops::{Add, Mul, Sub};

const CUTOFF_SQUARED: f32 = 6.25;

/// Like the peers' `float4`, it is padded and aligned.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(16))]
struct Vector {
    x: f32,
    y: f32,
    z: f32,
    padding: f32,
}

impl Vector {
    fn new(x: f32, y: f32, z: f32) -> Self {
        Self {
            x,
            y,
            z,
            padding: 0.0,
        }
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f32> for Vector {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn lennard_jones(item: Item, positions: &[Vector], neighbours: &[u32], force: &mut Vector) {
    let own = positions[item.index()];
    *force = neighbours[item.index()..]
        .iter()
        .step_by(positions.len())
        .filter_map(|&neighbour| {
            let apart = own - positions[neighbour as usize];
            let r2 = apart.x * apart.x + apart.y * apart.y + apart.z * apart.z;
            (r2 < CUTOFF_SQUARED).then(|| {
                let inverse2 = r2.recip();
                let inverse6 = inverse2 * inverse2 * inverse2;
                apart * (inverse2 * inverse6 * (1.5 * inverse6 - 2.0))
            })
        })
        .fold(Vector::default(), Vector::add);
}

/// The atoms are near the points of a cubic lattice, and list the other 124 of a cube around them.
const LISTED: usize = 124;

pub const WORKLOAD: Workload = Workload {
    name: "lennard_jones",
    sizes: Sizes::Large {
        cpu: &[28],
        gpu: &[72],
        tiny: &[7],
    },
    problem: |dims| {
        let (side, atoms) = (dims[0], dims[0].pow(3));
        let digits = |number: usize, base: usize| {
            [number / (base * base), number / base % base, number % base]
        };
        let positions = array_of(atoms, |atom| {
            let [z, y, x] = digits(atom, side);
            let near = |seed, at: usize| at as f32 + uniform(seed, atom, -0.1, 0.1);
            Vector::new(near(1, x), near(2, y), near(3, z))
        });
        let neighbours = tabulate(LISTED * atoms, |entry| {
            let (place, slot) = (digits(entry % atoms, side), entry / atoms);
            let offset = digits(slot + usize::from(slot >= LISTED / 2), 5);
            (0..3).fold(0, |atom, axis| {
                atom * side + (place[axis] + offset[axis] + side - 2) % side
            }) as u32
        });
        Problem {
            inputs: vec![positions, neighbours],
            outputs: vec![unwritten(4 * atoms)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        lennard_jones::launch(
            queue,
            dims[0].pow(3),
            &inputs[0].cast(),
            &inputs[1],
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let positions = cast_slice(&inputs[0]);
        par_items([dims[0].pow(3)], &mut outputs[0], |item, force| {
            lennard_jones(item, positions, &inputs[1], force)
        });
    },
    // Rounding may decide whether an atom is within the cutoff.
    tolerance: Tolerance::Relative(1e-2),
    streams: None,
};
