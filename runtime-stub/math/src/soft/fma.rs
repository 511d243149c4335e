//! `a * b + c` with a single rounding.

use super::format::{DOUBLE, shift_sticky};

/// The product is exact in `f64`. Rounding the sum to odd makes the second rounding harmless.
pub fn single(a: f32, b: f32, c: f32) -> f32 {
    let (product, c) = (a as f64 * b as f64, c as f64);
    let sum = product + c;
    let part_of_c = sum - product;
    let error = (product - (sum - part_of_c)) + (c - part_of_c);
    let overshot = (error.to_bits() ^ sum.to_bits()) >> 63;
    let odd = f64::from_bits(sum.to_bits().wrapping_sub(overshot) | 1);
    (if error.abs() > 0.0 { odd } else { sum }) as f32
}

/// A term of the sum, ±`significand` × 2^`exponent`.
#[derive(Clone, Copy)]
struct Term {
    exponent: i32,
    significand: u128,
    negative: bool,
}

impl Term {
    /// Moves the leading bit to the second place, leaving the first for a carry.
    fn new(negative: bool, significand: u128, exponent: i32) -> Self {
        let shift = significand.leading_zeros().wrapping_sub(1);
        Self {
            exponent: exponent.wrapping_sub(shift as i32),
            significand: significand.wrapping_shl(shift),
            negative,
        }
    }

    fn exceeds(self, other: Self) -> bool {
        self.exponent > other.exponent
            || self.exponent == other.exponent && self.significand > other.significand
    }
}

pub fn double(a: f64, b: f64, c: f64) -> f64 {
    if a == 0.0 || b == 0.0 || !a.is_finite() || !b.is_finite() {
        return a * b + c;
    }
    if !c.is_finite() {
        return c;
    }
    if c == 0.0 {
        return a * b;
    }
    let unpack = |x: f64| DOUBLE.unpack(x.to_bits());
    let ((a_digits, a_exponent), (b_digits, b_exponent)) = (unpack(a), unpack(b));
    let (c_digits, c_exponent) = unpack(c);
    let digits = (a_digits as u128).wrapping_mul(b_digits as u128);
    let product = Term::new(
        (a < 0.0) != (b < 0.0),
        digits,
        a_exponent.wrapping_add(b_exponent),
    );
    let addend = Term::new(c < 0.0, c_digits as u128, c_exponent);

    let (large, small) = if product.exceeds(addend) {
        (product, addend)
    } else {
        (addend, product)
    };
    let aligned = shift_sticky(
        small.significand,
        large.exponent.wrapping_sub(small.exponent) as u32,
    );
    let sum = if large.negative == small.negative {
        large.significand.wrapping_add(aligned)
    } else {
        large.significand.wrapping_sub(aligned)
    };
    f64::from_bits(DOUBLE.round_wide(large.negative && sum != 0, sum, large.exponent))
}
