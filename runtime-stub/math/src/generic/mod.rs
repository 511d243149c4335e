//! The algorithms, compiled once with `Float = f32` and once with `Float = f64`.
//!
//! A trait would do the same at the price of a call for every literal and operator in the
//! unoptimised bitcode that each kernel crate links.
#![allow(clippy::unnecessary_cast, reason = "the other width needs the cast")]

mod attempt;
pub mod exact;
pub mod fast;
pub mod float;
pub mod full;
mod pair;
pub mod rough;
pub mod tight;

pub use attempt::Attempt;

use super::{Bits, Float, Signed, Wide, consts, estimate, fitted, fma, limits, sqrt};
