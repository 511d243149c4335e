//! Measures the math functions on a device, through ordinary kernels. See `docs/accuracy.md`.

pub mod arguments;
pub mod bounds;
pub mod kernels;
pub mod mpfr;
pub mod real;
pub mod report;
pub mod sample;
pub mod sweep;

use aptus::MathFunction;

/// Whether `function` takes two arguments.
pub fn is_binary(function: MathFunction) -> bool {
    use MathFunction::*;
    matches!(function, Atan2 | Pow | Hypot | Fdiv)
}
