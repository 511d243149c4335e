//! The `f64` functions.

mod fitted;
#[expect(
    clippy::duplicate_mod,
    reason = "the same algorithms serve both widths"
)]
#[path = "../generic/mod.rs"]
mod generic;

use core::f64::consts;

use crate::target::{fma, sqrt};
pub(crate) use generic::exact;
use generic::{fast, high as full, low as rough};

type Float = f64;
type Bits = u64;
type Signed = i64;
type Wide = u128;

mod limits {
    /// Up to here, three parts of π/2 reduce an angle accurately.
    pub const TRIGONOMETRIC: f64 = 67_108_864.0;
    /// Up to here, two parts get half the bits right.
    pub const COARSE_TRIGONOMETRIC: f64 = 1_048_576.0;
    /// From here, erf rounds to 1.
    pub const ERF: f64 = 6.0;
    /// From here, erfc rounds to 0.
    pub const ERFC: f64 = 27.3;
}

levels! { f64:
    // function  high         medium       low           sycl         cuda
    sin(x):      full::sin,   fast::sin,   rough::sin,   fast::sin,   fast::tight_sin;
    cos(x):      full::cos,   fast::cos,   rough::cos,   fast::cos,   fast::tight_cos;
    tan(x):      full::tan,   fast::tan,   rough::tan,   fast::tan,   full::tan;
    asin(x):     full::asin,  fast::asin,  fast::asin,   fast::asin,  full::asin;
    acos(x):     full::acos,  fast::acos,  fast::acos,   fast::acos,  fast::acos;
    atan(x):     full::atan,  fast::atan,  fast::atan,   fast::atan,  full::atan;
    atan2(y, x): full::atan2, fast::atan2, fast::atan2,  fast::atan2, full::atan2;
    sinh(x):     full::sinh,  fast::sinh,  fast::sinh,   fast::sinh,  full::sinh;
    cosh(x):     full::cosh,  fast::cosh,  fast::cosh,   fast::cosh,  full::cosh;
    tanh(x):     full::tanh,  fast::tanh,  fast::tanh,   fast::tanh,  full::tanh;
    asinh(x):    full::asinh, fast::asinh, fast::asinh,  fast::asinh, full::asinh;
    acosh(x):    full::acosh, fast::acosh, fast::acosh,  fast::acosh, full::acosh;
    atanh(x):    full::atanh, fast::atanh, fast::atanh,  fast::atanh, full::atanh;
    exp(x):      full::exp,   fast::exp,   rough::exp,   fast::exp,   full::exp;
    exp2(x):     full::exp2,  fast::exp2,  rough::exp2,  fast::exp2,  full::exp2;
    exp10(x):    full::exp10, fast::exp10, rough::exp10, fast::exp10, full::exp10;
    expm1(x):    full::expm1, fast::expm1, fast::expm1,  fast::expm1, full::expm1;
    log(x):      full::log,   fast::log,   rough::log,   fast::log,   full::log;
    log2(x):     full::log2,  fast::log2,  rough::log2,  fast::log2,  full::log2;
    log10(x):    full::log10, fast::log10, rough::log10, fast::log10, full::log10;
    log1p(x):    full::log1p, fast::log1p, fast::log1p,  fast::log1p, full::log1p;
    pow(x, y):   full::pow,   full::pow,   rough::pow,   full::pow,   full::pow;
    hypot(x, y): full::hypot, fast::hypot, fast::hypot,  fast::hypot, fast::hypot;
    cbrt(x):     full::cbrt,  full::cbrt,  full::cbrt,   full::cbrt,  full::cbrt;
    erf(x):      full::erf,   fast::erf,   fast::erf,    fast::erf,   fast::erf;
    erfc(x):     full::erfc,  fast::erfc,  fast::erfc,   fast::erfc,  fast::erfc;
    rsqrt(x):    full::rsqrt, fast::rsqrt, fast::rsqrt,  fast::rsqrt, full::rsqrt;
    fdiv(x, y):  full::fdiv,  full::fdiv,  full::fdiv,   full::fdiv,  full::fdiv;
    sqrt(x):     full::sqrt,  full::sqrt,  full::sqrt,   full::sqrt,  full::sqrt;
}
