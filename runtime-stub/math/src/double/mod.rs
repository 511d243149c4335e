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
use generic::{Attempt, fast, full, rough, tight};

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

/// No target has a quicker way than the exact one.
mod estimate {
    pub use super::full::{fdiv as quotient, sqrt};
}

levels! { f64:
    // function  high  medium low    sycl  cuda
    sin(x):      full, fast,  rough, fast, tight;
    cos(x):      full, fast,  rough, fast, tight;
    tan(x):      full, fast,  rough, fast, full;
    asin(x):     full, fast,  fast,  fast, full;
    acos(x):     full, fast,  fast,  fast, fast;
    atan(x):     full, fast,  fast,  fast, full;
    atan2(y, x): full, fast,  fast,  fast, full;
    sinh(x):     full, fast,  fast,  fast, full;
    cosh(x):     full, fast,  fast,  fast, fast;
    tanh(x):     full, fast,  fast,  fast, full;
    asinh(x):    full, fast,  fast,  fast, full;
    acosh(x):    full, fast,  fast,  fast, full;
    atanh(x):    full, fast,  fast,  fast, full;
    exp(x):      full, fast,  rough, fast, full;
    exp2(x):     full, fast,  rough, fast, full;
    exp10(x):    full, fast,  rough, fast, full;
    expm1(x):    full, fast,  fast,  fast, full;
    log(x):      full, fast,  rough, fast, full;
    log2(x):     full, fast,  rough, fast, full;
    log10(x):    full, fast,  rough, fast, full;
    log1p(x):    full, fast,  fast,  fast, full;
    pow(x, y):   full, full,  rough, full, full;
    hypot(x, y): full, fast,  fast,  fast, fast;
    cbrt(x):     full, full,  full,  full, full;
    erf(x):      full, fast,  fast,  fast, tight;
    erfc(x):     full, fast,  fast,  fast, fast;
    rsqrt(x):    full, fast,  fast,  fast, full;
    fdiv(x, y):  full, full,  full,  full, full;
    sqrt(x):     full, full,  full,  full, full;
}
