//! Logarithms and inverse hyperbolic functions.

use super::*;

/// Returns ln(1 + f) and e, where a positive normal `x` is (1 + f) 2^e, given P in
/// ln(1 + f) = f + f² P(f).
fn split_log(x: Float, series: impl Fn(Float) -> Float) -> (Float, Float) {
    let (f, e) = split_near_one(x);
    (fma(f * f, series(f), f), e as Float)
}

pub fn long_series(f: Float) -> Float {
    fma(f, fitted::log(f), -0.5)
}

pub fn log_with(x: Float, series: impl Fn(Float) -> Float) -> Attempt {
    let (log, e) = split_log(x, series);
    Attempt::when(is_positive_normal(x), fma(e, consts::LN_2, log))
}

pub fn log(x: Float) -> Attempt {
    log_with(x, fitted::fast_log)
}

pub fn log2(x: Float) -> Attempt {
    let (log, e) = split_log(x, long_series);
    Attempt::when(is_positive_normal(x), fma(log, consts::LOG2_E, e))
}

pub fn log10(x: Float) -> Attempt {
    let (log, e) = split_log(x, long_series);
    Attempt::when(
        is_positive_normal(x),
        fma(log, consts::LOG10_E, e * consts::LOG10_2),
    )
}

/// ln(1 + x), where 1 + x is positive and normal.
fn log1p_normal(x: Float) -> Float {
    let sum = Pair::sum(1.0, x);
    let (log, e) = split_log(sum.hi, long_series);
    fma(e, consts::LN_2, log + estimate::quotient(sum.lo, sum.hi))
}

pub fn log1p(x: Float) -> Attempt {
    Attempt::when(is_positive_normal(1.0 + x), log1p_normal(x).copysign(x))
}

pub fn asinh(x: Float) -> Attempt {
    let (a, square) = (x.abs(), fma(x, x, 1.0));
    let area = log1p_normal(fma(
        a,
        estimate::quotient(a, 1.0 + estimate::sqrt(square)),
        a,
    ));
    Attempt::when(square < Float::INFINITY, area.copysign(x))
}

pub fn acosh(x: Float) -> Attempt {
    let square = fma(x, x, -1.0);
    Attempt::when(
        (x >= 1.0) & (square < Float::INFINITY),
        log1p_normal((x - 1.0) + sqrt(square)),
    )
}

pub fn atanh(x: Float) -> Attempt {
    let a = x.abs();
    Attempt::when(
        a < 1.0,
        (0.5 * log1p_normal((a + a) / (1.0 - a))).copysign(x),
    )
}
