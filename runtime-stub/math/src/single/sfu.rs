//! Functions within 2 ULP, on the special function unit of a CUDA device. Its instructions flush
//! subnormals, so each use keeps those away.

use super::generic::float::{Integer, confine, is_positive_normal, power_of_two};
use super::{Attempt, consts, fast, fitted, fma, tuned};
use crate::target::ptx;

/// Its square makes any subnormal normal.
pub const LIFT: f32 = power_of_two(12);

/// 2^(x × (`hi` + `lo`)). The instruction is at its best on [0, 1]. Where k is held to the normal
/// range, the instruction takes the rest of the exponent.
fn exp2_of_product(x: f32, [hi, lo]: [f32; 2]) -> Attempt {
    let k = Integer::nearest(confine(fma(x, hi, -0.5), -126.0, 127.0), 1.0);
    let f = fma(x, hi, -k.value);
    Attempt::sure(ptx::ex2(if lo == 0.0 { f } else { fma(x, lo, f) }) * k.scale_normal(1.0))
}

pub fn exp(x: f32) -> Attempt {
    exp2_of_product(x, fitted::LOG2_E)
}

pub fn exp2(x: f32) -> Attempt {
    exp2_of_product(x, [1.0, 0.0])
}

pub fn exp10(x: f32) -> Attempt {
    exp2_of_product(x, fitted::LOG2_10)
}

/// Within 4 ULP.
#[allow(
    clippy::redundant_closure,
    reason = "on a device it is a C function, which is not `Fn`"
)]
pub fn pow(x: f32, y: f32) -> Attempt {
    tuned::pow_with(x, y, |f| ptx::ex2(f))
}

pub fn tanh(x: f32) -> Attempt {
    let growth = ptx::ex2(x.abs() * (2.0 * consts::LOG2_E));
    let large = fma(ptx::rcp(growth + 1.0), -2.0, 1.0).copysign(x);
    Attempt::sure(if x.abs() < 0.625 {
        fast::odd(x, fitted::small_tanh)
    } else {
        large
    })
}

/// One Newton step repairs the error of the logarithm.
pub fn cbrt(x: f32) -> Attempt {
    let root = ptx::ex2(ptx::lg2(x.abs()) * (1.0 / 3.0));
    let step = fma(x.abs(), ptx::rcp(root * root), -root);
    Attempt::when(
        is_positive_normal(x.abs()),
        fma(step, 1.0 / 3.0, root).copysign(x),
    )
}

pub fn rsqrt(x: f32) -> Attempt {
    let tiny = x.abs() < f32::MIN_POSITIVE;
    let root = ptx::rsqrt(if tiny { x * (LIFT * LIFT) } else { x });
    Attempt::sure(if tiny { root * LIFT } else { root })
}

pub fn sqrt(x: f32) -> Attempt {
    let tiny = x.abs() < f32::MIN_POSITIVE;
    let root = ptx::sqrt(if tiny { x * (LIFT * LIFT) } else { x });
    Attempt::sure(if tiny { root * (1.0 / LIFT) } else { root })
}

/// Within 2.5 ULP. Scaling both sides keeps the divisor and its inverse normal.
pub fn fdiv(x: f32, y: f32) -> Attempt {
    let shrink = if y.abs() > 1.0 / f32::MIN_POSITIVE {
        0.25
    } else {
        1.0
    };
    let factor = if y.abs() < f32::MIN_POSITIVE {
        LIFT * LIFT
    } else {
        shrink
    };
    Attempt::sure(x * factor * ptx::rcp(y * factor))
}
