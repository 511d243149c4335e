//! HeCBench's `feynman-kac`, in `f64`: the solution of an elliptic equation at each point of an
//! ellipse, as the mean over random walks from there to the boundary.

use crate::workloads::prelude::*;

/// The half axes of the ellipse.
const A: f64 = 2.0;
const B: f64 = 1.0;
const TIME_STEP: f64 = 0.01;

/// Park and Miller's generator.
struct Lehmer(u32);

impl Lehmer {
    const MODULUS: u64 = 0x7fff_ffff;

    fn uniform(&mut self) -> f64 {
        self.0 = (u64::from(self.0) * 16_807 % Self::MODULUS) as u32;
        f64::from(self.0) * (1.0 / Self::MODULUS as f64)
    }

    fn step(&mut self, length: f64) -> f64 {
        match self.uniform() {
            ..0.25 => -length,
            0.25..0.5 => length,
            _ => 0.0,
        }
    }
}

fn potential(x: f64, y: f64) -> f64 {
    2.0 * ((x / (A * A)).powi(2) + (y / (B * B)).powi(2)) + (1.0 / (A * A) + 1.0 / (B * B))
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn feynman_kac(item: Item<2>, walks: u32, seeds: &[u32], solution: &mut f64) {
    let ([row, column], [rows, columns]) = (item.id(), item.range());
    let centre = |cell: usize, cells: usize| (2 * cell + 1) as f64 / cells as f64 - 1.0;
    let start = (A * centre(column, columns), B * centre(row, rows));
    let (mut generator, length) = (Lehmer(seeds[item.index()]), (2.0 * TIME_STEP).sqrt());
    let mut total = 0.0;
    for _ in 0..walks {
        let ((mut x, mut y), mut weight) = (start, 1.0);
        while (x / A).powi(2) + (y / B).powi(2) < 1.0 {
            let before = potential(x, y);
            x += generator.step(length);
            y += generator.step(length);
            let predicted = (1.0 - TIME_STEP * before) * weight;
            weight -= 0.5 * TIME_STEP * (potential(x, y) * predicted + before * weight);
        }
        total += weight;
    }
    *solution = total / f64::from(walks);
}

pub const WORKLOAD: Workload = Workload {
    name: "feynman_kac",
    sizes: Sizes::Large {
        cpu: &[48, 96, 4],
        gpu: &[512, 1024, 4],
        tiny: &[13, 19, 3],
    },
    problem: |dims| Problem {
        inputs: vec![tabulate(dims[0] * dims[1], |i| 1 + random(1, i) / 4)],
        outputs: vec![unwritten(2 * dims[0] * dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        feynman_kac::launch(
            queue,
            [dims[0], dims[1]],
            dims[2] as u32,
            &inputs[0],
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        par_items([dims[0], dims[1]], &mut outputs[0], |item, solution| {
            feynman_kac(item, dims[2] as u32, &inputs[0], solution)
        });
    },
    tolerance: Tolerance::RelativeF64(1e-10),
    streams: None,
};
