//! Functions within a few ULP, in working precision. Each covers the common arguments on a target
//! with a fused multiply-add, and leaves the rest to `high`.

use super::angles::{self, Fine};
use super::float::*;
use super::pair::Pair;
use super::{Float, consts, fitted, fma, high, limits, sqrt};
use crate::target::has_fma;

pub use angles::{tight_cos, tight_sin};

/// Within ±this, 2^x is normal.
pub const EXP2_RANGE: Float = (BIAS - 2) as Float;
pub const EXP_RANGE: Float = EXP2_RANGE * consts::LN_2;
pub const EXP10_RANGE: Float = EXP2_RANGE * consts::LOG10_2;

/// Whether a short path applies: |x| < `limit`, on a target with a fused multiply-add.
pub fn within(x: Float, limit: Float) -> bool {
    has_fma() & (x.abs() < limit)
}

/// Whether a short path applies: `x` is positive and normal, on a target as for `within`.
pub fn is_ordinary(x: Float) -> bool {
    has_fma() & is_positive_normal(x)
}

/// x + x³ P(x²). Adding zero keeps the sign of a zero `x` where P is negative.
pub fn odd(x: Float, polynomial: impl Fn(Float) -> Float) -> Float {
    let z = x * x;
    fma(fma(z, x, 0.0), polynomial(z), x)
}

pub fn sin(x: Float) -> Float {
    angles::sin::<Fine>(x)
}

pub fn cos(x: Float) -> Float {
    angles::cos::<Fine>(x)
}

pub fn tan(x: Float) -> Float {
    angles::tan::<Fine>(x)
}

/// asin a up to a = ½, and from there acos(a) / 2.
fn asin_reduced(a: Float) -> Float {
    let half_rest = fma(-0.5, a, 0.5);
    let (s, z) = if a <= 0.5 {
        (a, a * a)
    } else {
        (sqrt(half_rest), half_rest)
    };
    fma(z * s, fitted::asin(z), s)
}

pub fn asin(x: Float) -> Float {
    if !has_fma() {
        return high::asin(x);
    }
    let angle = asin_reduced(x.abs());
    if x.abs() <= 0.5 {
        angle
    } else {
        fma(-2.0, angle, consts::FRAC_PI_2)
    }
    .copysign(x)
}

pub fn acos(x: Float) -> Float {
    if !has_fma() {
        return high::acos(x);
    }
    let angle = asin_reduced(x.abs()).copysign(x);
    let start = if x < 0.0 { consts::PI } else { 0.0 };
    if x.abs() <= 0.5 {
        consts::FRAC_PI_2 - angle
    } else {
        fma(2.0, angle, start)
    }
}

/// The angle of a point in the first quadrant.
fn angle(rise: Float, run: Float) -> Float {
    let (small, large) = if rise > run { (run, rise) } else { (rise, run) };
    let atan = odd(small / large, fitted::fast_atan);
    if rise > run {
        consts::FRAC_PI_2 - atan
    } else {
        atan
    }
}

pub fn atan(x: Float) -> Float {
    if has_fma() {
        angle(x.abs(), 1.0).copysign(x)
    } else {
        high::atan(x)
    }
}

pub fn atan2(y: Float, x: Float) -> Float {
    if !is_ordinary(y.abs() + x.abs()) {
        return high::atan2(y, x);
    }
    let angle = angle(y.abs(), x.abs());
    if x < 0.0 { consts::PI - angle } else { angle }.copysign(y)
}

/// Returns r and k such that x = r + k ln 2.
fn reduce_exp(x: Float) -> (Float, Integer) {
    let [hi, lo] = fitted::LN_2;
    let k = Integer::nearest(x, consts::LOG2_E);
    (fma(k.value, -lo, fma(k.value, -hi, x)), k)
}

/// e^x for |x| < `EXP_RANGE`.
fn exp_normal(x: Float) -> Float {
    let (r, k) = reduce_exp(x);
    k.scale_normal(fma(r, fitted::fast_exp(r), 1.0))
}

/// e^x - 1 for |x| < `EXP_RANGE`.
fn expm1_normal(x: Float) -> Float {
    let (r, k) = reduce_exp(x);
    let power = k.scale_normal(1.0);
    fma(fma(r * r, fitted::fast_expm1(r), r), power, power - 1.0)
}

pub fn exp(x: Float) -> Float {
    if within(x, EXP_RANGE) {
        exp_normal(x)
    } else {
        high::exp(x)
    }
}

/// 2^(x × `log2_base`), for a normal result, given P in 2^f = 1 + f P(f).
pub fn exp2_of_product(x: Float, log2_base: Float, polynomial: impl Fn(Float) -> Float) -> Float {
    let k = Integer::nearest(x, log2_base);
    let f = fma(x, log2_base, -k.value);
    k.scale_normal(fma(f, polynomial(f), 1.0))
}

pub fn exp2(x: Float) -> Float {
    if within(x, EXP2_RANGE) {
        exp2_of_product(x, 1.0, fitted::fast_exp2)
    } else {
        high::exp2(x)
    }
}

/// 2^f × 2^k, for |f| ≤ ½ and a normal result.
pub fn exp2_tight(f: Float, k: Integer) -> Float {
    k.scale_normal(fma(f, fitted::tight_exp2(f), 1.0))
}

/// Returns f and k such that x × `factor` = f + k.
pub fn split_product(x: Float, factor: [Float; 2]) -> (Float, Integer) {
    let [hi, lo] = factor;
    let k = Integer::nearest(x, hi);
    (fma(x, lo, fma(x, hi, -k.value)), k)
}

pub fn exp10(x: Float) -> Float {
    if !within(x, EXP10_RANGE) {
        return high::exp10(x);
    }
    let (f, k) = split_product(x, fitted::LOG2_10);
    exp2_tight(f, k)
}

pub fn expm1(x: Float) -> Float {
    if within(x, EXP_RANGE) {
        expm1_normal(x).copysign(x)
    } else {
        high::expm1(x)
    }
}

pub fn sinh(x: Float) -> Float {
    if !within(x, EXP_RANGE) {
        return high::sinh(x);
    }
    let m = expm1_normal(x.abs());
    (0.5 * (m + m / (m + 1.0))).copysign(x)
}

pub fn cosh(x: Float) -> Float {
    if !within(x, EXP_RANGE) {
        return high::cosh(x);
    }
    let exp = exp_normal(x.abs());
    fma(0.5, exp, 0.5 / exp)
}

pub fn tanh(x: Float) -> Float {
    if !has_fma() {
        return high::tanh(x);
    }
    let m = expm1_normal(at_most(2.0 * x.abs(), PRECISION as Float));
    (m / (m + 2.0)).copysign(x)
}

/// Returns ln(1 + f) and e, where a positive normal `x` is (1 + f) 2^e.
fn split_log(x: Float, polynomial: impl Fn(Float) -> Float) -> (Float, Float) {
    let (f, e) = split_near_one(x);
    (fma(f * f, polynomial(f), f), e as Float)
}

pub fn tight_log(f: Float) -> Float {
    fma(f, fitted::log(f), -0.5)
}

pub fn log_with(x: Float, polynomial: impl Fn(Float) -> Float) -> Float {
    if !is_ordinary(x) {
        return high::log(x);
    }
    let (log, e) = split_log(x, polynomial);
    fma(e, consts::LN_2, log)
}

pub fn log(x: Float) -> Float {
    log_with(x, fitted::fast_log)
}

pub fn log2(x: Float) -> Float {
    if !is_ordinary(x) {
        return high::log2(x);
    }
    let (log, e) = split_log(x, tight_log);
    fma(log, consts::LOG2_E, e)
}

pub fn log10(x: Float) -> Float {
    if !is_ordinary(x) {
        return high::log10(x);
    }
    let (log, e) = split_log(x, tight_log);
    fma(log, consts::LOG10_E, e * consts::LOG10_2)
}

/// ln(1 + x), where 1 + x is positive and normal.
fn log1p_ordinary(x: Float) -> Float {
    let sum = Pair::sum(1.0, x);
    let (log, e) = split_log(sum.hi, tight_log);
    fma(e, consts::LN_2, log + sum.lo / sum.hi)
}

pub fn log1p(x: Float) -> Float {
    if is_ordinary(1.0 + x) {
        log1p_ordinary(x).copysign(x)
    } else {
        high::log1p(x)
    }
}

pub fn asinh(x: Float) -> Float {
    let (a, square) = (x.abs(), fma(x, x, 1.0));
    if !is_ordinary(square) {
        return high::asinh(x);
    }
    log1p_ordinary(fma(a, a / (1.0 + sqrt(square)), a)).copysign(x)
}

pub fn acosh(x: Float) -> Float {
    let square = fma(x, x, -1.0);
    if is_ordinary(square) & (x > 0.0) {
        log1p_ordinary((x - 1.0) + sqrt(square))
    } else {
        high::acosh(x)
    }
}

pub fn atanh(x: Float) -> Float {
    if !within(x, 1.0) {
        return high::atanh(x);
    }
    let a = x.abs();
    (0.5 * log1p_ordinary((a + a) / (1.0 - a))).copysign(x)
}

pub fn hypot(x: Float, y: Float) -> Float {
    let square = fma(x, x, y * y);
    // The bound keeps the underflow of the lesser square harmless.
    if is_ordinary(square * Float::EPSILON) {
        sqrt(square)
    } else {
        high::hypot(x, y)
    }
}

pub fn rsqrt(x: Float) -> Float {
    1.0 / sqrt(x)
}

pub fn erf(x: Float) -> Float {
    if !has_fma() {
        return high::erf(x);
    }
    let a = at_most(x.abs(), limits::ERF);
    let small = fma(a, fitted::fast_erf(a * a), a);
    let large = 1.0 - exp_normal(fma(-a, fitted::fast_erf_tail(a - 1.0), -a));
    if a > 1.0 { large } else { small }.copysign(x)
}

pub fn erfc(x: Float) -> Float {
    // Keeps the Gaussian normal, so that only the last division underflows.
    const LIFT: Float = power_of_two(2 * PRECISION);
    if !has_fma() {
        return high::erfc(x);
    }
    let a = at_most(x.abs(), limits::ERFC);
    let square = Pair::product(a, -a);
    let (r, k) = reduce_exp(square.hi);
    let r = r + square.lo;
    let gaussian = k.scale_normal(fma(fma(r * r, fitted::exp(r), r), LIFT, LIFT));
    let v = a / (a + 2.0);
    let erfc = fma(gaussian * v, fitted::fast_erfc(v - 0.5), gaussian) / fma(a, 2.0 * LIFT, LIFT);
    if x < 0.0 { 2.0 - erfc } else { erfc }
}
