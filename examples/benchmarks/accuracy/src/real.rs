//! The two float formats, and the distance between a result and the truth.

use aptus::{FloatExt, MathFunction, Pod};

/// `f32` or `f64`.
pub trait Real: Pod + Send + Sync {
    const BITS: u32;
    const MAX: f64;
    const MIN_POSITIVE: f64;
    const EPSILON: f64;

    /// The nearest value.
    fn nearest(value: f64) -> Self;
    /// The value whose bits are the low ones of `bits`.
    fn with_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn widen(self) -> f64;
    /// `function`, as a program spells it. A function of one argument ignores `y`.
    fn apply(function: MathFunction, x: Self, y: Self) -> Self;
}

macro_rules! implement {
    ($float:ident, $bits:ident) => {
        impl Real for $float {
            const BITS: u32 = $bits::BITS;
            const MAX: f64 = $float::MAX as f64;
            const MIN_POSITIVE: f64 = $float::MIN_POSITIVE as f64;
            const EPSILON: f64 = $float::EPSILON as f64;

            fn nearest(value: f64) -> Self {
                value as Self
            }

            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn apply(function: MathFunction, x: Self, y: Self) -> Self {
                use MathFunction::*;
                match function {
                    Sin => x.sin(),
                    Cos => x.cos(),
                    Tan => x.tan(),
                    Asin => x.asin(),
                    Acos => x.acos(),
                    Atan => x.atan(),
                    Atan2 => x.atan2(y),
                    Sinh => x.sinh(),
                    Cosh => x.cosh(),
                    Tanh => x.tanh(),
                    Asinh => x.asinh(),
                    Acosh => x.acosh(),
                    Atanh => x.atanh(),
                    Exp => x.exp(),
                    Exp2 => x.exp2(),
                    Exp10 => x.exp10(),
                    Expm1 => x.exp_m1(),
                    Log => x.ln(),
                    Log2 => x.log2(),
                    Log10 => x.log10(),
                    Log1p => x.ln_1p(),
                    Pow => x.powf(y),
                    Hypot => x.hypot(y),
                    Cbrt => x.cbrt(),
                    Erf => FloatExt::erf(x),
                    Erfc => FloatExt::erfc(x),
                    Rsqrt => x.rsqrt(),
                    Fdiv => x / y,
                    Sqrt => x.sqrt(),
                }
            }
        }
    };
}

implement!(f32, u32);
implement!(f64, u64);

/// A true result: `leading`, and a further `rest` of its ULP away from zero.
#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub leading: f64,
    pub rest: f64,
}

/// The ULP of `T` in the binade of `value`.
pub fn unit<T: Real>(value: f64) -> f64 {
    let magnitude = value.abs().clamp(T::MIN_POSITIVE, T::MAX);
    f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits()) * T::EPSILON
}

impl Exact {
    /// How many ULP `result` is off. Infinity counts as the step after the greatest finite value.
    /// A wrong sign, or a miss of an exact NaN, zero or infinity, is infinitely wrong.
    pub fn error<T: Real>(self, result: T) -> f64 {
        let (result, truth) = (result.widen(), self.leading);
        let (unit, rest) = (unit::<T>(truth), self.rest * (f64::EPSILON / T::EPSILON));
        let steps = |value: f64| (value.abs() / unit).min(T::MAX / unit + 1.0);
        if result.to_bits() == truth.to_bits() && rest == 0.0 || result.is_nan() && truth.is_nan() {
            0.0
        } else if result.is_nan()
            || result.is_sign_negative() != truth.is_sign_negative()
            || !truth.is_finite()
            || truth == 0.0 && rest == 0.0
        {
            f64::INFINITY
        } else {
            (steps(result) - steps(truth) - rest).abs()
        }
    }

    /// As `error`, and a result whose magnitude passes `ceiling` is infinitely wrong too.
    pub fn error_under<T: Real>(self, ceiling: f64, result: T) -> f64 {
        if result.widen().abs() > ceiling {
            f64::INFINITY
        } else {
            self.error(result)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error<T: Real>(leading: f64, rest: f64, result: T) -> f64 {
        Exact { leading, rest }.error(result)
    }

    #[test]
    fn errors_count_in_the_binade_of_the_truth() {
        assert_eq!(error(1.0, 0.0, 1f32.next_up()), 1.0);
        assert_eq!(error(1.0, 0.0, 1f32.next_down()), 0.5);
        assert_eq!(error(-1.0, 0.25, (-1f64).next_down()), 0.75);
        assert_eq!(error(0.0, 0.25, f64::from_bits(3)), 2.75);
        assert_eq!(error(1e39, 0.0, f32::INFINITY), 0.0);
        assert_eq!(error(1e39, 0.0, f32::MAX), 1.0);
        assert_eq!(error(f64::MAX, 1.0, f64::INFINITY), 0.0);
    }

    #[test]
    fn special_values_must_match() {
        assert_eq!(error(f64::NAN, 0.0, -f32::NAN), 0.0);
        for (truth, result) in [
            (0.0, -0.0),
            (0.0, 1e-45),
            (1.0, f32::NAN),
            (f64::NAN, 1.0),
            (f64::INFINITY, f32::MAX),
        ] {
            assert_eq!(error(truth, 0.0, result), f64::INFINITY);
        }
    }
}
