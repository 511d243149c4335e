//! Every function within 1 ULP, on every argument, with or without a fused multiply-add.

mod erf;
mod exponential;
mod inverse_trigonometric;
mod logarithm;
mod power;
mod roots;
mod trigonometric;

pub use erf::*;
pub use exponential::*;
pub use inverse_trigonometric::*;
pub use logarithm::*;
pub use power::*;
pub use roots::*;
pub use trigonometric::*;

use super::float::*;
use super::pair::{Pair, residual};
use super::{Bits, Float, Signed, Wide, consts, estimate, fitted, limits};

const ONE: Pair = Pair::exact(1.0);
const HALF_PI: Pair = Pair::constant(fitted::HALF_PI);

/// Below this, x² is lost beside 1, so an odd function with slope 1 rounds to its argument.
const TINY: Float = power_of_two(-(PRECISION + 1) / 2);
