//! The format of `Float`, and the small steps that every algorithm takes.

use super::{Bits, Float, Signed, fma};
use crate::target::has_fma;

pub const PRECISION: i32 = Float::MANTISSA_DIGITS as i32;
pub const FRACTION_BITS: u32 = Float::MANTISSA_DIGITS - 1;
pub const FRACTION_MASK: Bits = (1 << FRACTION_BITS) - 1;
pub const SIGN_MASK: Bits = 1 << (Bits::BITS - 1);
pub const BIAS: i32 = Float::MAX_EXP - 1;

/// From here up, every `Float` is an integer.
pub const INTEGERS: Float = power_of_two(PRECISION - 1);

/// Adding this rounds a small number to an integer, which lands in the low bits of the sum.
const ROUNDER: Float = 1.5 * INTEGERS;

/// `a * b + c`, fused where that is an instruction.
pub fn mla(a: Float, b: Float, c: Float) -> Float {
    if has_fma() { fma(a, b, c) } else { a * b + c }
}

/// 2^`exponent`, which must be normal.
pub const fn power_of_two(exponent: i32) -> Float {
    Float::from_bits((exponent.wrapping_add(BIAS) as Bits) << FRACTION_BITS)
}

/// `x` × 2^`exponent`, for up to twice the normal range of exponents.
pub fn scale(x: Float, exponent: i32) -> Float {
    let half = exponent >> 1;
    x * power_of_two(half) * power_of_two(exponent.wrapping_sub(half))
}

/// The lesser of the two; a NaN `x` stays.
pub fn at_most(x: Float, limit: Float) -> Float {
    if x > limit { limit } else { x }
}

/// The greater of the two; a NaN `x` stays.
pub fn at_least(x: Float, limit: Float) -> Float {
    if x < limit { limit } else { x }
}

/// `x`, negated if the top bit of `sign` is set.
pub fn flip_sign(x: Float, sign: Bits) -> Float {
    Float::from_bits(x.to_bits() ^ (sign & SIGN_MASK))
}

/// Whether `x` is positive, finite and not subnormal.
pub fn is_positive_normal(x: Float) -> bool {
    const LEAST: Bits = Float::MIN_POSITIVE.to_bits();
    x.to_bits().wrapping_sub(LEAST) < const { Float::INFINITY.to_bits() - LEAST }
}

/// A small integer, as a float and in the low bits of a word. Unlike `as`, getting one takes no
/// range check.
#[derive(Clone, Copy)]
pub struct Integer {
    pub value: Float,
    pub low_bits: Bits,
}

impl Integer {
    /// The integer nearest to `a * b`.
    pub fn nearest(a: Float, b: Float) -> Self {
        let sum = mla(a, b, ROUNDER);
        Self {
            value: sum - ROUNDER,
            low_bits: sum.to_bits(),
        }
    }

    pub fn to_i32(self) -> i32 {
        self.low_bits.wrapping_sub(const { ROUNDER.to_bits() }) as i32
    }

    /// `x`, negated if the integer is odd. Unlike `^`, the sum and the shift are one instruction on a GPU.
    pub fn alternate(self, x: Float) -> Float {
        Float::from_bits(x.to_bits().wrapping_add(self.parity()))
    }

    /// A word whose top bit is set if the integer is odd.
    pub fn parity(self) -> Bits {
        self.low_bits << const { Bits::BITS - 1 }
    }

    /// `x` × 2^`self`, where both `x` and the result are normal.
    pub fn scale_normal(self, x: Float) -> Float {
        Float::from_bits(x.to_bits().wrapping_add(self.low_bits << FRACTION_BITS))
    }
}

/// Writes a positive normal `x` as (1 + f) × 2^e with 1 + f in [√½, √2), and returns (f, e).
pub fn split_near_one(x: Float) -> (Float, i32) {
    const LEAST: Bits = super::consts::FRAC_1_SQRT_2.to_bits();
    let offset = x.to_bits().wrapping_sub(LEAST);
    let significand = Float::from_bits((offset & FRACTION_MASK).wrapping_add(LEAST));
    (
        significand - 1.0,
        (offset as Signed >> FRACTION_BITS) as i32,
    )
}

/// Writes a non-negative `x` as n × 2^e with n not subnormal, and returns (n, e).
pub fn normalise(x: Float) -> (Float, i32) {
    if x < Float::MIN_POSITIVE {
        (x * const { power_of_two(PRECISION) }, const { -PRECISION })
    } else {
        (x, 0)
    }
}

/// `x` held within two constants, each in one instruction. A NaN does not stay.
pub fn confine(x: Float, least: Float, most: Float) -> Float {
    x.min(most).max(least)
}
