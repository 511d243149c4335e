//! Exponentials and hyperbolic functions, from e^x = 2^k e^r with |r| ≤ ln(2)/2.

use super::*;

/// Beyond ±this, 2^x overflows or rounds to zero.
const EXP2_RANGE: Float = (BIAS + PRECISION + 2) as Float;
pub(super) const EXP_RANGE: Float = EXP2_RANGE * consts::LN_2;

/// Beyond -this, e^x is lost beside 1.
const SATURATION: Float = (PRECISION + 4) as Float * consts::LN_2;

pub(super) fn clamp(x: Float, limit: Float) -> Float {
    at_least(at_most(x, limit), -limit)
}

/// Returns r and k such that x = r + k × `step`. The pair is not tidy.
fn reduce(x: Float, inverse_step: Float, step: [Float; 2]) -> (Pair, i32) {
    let k = Integer::nearest(x, inverse_step);
    let step = Pair::constant(step);
    (
        Pair::new(mla(k.value, -step.hi, x), k.value * -step.lo),
        k.to_i32(),
    )
}

fn exp_reduced(r: Pair) -> Float {
    let rounded = r.value();
    1.0 + (r.hi + mla(rounded * rounded, fitted::exp(rounded), r.lo))
}

/// e^r - 1 with some bits to spare, for a tidy `r`. The result is not tidy.
fn expm1_reduced(r: Pair) -> Pair {
    let square = Pair::product(r.hi, r.hi);
    let head = Pair::ordered_sum(r.hi, 0.5 * square.hi);
    let small = mla(r.lo, head.hi, r.lo) + mla(0.5, square.lo, head.lo);
    Pair::new(head.hi, mla(square.hi * r.hi, fitted::expm1(r.hi), small))
}

/// Returns m and k such that e^x = 2^k (1 + m), for |x| ≤ `EXP_RANGE`.
fn split_exp(x: Pair) -> (Pair, i32) {
    let (r, k) = reduce(x.hi, consts::LOG2_E, fitted::SHORT_LN_2);
    (expm1_reduced(Pair::ordered_sum(r.hi, r.lo + x.lo)), k)
}

/// Returns e^x / 2^k, not tidy, and k, for |x| ≤ `EXP_RANGE`.
pub(super) fn scaled_exp(x: Pair) -> (Pair, i32) {
    let (m, k) = split_exp(x);
    (ONE.plus_smaller(m), k)
}

/// 2^-k, or a number that is as negligible.
pub(super) fn inverse_scale(k: i32) -> Float {
    const NEGLIGIBLE: i32 = 2 * PRECISION;
    power_of_two(if k < NEGLIGIBLE { k } else { NEGLIGIBLE }.wrapping_neg())
}

/// Returns (e^x - 1) / 2^k, tidy, and k.
fn scaled_expm1(x: Float) -> (Pair, i32) {
    let (m, k) = split_exp(Pair::exact(x));
    (Pair::sum(1.0, -inverse_scale(k)).plus_smaller(m).tidy(), k)
}

pub fn exp(x: Float) -> Float {
    let (r, k) = reduce(clamp(x, EXP_RANGE), consts::LOG2_E, fitted::SHORT_LN_2);
    scale(exp_reduced(r), k)
}

pub fn exp2(x: Float) -> Float {
    let x = clamp(x, EXP2_RANGE);
    let k = Integer::nearest(x, 1.0);
    let r = Pair::constant(fitted::LN_2).times_float(x - k.value);
    scale(exp_reduced(r), k.to_i32())
}

/// Takes the more accurate route, so that exact powers of ten come out exactly.
pub fn exp10(x: Float) -> Float {
    let x = clamp(x, EXP2_RANGE * consts::LOG10_2);
    let (r, k) = reduce(x, consts::LOG2_10, fitted::SHORT_LOG10_2);
    let r = r.tidy().times(Pair::constant(fitted::LN_10));
    scale(ONE.plus_smaller(expm1_reduced(r)).value(), k)
}

pub fn expm1(x: Float) -> Float {
    let (m, k) = scaled_expm1(at_least(at_most(x, EXP_RANGE), -SATURATION));
    scale(m.hi, k).copysign(x)
}

/// (m + m / (m + 1)) / 2 with m = e^|x| - 1, in which nothing cancels.
pub fn sinh(x: Float) -> Float {
    let (m, k) = scaled_expm1(at_most(x.abs(), EXP_RANGE));
    let unit = inverse_scale(k);
    let sum = m.plus_smaller(m.over(m.plus(Pair::exact(unit))).scaled(unit));
    if x.abs() < TINY {
        x
    } else {
        scale(sum.value(), k.wrapping_sub(1)).copysign(x)
    }
}

pub fn cosh(x: Float) -> Float {
    let (rising, k) = scaled_exp(Pair::exact(at_most(x.abs(), EXP_RANGE)));
    let falling = ONE
        .over(rising.tidy())
        .scaled(inverse_scale(k.wrapping_add(k)));
    scale(rising.plus_smaller(falling).value(), k.wrapping_sub(1))
}

/// m / (m + 2) with m = e^2|x| - 1.
pub fn tanh(x: Float) -> Float {
    let (m, k) = scaled_expm1(at_most(2.0 * x.abs(), SATURATION));
    let two = Pair::exact(2.0 * inverse_scale(k));
    if x.abs() < TINY {
        x
    } else {
        m.over(m.plus(two)).value().copysign(x)
    }
}
