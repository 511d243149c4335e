//! Operations with one right answer, for targets that have no instruction for them.

use super::float::{FRACTION_BITS, FRACTION_MASK, INTEGERS};
use super::{Bits, Float};

pub fn roundeven(x: Float) -> Float {
    if x.abs() < INTEGERS {
        ((x.abs() + INTEGERS) - INTEGERS).copysign(x)
    } else {
        x
    }
}

pub fn floor(x: Float) -> Float {
    let nearest = roundeven(x);
    if nearest > x { nearest - 1.0 } else { nearest }
}

pub fn ceil(x: Float) -> Float {
    -floor(-x)
}

pub fn trunc(x: Float) -> Float {
    floor(x.abs()).copysign(x)
}

pub fn round(x: Float) -> Float {
    let below = floor(x.abs());
    if x.abs() - below >= 0.5 {
        below + 1.0
    } else {
        below
    }
    .copysign(x)
}

/// The significand of a finite `x`, and the biased exponent that goes with it.
fn unpack(x: Float) -> (Bits, u32) {
    let bits = x.abs().to_bits();
    match (bits >> FRACTION_BITS) as u32 {
        0 => (bits, 1),
        exponent => (
            bits & FRACTION_MASK | const { 1 << FRACTION_BITS },
            exponent,
        ),
    }
}

/// Long division of the significands, by as many bits at a time as a word has to spare.
pub fn frem(x: Float, y: Float) -> Float {
    const SPARE: u32 = Bits::BITS - Float::MANTISSA_DIGITS;
    if !x.is_finite() || y.is_nan() || y == 0.0 {
        return Float::NAN;
    }
    if x.abs() < y.abs() {
        return x;
    }
    let ((mut rest, x_exponent), (divisor, y_exponent)) = (unpack(x), unpack(y));
    let mut gap = x_exponent.wrapping_sub(y_exponent);
    loop {
        let step = if gap < SPARE { gap } else { SPARE };
        rest = rest.wrapping_shl(step).checked_rem(divisor).unwrap_or(0);
        gap = gap.wrapping_sub(step);
        if gap == 0 {
            break;
        }
    }
    let binade = Float::from_bits((y_exponent as Bits) << FRACTION_BITS);
    (rest as Float * Float::EPSILON * binade).copysign(x)
}

/// Multiplies in the order of `compiler_builtins`, so that the host rounds the same way.
pub fn powi(mut base: Float, exponent: i32) -> Float {
    let mut rest = exponent.unsigned_abs();
    let mut power = 1.0;
    loop {
        if rest & 1 != 0 {
            power *= base;
        }
        rest >>= 1;
        if rest == 0 {
            break;
        }
        base *= base;
    }
    if exponent < 0 { 1.0 / power } else { power }
}

/// The positive difference, which is NaN if either argument is.
pub fn fdim(x: Float, y: Float) -> Float {
    if x <= y { 0.0 } else { x - y }
}
