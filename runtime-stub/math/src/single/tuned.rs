//! The functions that have no `f64` twin.

use super::generic::float::{is_positive_normal, mla, split_near_one};
use super::{Attempt, estimate, fast, fitted, fma};

/// Within 1 ULP, because ln 2 is unusually close to an `f32`.
pub fn log(x: f32) -> Attempt {
    fast::log_with(x, fast::long_series)
}

/// x^y = 2^(y log2 x), given 2^f for |f| ≤ ½. As in `full`, but with one term of the
/// series for atanh in extra precision, not two.
pub fn pow_with(x: f32, y: f32, exp2: impl Fn(f32) -> f32) -> Attempt {
    const SLOPE: f32 = 2.0 * fitted::LOG2_E[0];
    const SLOPE_REST: f32 = 2.0 * fitted::LOG2_E[1];
    let (f, e) = split_near_one(x);
    let (e, inverse) = (e as f32, estimate::quotient(1.0, f + 2.0));
    let s = f * inverse;
    let s_lo = fma(-s, f, fma(-2.0, s, f)) * inverse;
    let z = s * s;
    let (cube, series) = (z * s, fitted::fast_atanh(z));
    let head = fma(s, SLOPE, e);
    let hi = fma(cube, series, head);
    let lo = fma(s, SLOPE, e - head) + fma(cube, series, head - hi);
    let lo = fma(s_lo, fma(z, SLOPE, SLOPE), fma(s, SLOPE_REST, lo));
    fast::exp2_of_wide_product(y, [hi, lo], exp2).only_if(is_positive_normal(x))
}

/// Within 2 ULP.
pub fn pow(x: f32, y: f32) -> Attempt {
    pow_with(x, y, fast::exp2_reduced)
}

/// Right in half the bits: a numerator fitted to a denominator of Lambert's continued fraction.
pub fn tanh(x: f32) -> Attempt {
    let z = x * x;
    let ratio = x * fitted::low_tanh(z) / horner!(z, 1.0, 4.0 / 9.0, 1.0 / 63.0);
    Attempt::sure(if z > 4.2 * 4.2 {
        f32::copysign(1.0, x)
    } else {
        ratio
    })
}
