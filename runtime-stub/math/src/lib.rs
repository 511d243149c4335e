//! The math functions of aptus at each accuracy level, and exact routines for the operations that
//! some targets lack.
//!
//! The device pass compiles this crate to bitcode, and the device compiler binds `x.sin()` to the
//! symbol `aptus.math.sin.f32.<level>`. The same code runs on the host:
//!
//! ```
//! assert_eq!(aptus_math::single::high::exp10(3.0), 1000.0);
//! assert!((aptus_math::double::low::sin(1.0) - 1f64.sin()).abs() < 1e-8);
//! ```
//!
//! The code is shaped for vectorising across work-items: polynomials and selects, a branch only
//! around rare work, no table on a common path and no way to panic.

#![no_std]

#[macro_use]
mod macros;

pub mod double;
mod float_ext;
pub mod single;
pub mod soft;
mod target;

pub use float_ext::FloatExt;
