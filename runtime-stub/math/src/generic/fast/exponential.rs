//! Exponentials, and the hyperbolic and error functions that come from them.

use super::*;

/// Within ±this, 2^x is normal.
pub const EXP2_RANGE: Float = (BIAS - 2) as Float;
const EXP_RANGE: Float = EXP2_RANGE * consts::LN_2;

/// Returns r and k such that x = r + k ln 2.
pub fn reduce(x: Float) -> (Float, Integer) {
    let [hi, lo] = fitted::LN_2;
    let k = Integer::nearest(x, consts::LOG2_E);
    (fma(k.value, -lo, fma(k.value, -hi, x)), k)
}

/// e^x for |x| < `EXP_RANGE`.
fn exp_normal(x: Float) -> Float {
    let (r, k) = reduce(x);
    k.scale_normal(fma(r, fitted::fast_exp(r), 1.0))
}

/// e^x - 1 for |x| < `EXP_RANGE`.
fn expm1_normal(x: Float) -> Float {
    let (r, k) = reduce(x);
    let power = k.scale_normal(1.0);
    fma(fma(r * r, fitted::fast_expm1(r), r), power, power - 1.0)
}

pub fn exp(x: Float) -> Attempt {
    Attempt::when(x.abs() < EXP_RANGE, exp_normal(x))
}

/// 2^(x × `log2_base`), given P in 2^f = 1 + f P(f).
pub fn exp2_of_product(x: Float, log2_base: Float, series: impl Fn(Float) -> Float) -> Attempt {
    let k = Integer::nearest(x, log2_base);
    let f = fma(x, log2_base, -k.value);
    Attempt::when(
        x.abs() < EXP2_RANGE / log2_base,
        k.scale_normal(fma(f, series(f), 1.0)),
    )
}

pub fn exp2(x: Float) -> Attempt {
    exp2_of_product(x, 1.0, fitted::fast_exp2)
}

/// 2^f for |f| ≤ ½.
pub fn exp2_reduced(f: Float) -> Float {
    fma(f, fitted::tight_exp2(f), 1.0)
}

/// 2^(x × (`hi` + `lo`)), given 2^f for |f| ≤ ½.
pub fn exp2_of_wide_product(
    x: Float,
    [hi, lo]: [Float; 2],
    reduced: impl Fn(Float) -> Float,
) -> Attempt {
    let k = Integer::nearest(x, hi);
    let f = fma(x, lo, fma(x, hi, -k.value));
    Attempt::when(k.value.abs() < EXP2_RANGE, k.scale_normal(reduced(f)))
}

pub fn exp10(x: Float) -> Attempt {
    exp2_of_wide_product(x, fitted::LOG2_10, exp2_reduced)
}

pub fn expm1(x: Float) -> Attempt {
    Attempt::when(x.abs() < EXP_RANGE, expm1_normal(x).copysign(x))
}

pub fn sinh(x: Float) -> Attempt {
    let m = expm1_normal(x.abs());
    Attempt::when(x.abs() < EXP_RANGE, (0.5 * (m + m / (m + 1.0))).copysign(x))
}

pub fn cosh(x: Float) -> Attempt {
    let exp = exp_normal(x.abs());
    Attempt::when(
        x.abs() < EXP_RANGE,
        fma(0.5, exp, estimate::quotient(0.5, exp)),
    )
}

pub fn tanh(x: Float) -> Attempt {
    let m = expm1_normal(at_most(2.0 * x.abs(), PRECISION as Float));
    Attempt::sure((m / (m + 2.0)).copysign(x))
}

pub fn erf(x: Float) -> Attempt {
    let a = at_most(x.abs(), limits::ERF);
    let small = fma(a, fitted::fast_erf(a * a), a);
    let slope = fitted::fast_erf_tail(a);
    let k = Integer::nearest(a, slope);
    let f = fma(a, slope, -k.value);
    let large = 1.0 - k.scale_normal(fma(f, fitted::fast_exp2(f), 1.0));
    Attempt::sure(Float::copysign(if a > 1.0 { large } else { small }, x))
}

pub fn erfc(x: Float) -> Attempt {
    // Keeps the Gaussian normal, so that only the last division underflows.
    const LIFT: Float = power_of_two(2 * PRECISION);
    let a = at_most(x.abs(), limits::ERFC);
    let square = Pair::product(a, -a);
    let (r, k) = reduce(square.hi);
    let r = r + square.lo;
    let gaussian = k.scale_normal(fma(fma(r * r, fitted::exp(r), r), LIFT, LIFT));
    let v = a / (a + 2.0);
    let erfc = fma(gaussian * v, fitted::fast_erfc(v - 0.5), gaussian) / fma(a, 2.0 * LIFT, LIFT);
    Attempt::sure(if x < 0.0 { 2.0 - erfc } else { erfc })
}
