//! Correctly rounded division and square root of `f32`, from instructions that only come close.
//!
//! OpenCL lets a device's division be off by 2.5 ULP, and its square root by 3. The instruction runs
//! on the significands alone, where nothing can overflow or be subnormal. Its result is lowered
//! until it is surely too small, and then raised bit by bit for as long as the remainder allows.
//! That remainder is small, so 32-bit arithmetic gets it exactly though the products wrap.

use super::format::SINGLE;
use crate::target::sqrtf;

const ONE: u32 = 1f32.to_bits();
const LEADING_BIT: u32 = 1 << 23;

/// An estimate is lowered by this many units of 2^-24, which is more than its error.
const MARGIN: u32 = 16;

pub fn divide(a: f32, b: f32) -> f32 {
    divide_with(a, b, |a, b| a / b)
}

pub fn square_root(x: f32) -> f32 {
    square_root_with(x, |x| sqrtf(x))
}

fn divide_with(a: f32, b: f32, estimate: impl Fn(f32, f32) -> f32) -> f32 {
    if !(is_ordinary(a) & is_ordinary(b)) {
        // Beside a zero, an infinity or a NaN, only the sign of an ordinary value matters.
        let unit = |x: f32| if is_ordinary(x) { 1f32.copysign(x) } else { x };
        return unit(a) / unit(b);
    }
    let ((dividend, a_exponent), (divisor, b_exponent)) = (unpack(a), unpack(b));
    // This puts the quotient between 1 and 2.
    let shift = (dividend < divisor) as u32;
    let start = at_most(estimate(scaled(dividend, shift), scaled(divisor, 0)));
    let rest = (dividend.wrapping_shl(shift) << 24).wrapping_sub(start.wrapping_mul(divisor));
    let digits = raise(start, rest, |_, bit| divisor.wrapping_mul(bit));
    let exponent = a_exponent
        .wrapping_sub(b_exponent)
        .wrapping_sub(shift as i32);
    round(
        a.is_sign_negative() != b.is_sign_negative(),
        digits,
        exponent,
    )
}

fn square_root_with(x: f32, estimate: impl Fn(f32) -> f32) -> f32 {
    if !is_ordinary(x) | x.is_sign_negative() {
        return sqrtf(x);
    }
    let (significand, exponent) = unpack(x);
    // This makes the exponent even, and puts the root between 1 and 2.
    let shift = exponent as u32 & 1;
    let start = at_most(estimate(scaled(significand, shift)));
    let rest = (significand.wrapping_shl(shift) << 25).wrapping_sub(start.wrapping_mul(start));
    let digits = raise(start, rest, |root, bit| {
        (root << 1).wrapping_add(bit).wrapping_mul(bit)
    });
    round(false, digits, exponent >> 1)
}

/// Whether `x` is finite and not zero.
fn is_ordinary(x: f32) -> bool {
    x.abs().to_bits().wrapping_sub(1) < const { f32::MAX.to_bits() }
}

/// Returns n, which has 24 bits, and e, such that an ordinary `x` has the magnitude n × 2^(e - 23).
fn unpack(x: f32) -> (u32, i32) {
    let (significand, exponent) = SINGLE.unpack(x.to_bits().into());
    let shift = (significand as u32).leading_zeros().wrapping_sub(8);
    let exponent = exponent.wrapping_add(23).wrapping_sub(shift as i32);
    ((significand as u32).wrapping_shl(shift), exponent)
}

/// `significand` × 2^(`shift` - 23).
fn scaled(significand: u32, shift: u32) -> f32 {
    f32::from_bits((significand ^ LEADING_BIT | ONE).wrapping_add(shift << 23))
}

/// A lower bound, in units of 2^-24, for the value between 1 and 2 that `estimate` is close to.
fn at_most(estimate: f32) -> u32 {
    (estimate.to_bits().wrapping_sub(const { ONE - LEADING_BIT }) << 1).wrapping_sub(MARGIN)
}

/// Adds to `result` what the margin took too much. `cost` says what adding a bit takes from the
/// remainder `rest`. Returns the result in units of 2^-25, with the last bit set if it is inexact.
fn raise(result: u32, rest: u32, cost: impl Fn(u32, u32) -> u32) -> u32 {
    let step = |(result, rest): (u32, u32), bit: u32| match rest.checked_sub(cost(result, bit)) {
        Some(rest) => (result.wrapping_add(bit), rest),
        None => (result, rest),
    };
    // Routines are not unrolled, and a loop would be slower.
    let coarse = step(step((result, rest), MARGIN), 8);
    let (result, rest) = step(step(step(coarse, 4), 2), 1);
    result << 1 | (rest != 0) as u32
}

/// The float nearest to ±`digits` × 2^(`exponent` - 25).
fn round(negative: bool, digits: u32, exponent: i32) -> f32 {
    f32::from_bits(SINGLE.round(negative, digits.into(), exponent.wrapping_sub(25)) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The floats that are furthest from `exact` within 3 ULP, on either side. Below 1 they lie twice as close.
    fn estimates(exact: f32) -> [f32; 3] {
        [-3.0, 0.0, 3.0].map(|error| exact + error * f32::EPSILON)
    }

    #[test]
    fn any_estimate_that_opencl_allows_gives_the_exact_result() {
        let mut random = fastrand::Rng::with_seed(1);
        // Significands near 1 and 2 give results at the ends of their binade.
        let mut float = || {
            let (bits, ends) = (random.u32(..), 0x7f_fff8);
            f32::from_bits([bits, bits, bits & !ends, bits | ends][random.usize(..4)] & !(1 << 31))
        };
        for _ in 0..100_000 {
            let (a, b) = (float(), float());
            if a.is_nan() || (a / b).is_nan() {
                continue;
            }
            for side in 0..3 {
                assert_eq!(
                    divide_with(a, b, |a, b| estimates(a / b)[side]),
                    a / b,
                    "{a:e} / {b:e}"
                );
                assert_eq!(
                    square_root_with(a, |x| estimates(sqrtf(x))[side]),
                    sqrtf(a),
                    "{a:e}"
                );
            }
        }
    }
}
