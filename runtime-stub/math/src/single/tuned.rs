//! The `f32` functions that have no `f64` twin, mostly because a CUDA device approximates them in
//! hardware. The instructions flush subnormals, so each use keeps those away.

use super::generic::fast::{EXP2_RANGE, is_ordinary, odd, split_product, within};
use super::generic::float::{Integer, is_positive_normal, mla, power_of_two, split_near_one};
use super::{consts, fast, fitted, fma, full, rough};
use crate::target::ptx::{self, is_cuda};

/// Its square makes any subnormal normal.
const LIFT: f32 = power_of_two(12);

fn ptx_exp2(f: f32, k: Integer) -> f32 {
    k.scale_normal(ptx::ex2(f))
}

/// 2^(x × `factor`) within 2 ULP, which the instruction meets only on [0, 1]. Where k is held to
/// the normal range, the rest of the exponent goes to the instruction.
#[expect(
    clippy::manual_clamp,
    reason = "`clamp` can panic, and spends instructions on NaN"
)]
fn ptx_exp2_of_product(x: f32, [hi, lo]: [f32; 2]) -> f32 {
    let k = Integer::nearest(fma(x, hi, -0.5).min(127.0).max(-126.0), 1.0);
    let f = fma(x, hi, -k.value);
    ptx::ex2(if lo == 0.0 { f } else { fma(x, lo, f) }) * k.scale_normal(1.0)
}

pub fn exp(x: f32) -> f32 {
    if is_cuda() {
        tight_exp(x)
    } else {
        fast::exp(x)
    }
}

pub fn tight_exp(x: f32) -> f32 {
    if is_cuda() {
        ptx_exp2_of_product(x, fitted::LOG2_E)
    } else {
        full::exp(x)
    }
}

pub fn exp10(x: f32) -> f32 {
    if is_cuda() {
        ptx_exp2_of_product(x, fitted::LOG2_10)
    } else {
        fast::exp10(x)
    }
}

pub fn exp2(x: f32) -> f32 {
    if is_cuda() {
        low_exp2(x)
    } else {
        fast::exp2(x)
    }
}

pub fn tight_exp2(x: f32) -> f32 {
    if is_cuda() {
        ptx_exp2_of_product(x, [1.0, 0.0])
    } else {
        full::exp2(x)
    }
}

pub fn low_exp2(x: f32) -> f32 {
    if !is_cuda() {
        return rough::exp2(x);
    }
    let (shift, factor) = if x < -EXP2_RANGE {
        (32.0, const { power_of_two(-32) })
    } else {
        (0.0, 1.0)
    };
    ptx::ex2(x + shift) * factor
}

/// 2^(x × `log2_base`) as a square, so that a subnormal result is not flushed.
fn ptx_power(x: f32, log2_base: f32) -> f32 {
    let root = ptx::ex2(x * (0.5 * log2_base));
    root * root
}

pub fn low_exp(x: f32) -> f32 {
    if is_cuda() {
        ptx_power(x, consts::LOG2_E)
    } else {
        rough::exp(x)
    }
}

pub fn low_exp10(x: f32) -> f32 {
    if is_cuda() {
        ptx_power(x, consts::LOG2_10)
    } else {
        rough::exp10(x)
    }
}

/// Within 1 ULP on every `f32`, without the pairs of `high`.
pub fn tight_log(x: f32) -> f32 {
    fast::log_with(x, fast::tight_log)
}

/// log2(x) × `factor`. The instruction's error is absolute, so the tangent takes over near 1.
fn ptx_log(x: f32, factor: f32) -> f32 {
    const NEAR: f32 = power_of_two(-11);
    let (normal, shift) = if x < f32::MIN_POSITIVE {
        (x * (LIFT * LIFT), -24.0 * factor)
    } else {
        (x, -0.0)
    };
    let (f, far) = (x - 1.0, fma(ptx::lg2(normal), factor, shift));
    if f.abs() < NEAR {
        f * (factor / consts::LN_2)
    } else {
        far
    }
}

pub fn low_log(x: f32) -> f32 {
    if is_cuda() {
        ptx_log(x, consts::LN_2)
    } else {
        rough::log(x)
    }
}

pub fn low_log2(x: f32) -> f32 {
    if is_cuda() {
        ptx_log(x, 1.0)
    } else {
        rough::log2(x)
    }
}

pub fn low_log10(x: f32) -> f32 {
    if is_cuda() {
        ptx_log(x, consts::LOG10_2)
    } else {
        rough::log10(x)
    }
}

/// x^y = 2^(y log2 x) for a positive normal `x` and a normal result, given 2^f × 2^k.
/// As in `high`, but with one term of the series for atanh in extra precision, not two.
fn pow_with(x: f32, y: f32, exp2: impl Fn(f32, Integer) -> f32) -> f32 {
    const SLOPE: f32 = 2.0 * fitted::LOG2_E[0];
    const SLOPE_REST: f32 = 2.0 * fitted::LOG2_E[1];
    let (f, e) = split_near_one(x);
    let e = e as f32;
    let inverse = if is_cuda() {
        ptx::rcp(f + 2.0)
    } else {
        1.0 / (f + 2.0)
    };
    let s = f * inverse;
    let s_lo = fma(-s, f, fma(-2.0, s, f)) * inverse;
    let z = s * s;
    let (cube, series) = (z * s, fitted::fast_atanh(z));
    let head = fma(s, SLOPE, e);
    let hi = fma(cube, series, head);
    let lo = fma(s, SLOPE, e - head) + fma(cube, series, head - hi);
    let lo = fma(s_lo, fma(z, SLOPE, SLOPE), fma(s, SLOPE_REST, lo));
    let (f, k) = split_product(y, [hi, lo]);
    if is_ordinary(x) & within(k.value, EXP2_RANGE) {
        exp2(f, k)
    } else {
        full::pow(x, y)
    }
}

pub fn pow(x: f32, y: f32) -> f32 {
    if is_cuda() {
        pow_with(x, y, ptx_exp2)
    } else {
        pow_with(x, y, fast::exp2_tight)
    }
}

pub fn low_pow(x: f32, y: f32) -> f32 {
    if !is_cuda() {
        return rough::pow(x, y);
    }
    let f = x - 1.0;
    let log = if f.abs() < 0.0625 {
        f * fitted::log2_near_one(f)
    } else {
        ptx::lg2(x)
    };
    // Any x that is not positive and normal makes this infinite or NaN.
    let exponent = y * log;
    if within(exponent, EXP2_RANGE) {
        ptx::ex2(exponent)
    } else {
        full::pow(x, y)
    }
}

pub fn tanh(x: f32) -> f32 {
    if is_cuda() {
        tight_tanh(x)
    } else {
        fast::tanh(x)
    }
}

pub fn tight_tanh(x: f32) -> f32 {
    if !is_cuda() {
        return full::tanh(x);
    }
    let a = x.abs();
    let large = fma(
        ptx::rcp(ptx::ex2(a * (2.0 * consts::LOG2_E)) + 1.0),
        -2.0,
        1.0,
    );
    if a < 0.625 {
        odd(a, fitted::small_tanh)
    } else {
        large
    }
    .copysign(x)
}

/// Without the instruction, a numerator fitted to a denominator of Lambert's continued fraction.
pub fn low_tanh(x: f32) -> f32 {
    if is_cuda() {
        return ptx::tanh(x);
    }
    let z = x * x;
    let ratio = x * fitted::low_tanh(z) / horner!(z, 1.0, 4.0 / 9.0, 1.0 / 63.0);
    if z > 4.2 * 4.2 {
        f32::copysign(1.0, x)
    } else {
        ratio
    }
}

pub fn rsqrt(x: f32) -> f32 {
    if !is_cuda() {
        return fast::rsqrt(x);
    }
    let factor = if x.abs() < f32::MIN_POSITIVE {
        LIFT
    } else {
        1.0
    };
    ptx::rsqrt(x * factor * factor) * factor
}

pub fn sqrt(x: f32) -> f32 {
    if !is_cuda() {
        return full::sqrt(x);
    }
    if x.abs() < f32::MIN_POSITIVE {
        ptx::sqrt(x * (LIFT * LIFT)) * (1.0 / LIFT)
    } else {
        ptx::sqrt(x)
    }
}

pub fn fdiv(x: f32, y: f32) -> f32 {
    if !is_cuda() {
        return x / y;
    }
    let quotient = x * ptx::rcp(y);
    if is_positive_normal(quotient.abs()) {
        quotient
    } else {
        x / y
    }
}
