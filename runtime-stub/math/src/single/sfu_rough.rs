//! Functions that get half the bits right, on the special function unit of a CUDA device.

use super::fast::EXP2_RANGE;
use super::generic::float::power_of_two;
use super::sfu::LIFT;
use super::{Attempt, consts, fitted, fma};
use crate::target::ptx;

/// 2^(x × `log2_base`) as a square, so that a subnormal result is not flushed.
fn exp2_of_product(x: f32, log2_base: f32) -> Attempt {
    let root = ptx::ex2(x * (0.5 * log2_base));
    Attempt::sure(root * root)
}

pub fn exp(x: f32) -> Attempt {
    exp2_of_product(x, consts::LOG2_E)
}

pub fn exp10(x: f32) -> Attempt {
    exp2_of_product(x, consts::LOG2_10)
}

/// Within 3 ULP, and exact for an integer.
pub fn exp2(x: f32) -> Attempt {
    let tiny = x < -EXP2_RANGE;
    let power = ptx::ex2(if tiny { x + 32.0 } else { x });
    Attempt::sure(if tiny {
        power * const { power_of_two(-32) }
    } else {
        power
    })
}

/// log2(x) × `factor`. The instruction's error is absolute, so the tangent takes over near 1.
fn scaled_log2(x: f32, factor: f32) -> Attempt {
    const NEAR: f32 = power_of_two(-11);
    let tiny = x < f32::MIN_POSITIVE;
    let log = ptx::lg2(if tiny { x * (LIFT * LIFT) } else { x });
    let (f, far) = (
        x - 1.0,
        fma(log, factor, if tiny { -24.0 * factor } else { 0.0 }),
    );
    Attempt::sure(if f.abs() < NEAR {
        f * (factor / consts::LN_2)
    } else {
        far
    })
}

pub fn log(x: f32) -> Attempt {
    scaled_log2(x, consts::LN_2)
}

pub fn log2(x: f32) -> Attempt {
    scaled_log2(x, 1.0)
}

pub fn log10(x: f32) -> Attempt {
    scaled_log2(x, consts::LOG10_2)
}

pub fn pow(x: f32, y: f32) -> Attempt {
    let f = x - 1.0;
    let (near, far) = (f * fitted::log2_near_one(f), ptx::lg2(x));
    // Any x that is not positive and normal makes this infinite or NaN.
    let exponent = y * if f.abs() < 0.0625 { near } else { far };
    Attempt::when(exponent.abs() < EXP2_RANGE, ptx::ex2(exponent))
}

pub fn tanh(x: f32) -> Attempt {
    Attempt::sure(ptx::tanh(x))
}
