//! The prices of European calls and puts: math functions.

use crate::workloads::prelude::*;

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;

fn normal_cdf(x: f32) -> f32 {
    0.5 + 0.5 * FloatExt::erf(x * std::f32::consts::FRAC_1_SQRT_2)
}

#[inline]
fn price(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    let spread = VOLATILITY * years.sqrt();
    let d1 = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
    let discounted = strike * (-RATE * years).exp();
    let call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    (call, call - spot + discounted)
}

/// nvcc's default: its own functions, and correctly rounded division and square root.
#[fp_accuracy(cuda(exp, log, erf))]
fn price_like_nvcc(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    price(spot, strike, years)
}

/// DPC++'s default: 4 ULP.
#[fp_accuracy(medium)]
fn price_like_dpcpp(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    price(spot, strike, years)
}

#[kernel]
#[fp_relax(contract)]
fn black_scholes(
    item: Item,
    spot: &[f32],
    strike: &[f32],
    years: &[f32],
    call: &mut f32,
    put: &mut f32,
) {
    let i = item.index();
    (*call, *put) = if_device_has!(gpu {
        price_like_nvcc(spot[i], strike[i], years[i])
    } else {
        price_like_dpcpp(spot[i], strike[i], years[i])
    });
}

pub const WORKLOAD: Workload = Workload {
    name: "black_scholes",
    sizes: Sizes::Three {
        cpu: [&[1000], &[1 << 22], &[300_007]],
        gpu: [&[1 << 16], &[1 << 26], &[10_000_019]],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_floats(1, dims[0], 5.0, 30.0),
            random_floats(2, dims[0], 1.0, 100.0),
            random_floats(3, dims[0], 0.25, 10.0),
        ],
        outputs: vec![unwritten(dims[0]), unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        let [spot, strike, years] = [0, 1, 2].map(|index| inputs[index].cast());
        let (call, put) = outputs.split_at_mut(1);
        black_scholes::launch(
            queue,
            dims[0],
            &spot,
            &strike,
            &years,
            &mut call[0].cast_mut(),
            &mut put[0].cast_mut(),
        )
    },
    rayon: |_, inputs, outputs| {
        let [spot, strike, years] = [0, 1, 2].map(|index| floats(&inputs[index]));
        let (call, put) = outputs.split_at_mut(1);
        let options = (
            spot,
            strike,
            years,
            floats_mut(&mut call[0]),
            floats_mut(&mut put[0]),
        );
        options
            .into_par_iter()
            .for_each(|(&spot, &strike, &years, call, put)| {
                (*call, *put) = price(spot, strike, years)
            });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: Some(20),
};
