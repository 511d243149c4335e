//! A Monte Carlo price of an Asian option, as in HeCBench's finance programs: each work-item draws one path.

use crate::workloads::prelude::*;
use std::f32::consts::TAU;

struct Xorshift(u32);

impl Xorshift {
    /// Above 0, and at most 1.
    fn uniform(&mut self) -> f32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        ((self.0 >> 8) + 1) as f32 / (1 << 24) as f32
    }

    /// By the method of Box and Muller.
    fn normal(&mut self) -> f32 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        radius * (TAU * self.uniform()).cos()
    }
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn asian(item: Item, steps: u32, drift: f32, volatility: f32, seeds: &[u32], payoff: &mut f32) {
    let mut random = Xorshift(seeds[item.index()] | 1);
    let (mut price, mut total) = (100.0, 0.0);
    for _ in 0..steps {
        price *= with_peer_accuracy(|| (drift + volatility * random.normal()).exp());
        total += price;
    }
    *payoff = (total / steps as f32 - 95.0).max(0.0);
}

pub const WORKLOAD: Workload = Workload {
    name: "asian",
    sizes: Sizes::Large {
        cpu: &[40_000, 64],
        gpu: &[1_000_000, 64],
        tiny: &[301, 9],
    },
    problem: |dims| Problem {
        inputs: vec![random_words(1, dims[0])],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        asian::launch(
            queue,
            dims[0],
            dims[1] as u32,
            2e-4,
            0.025,
            &inputs[0],
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        par_items([dims[0]], &mut outputs[0], |item, payoff| {
            asian(item, dims[1] as u32, 2e-4, 0.025, &inputs[0], payoff)
        });
    },
    tolerance: Tolerance::Relative(1e-3),
    streams: None,
};
