//! Functions within a few ULP, in working precision.

mod exponential;
mod logarithm;
mod trigonometric;

pub use exponential::*;
pub use logarithm::*;
pub use trigonometric::*;

use super::float::*;
use super::pair::Pair;
use super::{Attempt, Float, consts, estimate, fitted, fma, limits, sqrt};

/// x + x³ P(x²). Adding zero keeps the sign of a zero `x` where P is negative.
pub fn odd(x: Float, polynomial: impl Fn(Float) -> Float) -> Float {
    let z = x * x;
    fma(fma(z, x, 0.0), polynomial(z), x)
}

pub fn hypot(x: Float, y: Float) -> Attempt {
    let square = fma(x, x, y * y);
    // The bound keeps the underflow of the lesser square harmless.
    Attempt::when(
        is_positive_normal(square * Float::EPSILON),
        estimate::sqrt(square),
    )
}

pub fn rsqrt(x: Float) -> Attempt {
    Attempt::sure(1.0 / sqrt(x))
}
