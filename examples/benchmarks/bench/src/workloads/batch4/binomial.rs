//! HeCBench's `binomial`: the price of an option, backwards through a tree. A group takes an
//! option, and keeps one level of the tree in local memory.

use crate::workloads::prelude::*;

const LEAVES: usize = 256;
const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Call {
    spot: f32,
    strike: f32,
    years: f32,
}

fn exp(x: f32) -> f32 {
    with_peer_accuracy(|| x.exp())
}

impl Call {
    fn step(&self) -> f32 {
        self.years / (LEAVES - 1) as f32
    }

    /// The discounted chances of a move down and of a move up.
    fn weights(&self) -> (f32, f32) {
        let (up, growth) = (
            exp(VOLATILITY * self.step().sqrt()),
            exp(RATE * self.step()),
        );
        let chance = (growth - 1.0 / up) / (up - 1.0 / up);
        ((1.0 - chance) / growth, chance / growth)
    }

    fn payoff(&self, leaf: usize) -> f32 {
        let moves = 2.0 * leaf as f32 - (LEAVES - 1) as f32;
        (self.spot * exp(VOLATILITY * self.step().sqrt() * moves) - self.strike).max(0.0)
    }
}

#[kernel]
#[reqd_work_group_size(LEAVES)]
#[fp_relax(contract)]
fn binomial(item: Item, calls: &[Call], level: Local<[f32; LEAVES]>, prices: PerGroup<f32>) {
    let (call, node) = (calls[item.group_index()], item.local_index());
    let (down, up) = call.weights();
    let mut value = call.payoff(node);
    for nodes in (1..LEAVES).rev() {
        level.set(node, value);
        item.barrier();
        if node < nodes {
            value = down * value + up * level.get(node + 1);
        }
        item.barrier();
    }
    prices.set(item, value);
}

pub const WORKLOAD: Workload = Workload {
    name: "binomial",
    sizes: Sizes::Large {
        cpu: &[512],
        gpu: &[16_384],
        tiny: &[3],
    },
    problem: |dims| Problem {
        inputs: vec![array_of(dims[0], |i| Call {
            spot: uniform(1, i, 20.0, 40.0),
            strike: uniform(2, i, 20.0, 40.0),
            years: uniform(3, i, 0.5, 5.0),
        })],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        binomial::launch(
            queue,
            dims[0] * LEAVES,
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let calls: &[Call] = cast_slice(&inputs[0]);
        par_items([dims[0]], &mut outputs[0], |item, price| {
            let call = calls[item.index()];
            let (down, up) = call.weights();
            let mut level: [f32; LEAVES] = std::array::from_fn(|leaf| call.payoff(leaf));
            for nodes in (1..LEAVES).rev() {
                for node in 0..nodes {
                    level[node] = down * level[node] + up * level[node + 1];
                }
            }
            *price = level[0];
        });
    },
    tolerance: Tolerance::Relative(2e-3),
    streams: None,
};
