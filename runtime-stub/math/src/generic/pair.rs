//! Arithmetic at about twice the precision of `Float`, on unevaluated sums.

use super::float::mla;
use super::{Bits, Float, estimate, fma};
use crate::target::has_fma;

/// The number `hi + lo`. Products and quotients expect `lo` within a few ULP of `hi`.
#[derive(Clone, Copy)]
pub struct Pair {
    pub hi: Float,
    pub lo: Float,
}

impl Pair {
    pub const fn new(hi: Float, lo: Float) -> Self {
        Self { hi, lo }
    }

    /// `x` alone. Adding -0.0 changes nothing, so the optimiser drops such sums.
    pub const fn exact(x: Float) -> Self {
        Self::new(x, -0.0)
    }

    pub const fn constant([hi, lo]: [Float; 2]) -> Self {
        Self { hi, lo }
    }

    /// `a + b` exactly (Knuth).
    pub fn sum(a: Float, b: Float) -> Self {
        let hi = a + b;
        let part_of_b = hi - a;
        Self::new(hi, (a - (hi - part_of_b)) + (b - part_of_b))
    }

    /// `large + small` exactly, if `large` is zero or has no lesser exponent (Dekker).
    pub fn ordered_sum(large: Float, small: Float) -> Self {
        let hi = large + small;
        Self::new(hi, (large - hi) + small)
    }

    /// `a * b`, exact to about twice the precision.
    pub fn product(a: Float, b: Float) -> Self {
        let hi = a * b;
        if has_fma() {
            return Self::new(hi, fma(a, b, -hi));
        }
        let (a, b) = (Self::halves(a), Self::halves(b));
        Self::new(
            hi,
            (a.hi * b.hi - hi) + a.hi * b.lo + a.lo * b.hi + a.lo * b.lo,
        )
    }

    /// Cuts by masking, which unlike Veltkamp's method cannot overflow.
    fn halves(x: Float) -> Self {
        const MASK: Bits = Bits::MAX << Float::MANTISSA_DIGITS.div_ceil(2);
        let hi = Float::from_bits(x.to_bits() & MASK);
        Self::new(hi, x - hi)
    }

    pub fn value(self) -> Float {
        self.hi + self.lo
    }

    /// The same number, with `lo` at most half an ULP of `hi`.
    pub fn tidy(self) -> Self {
        Self::ordered_sum(self.hi, self.lo)
    }

    /// Multiplies by a power of two of either sign, which is exact.
    pub fn scaled(self, factor: Float) -> Self {
        Self::new(self.hi * factor, self.lo * factor)
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = Self::sum(self.hi, other.hi);
        Self::new(sum.hi, sum.lo + (self.lo + other.lo))
    }

    /// As `plus`, under the condition of `ordered_sum`.
    pub fn plus_smaller(self, other: Self) -> Self {
        let sum = Self::ordered_sum(self.hi, other.hi);
        Self::new(sum.hi, sum.lo + (self.lo + other.lo))
    }

    pub fn times(self, other: Self) -> Self {
        let product = self.times_float(other.hi);
        Self::new(product.hi, mla(self.hi, other.lo, product.lo))
    }

    pub fn times_float(self, factor: Float) -> Self {
        let product = Self::product(self.hi, factor);
        Self::new(product.hi, mla(self.lo, factor, product.lo))
    }

    pub fn over(self, divisor: Self) -> Self {
        let inverse = estimate::quotient(1.0, divisor.hi);
        let hi = self.hi * inverse;
        let rest = mla(-hi, divisor.lo, residual(self.hi, hi, divisor.hi) + self.lo);
        Self::new(hi, rest * inverse)
    }

    pub fn sqrt(self) -> Self {
        let hi = estimate::sqrt(self.hi);
        let lo = estimate::quotient(residual(self.hi, hi, hi) + self.lo, hi + hi);
        Self::new(hi, if hi == 0.0 { 0.0 } else { lo })
    }
}

/// `x - a * b` without rounding the product, which must be close to `x`.
pub fn residual(x: Float, a: Float, b: Float) -> Float {
    if has_fma() {
        return fma(-a, b, x);
    }
    let product = Pair::product(a, b);
    (x - product.hi) - product.lo
}
