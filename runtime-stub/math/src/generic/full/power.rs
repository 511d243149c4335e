//! x^y = e^(y ln x). The product magnifies the logarithm's error by as much as the exponent
//! range, so the logarithm carries that many more bits.

use super::*;

/// ln x for a positive finite `x`, from ln(1 + f) = 2 atanh s with s = f / (2 + f).
fn precise_log(x: Float) -> Pair {
    let (f, e) = split(x);
    let s = Pair::exact(f).over(Pair::ordered_sum(2.0, f));
    let square = Pair::product(s.hi, s.hi);
    let square = Pair::new(square.hi, mla(s.hi + s.hi, s.lo, square.lo));
    let series = square.times_float(fitted::atanh(square.value()));
    let series = Pair::constant(fitted::TWO_THIRDS).plus_smaller(series);
    let log = s.scaled(2.0).plus_smaller(square.times(s).times(series));
    add_octaves(e, fitted::SHORT_LN_2, log).tidy()
}

/// `x`^`y` for a non-negative `x`, but for a zero `y` or an `x` of one.
fn magnitude(x: Float, y: Float) -> Float {
    let log = precise_log(x);
    let exponent = Pair::new(with_special_cases(x, log.hi), log.lo).times_float(y);
    let lo = if exponent.hi.abs() < EXP_RANGE {
        exponent.lo
    } else {
        0.0
    };
    let (power, k) = scaled_exp(Pair::new(clamp(exponent.hi, EXP_RANGE), lo));
    scale(power.value(), k)
}

fn is_integer(a: Float) -> bool {
    (a >= INTEGERS) | ((a + INTEGERS) - INTEGERS == a)
}

pub fn pow(x: Float, y: Float) -> Float {
    let (base, exponent) = (x.abs(), y.abs());
    let power = if (base == 1.0) & (exponent == Float::INFINITY) {
        1.0
    } else {
        magnitude(base, y)
    };
    let signed = if is_integer(exponent) {
        if is_integer(0.5 * exponent) {
            power
        } else {
            power.copysign(x)
        }
    } else if (x < 0.0) & (x > Float::NEG_INFINITY) {
        Float::NAN
    } else {
        power
    };
    if (x == 1.0) | (y == 0.0) { 1.0 } else { signed }
}
