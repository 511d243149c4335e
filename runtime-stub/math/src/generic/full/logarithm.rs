//! Logarithms and inverse hyperbolic functions, from x = (1 + f) 2^e with 1 + f in [√½, √2).

use super::*;

/// From here up, x² ± 1 rounds to x² with bits to spare.
const HUGE: Float = power_of_two(PRECISION / 2 + 2);

/// Returns (f, e) for any positive `x`.
pub(super) fn split(x: Float) -> (Float, Float) {
    let (normal, shift) = normalise(x);
    let (f, e) = split_near_one(normal);
    (f, e.wrapping_add(shift) as Float)
}

/// ln(1 + f), not tidy.
fn log1p_reduced(f: Float) -> Pair {
    let square = Pair::product(f, f);
    let head = Pair::ordered_sum(f, -0.5 * square.hi);
    let small = mla(-0.5, square.lo, head.lo);
    Pair::new(head.hi, mla(square.hi * f, fitted::log(f), small))
}

/// `e * step + rest`, where `step` has a short leading part.
pub(super) fn add_octaves(e: Float, step: [Float; 2], rest: Pair) -> Pair {
    let step = Pair::constant(step);
    let sum = Pair::ordered_sum(e * step.hi, rest.hi);
    Pair::new(sum.hi, mla(e, step.lo, sum.lo) + rest.lo)
}

/// `logarithm` if `x` is positive and finite, and otherwise what any logarithm of `x` is.
pub(super) fn with_special_cases(x: Float, logarithm: Float) -> Float {
    let not_positive = if x == 0.0 {
        Float::NEG_INFINITY
    } else {
        Float::NAN
    };
    let positive = if x == Float::INFINITY { x } else { logarithm };
    if x > 0.0 { positive } else { not_positive }
}

/// ln(x × 2^`octaves`), for a tidy, normal `x`.
fn log_pair(x: Pair, octaves: Float) -> Float {
    let (f, e) = split_near_one(x.hi);
    let f = Pair::ordered_sum(f, x.lo * inverse_scale(e));
    let log = log1p_reduced(f.hi);
    let slope = mla(f.hi, f.hi, 1.0 - f.hi);
    let log = Pair::new(log.hi, mla(f.lo, slope, log.lo));
    add_octaves(e as Float + octaves, fitted::SHORT_LN_2, log).value()
}

pub fn log(x: Float) -> Float {
    let (f, e) = split(x);
    with_special_cases(
        x,
        add_octaves(e, fitted::SHORT_LN_2, log1p_reduced(f)).value(),
    )
}

pub fn log2(x: Float) -> Float {
    let (f, e) = split(x);
    let rest = log1p_reduced(f)
        .tidy()
        .times(Pair::constant(fitted::LOG2_E));
    with_special_cases(x, Pair::exact(e).plus_smaller(rest).value())
}

pub fn log10(x: Float) -> Float {
    let (f, e) = split(x);
    let rest = log1p_reduced(f)
        .tidy()
        .times(Pair::constant(fitted::LOG10_E));
    with_special_cases(x, add_octaves(e, fitted::SHORT_LOG10_2, rest).value())
}

pub fn log1p(x: Float) -> Float {
    let sum = Pair::ordered_sum(at_least(x, 1.0), at_most(x, 1.0));
    if x == 0.0 {
        x
    } else {
        with_special_cases(sum.hi, log_pair(sum, 0.0))
    }
}

/// ln(a + √(a² + `unit`)) for a non-negative `a`.
fn log_of_root_sum(a: Float, unit: Float) -> Float {
    let root = Pair::product(a, a).plus(Pair::exact(unit)).tidy().sqrt();
    let sum = root.plus(Pair::exact(a)).tidy();
    let (sum, octaves) = if a < HUGE {
        (sum, 0.0)
    } else {
        (Pair::exact(a), 1.0)
    };
    with_special_cases(a, log_pair(sum, octaves))
}

pub fn asinh(x: Float) -> Float {
    if x.abs() < TINY {
        x
    } else {
        log_of_root_sum(x.abs(), 1.0).copysign(x)
    }
}

pub fn acosh(x: Float) -> Float {
    if x < 1.0 {
        Float::NAN
    } else {
        log_of_root_sum(x, -1.0)
    }
}

pub fn atanh(x: Float) -> Float {
    // The limit keeps the divisor within the reach of `estimate`.
    let a = at_most(x.abs(), 2.0);
    let ratio = Pair::ordered_sum(1.0, a).over(Pair::ordered_sum(1.0, -a));
    let area = with_special_cases(ratio.hi, 0.5 * log_pair(ratio.tidy(), 0.0));
    if a < TINY { x } else { area.copysign(x) }
}
