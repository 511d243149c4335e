//! The `f32` functions that have no `f64` twin, mostly because a CUDA device approximates them in
//! hardware. The instructions flush subnormals, so each use keeps those away.

use super::generic::fast::{EXP_RANGE, EXP2_RANGE, is_ordinary, odd, split_product, within};
use super::generic::float::{Integer, is_positive_normal, mla, power_of_two, split_near_one};
use super::{consts, fast, fitted, fma, full, rough};
use crate::target::ptx::{self, is_cuda};

/// Its square makes any subnormal normal.
const LIFT: f32 = power_of_two(12);

fn ptx_exp2(f: f32, k: Integer) -> f32 {
    k.scale_normal(ptx::ex2(f))
}

pub fn exp(x: f32) -> f32 {
    if is_cuda() {
        tight_exp(x)
    } else {
        fast::exp(x)
    }
}

pub fn tight_exp(x: f32) -> f32 {
    if !(is_cuda() && within(x, EXP_RANGE)) {
        return full::exp(x);
    }
    let (f, k) = split_product(x, fitted::LOG2_E);
    ptx_exp2(f, k)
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
        low_exp2(x)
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

/// log2 x. The instruction's error is absolute, so a series takes over within `radius` of 1.
fn ptx_log2(x: f32, radius: f32, series: impl Fn(f32) -> f32) -> f32 {
    let far = if x < f32::MIN_POSITIVE {
        ptx::lg2(x * (LIFT * LIFT)) - 24.0
    } else {
        ptx::lg2(x)
    };
    let f = x - 1.0;
    if f.abs() < radius { f * series(f) } else { far }
}

pub fn low_log2(x: f32) -> f32 {
    if is_cuda() {
        ptx_log2(x, const { power_of_two(-11) }, |_| consts::LOG2_E)
    } else {
        rough::log2(x)
    }
}

pub fn low_log(x: f32) -> f32 {
    if is_cuda() {
        low_log2(x) * consts::LN_2
    } else {
        rough::log(x)
    }
}

pub fn low_log10(x: f32) -> f32 {
    if is_cuda() {
        low_log2(x) * consts::LOG10_2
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
