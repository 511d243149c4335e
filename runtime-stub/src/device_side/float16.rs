//! 16-bit floating point.

use super::intrinsics;
use aptus_math::FloatExt;
use bytemuck::{Pod, Zeroable};
use std::{cmp, fmt, iter, ops};

/// An IEEE 754 half-precision float.
///
/// A kernel that computes with it, compares it or converts it needs [`Aspect::Fp16`](crate::Aspect::Fp16). Copying it,
/// and its bits, need nothing. `+ - * /` and `sqrt` are correctly rounded, and the other functions go
/// through `f32`. With the feature `half` it converts to and from `half::f16`.
///
/// ```
/// use aptus::f16;
///
/// const THIRD: f16 = f16::from_f32_const(1.0 / 3.0);
/// assert_eq!((THIRD * f16::from_f32(3.0)).to_f32(), 1.0);
/// ```
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct f16(u16);

// SAFETY: it is a `u16`, of which every value is a float.
unsafe impl Zeroable for f16 {}
// SAFETY: as above.
unsafe impl Pod for f16 {}

const SIGN: u16 = 0x8000;

impl f16 {
    /// 0
    pub const ZERO: Self = Self(0);
    /// 1
    pub const ONE: Self = Self(0x3c00);
    /// The distance from 1 to the next value.
    pub const EPSILON: Self = Self(0x1400);
    /// The least positive normal value.
    pub const MIN_POSITIVE: Self = Self(0x0400);
    /// The greatest finite value, 65504.
    pub const MAX: Self = Self(0x7bff);
    /// The least finite value, -65504.
    pub const MIN: Self = Self(SIGN | Self::MAX.0);
    /// Infinity.
    pub const INFINITY: Self = Self(0x7c00);
    /// Negative infinity.
    pub const NEG_INFINITY: Self = Self(SIGN | Self::INFINITY.0);
    /// Not a number.
    pub const NAN: Self = Self(0x7e00);

    /// The float with these bits.
    #[inline(always)]
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    /// Its bits.
    #[inline(always)]
    pub const fn to_bits(self) -> u16 {
        self.0
    }

    /// The nearest value, with ties to even.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        Self(intrinsics::f32_to_f16(value))
    }

    /// [`from_f32`](Self::from_f32), for constants.
    pub const fn from_f32_const(value: f32) -> Self {
        Self(aptus_math::soft::f32_to_f16(value))
    }

    /// The nearest value, with ties to even.
    #[inline]
    pub fn from_f64(value: f64) -> Self {
        // Rounding to odd on the way keeps the second rounding from meeting a false tie.
        let near = value as f32;
        let toward_zero = near
            .to_bits()
            .wrapping_sub(u32::from(f64::from(near).abs() > value.abs()));
        Self::from_f32(f32::from_bits(
            toward_zero | u32::from(f64::from(near) != value),
        ))
    }

    /// The same value, exactly.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        intrinsics::f16_to_f32(self.0)
    }

    /// The same value, exactly.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }

    /// The value without its sign.
    #[inline(always)]
    pub const fn abs(self) -> Self {
        Self(self.0 & !SIGN)
    }

    /// Whether it is not a number.
    #[inline(always)]
    pub const fn is_nan(self) -> bool {
        self.abs().0 > Self::INFINITY.0
    }

    /// Whether it is neither infinite nor NaN.
    #[inline(always)]
    pub const fn is_finite(self) -> bool {
        self.abs().0 < Self::INFINITY.0
    }
}

macro_rules! through_f32 {
    ($($name:ident($($other:ident)?))*) => {
        impl f16 {$(
            #[doc = concat!("`f32::", stringify!($name), "`, rounded.")]
            #[inline(always)]
            pub fn $name(self $(, $other: Self)?) -> Self {
                Self::from_f32(self.to_f32().$name($($other.to_f32())?))
            }
        )*}
    };
}

through_f32! {
    sqrt() cbrt() recip() floor() ceil() round() trunc() min(other) max(other) hypot(other) powf(power)
    sin() cos() tan() asin() acos() atan() atan2(other) sinh() cosh() tanh() asinh() acosh() atanh()
    exp() exp2() exp_m1() ln() log2() log10() ln_1p()
}

macro_rules! extensions {
    ($($name:ident)*) => {
        impl f16 {$(
            #[doc = concat!("[`FloatExt::", stringify!($name), "`] in `f32`, rounded.")]
            #[inline(always)]
            pub fn $name(self) -> Self {
                Self::from_f32(FloatExt::$name(self.to_f32()))
            }
        )*}
    };
}

extensions!(erf erfc rsqrt exp10);

// `f32` has over twice the digits, so rounding its result again is still correct rounding.
macro_rules! arithmetic {
    ($($operator:tt $trait:ident $method:ident $assign_trait:ident $assign:ident,)*) => {$(
        impl ops::$trait for f16 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_f32(self.to_f32() $operator other.to_f32())
            }
        }

        impl ops::$assign_trait for f16 {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    )*};
}

arithmetic! {
    + Add add AddAssign add_assign,
    - Sub sub SubAssign sub_assign,
    * Mul mul MulAssign mul_assign,
    / Div div DivAssign div_assign,
    % Rem rem RemAssign rem_assign,
}

impl ops::Neg for f16 {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0 ^ SIGN)
    }
}

impl iter::Sum for f16 {
    #[inline]
    fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
        values.fold(-Self::ZERO, ops::Add::add)
    }
}

impl PartialEq for f16 {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.to_f32() == other.to_f32()
    }
}

impl PartialOrd for f16 {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        self.to_f32().partial_cmp(&other.to_f32())
    }
}

impl From<f16> for f32 {
    #[inline(always)]
    fn from(value: f16) -> Self {
        value.to_f32()
    }
}

impl From<f16> for f64 {
    #[inline(always)]
    fn from(value: f16) -> Self {
        value.to_f64()
    }
}

#[cfg(feature = "half")]
impl From<half::f16> for f16 {
    #[inline(always)]
    fn from(value: half::f16) -> Self {
        Self(value.to_bits())
    }
}

#[cfg(feature = "half")]
impl From<f16> for half::f16 {
    #[inline(always)]
    fn from(value: f16) -> Self {
        Self::from_bits(value.0)
    }
}

impl fmt::Debug for f16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_f32(), f)
    }
}

impl fmt::Display for f16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_f32(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::f16;

    #[test]
    fn a_double_just_off_a_tie_rounds_to_its_own_side() {
        let tie = 1.0 + f16::EPSILON.to_f64() / 2.0;
        assert_eq!(f16::from_f64(tie), f16::ONE);
        assert_eq!(f16::from_f64(tie + 1e-12), f16::ONE + f16::EPSILON);
        assert_eq!(
            f16::from_f64(tie + f16::EPSILON.to_f64() - 1e-12),
            f16::ONE + f16::EPSILON
        );
    }

    #[test]
    fn extreme_doubles_keep_their_class() {
        assert_eq!(f16::from_f64(1e300), f16::INFINITY);
        assert_eq!(f16::from_f64(f64::NEG_INFINITY), f16::NEG_INFINITY);
        assert_eq!(f16::from_f64(-1e-300).to_bits(), 0x8000);
        assert!(f16::from_f64(f64::NAN).is_nan());
    }
}
