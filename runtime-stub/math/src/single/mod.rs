//! The `f32` functions. None of them touches an `f64`.

mod fitted;
#[path = "../generic/mod.rs"]
mod generic;
mod tuned;

use core::f32::consts;

use crate::target::{fmaf as fma, sqrtf as sqrt};
pub(crate) use generic::exact;
use generic::{fast, high as full, low as rough};

type Float = f32;
type Bits = u32;
type Signed = i32;
type Wide = u64;

mod limits {
    /// Up to here, three parts of π/2 reduce an angle accurately.
    pub const TRIGONOMETRIC: f32 = 32768.0;
    /// Up to here, two parts get half the bits right.
    pub const COARSE_TRIGONOMETRIC: f32 = 32768.0;
    /// From here, erf rounds to 1.
    pub const ERF: f32 = 4.0;
    /// From here, erfc rounds to 0.
    pub const ERFC: f32 = 10.1;
}

levels! { f32:
    // function  high             medium        low               sycl          cuda
    sin(x):      full::sin,       fast::sin,    rough::sin,       fast::sin,    fast::tight_sin;
    cos(x):      full::cos,       fast::cos,    rough::cos,       fast::cos,    fast::tight_cos;
    tan(x):      full::tan,       fast::tan,    rough::tan,       fast::tan,    fast::tan;
    asin(x):     full::asin,      fast::asin,   fast::asin,       fast::asin,   fast::asin;
    acos(x):     full::acos,      fast::acos,   fast::acos,       fast::acos,   fast::acos;
    atan(x):     full::atan,      fast::atan,   fast::atan,       fast::atan,   fast::atan;
    atan2(y, x): full::atan2,     fast::atan2,  fast::atan2,      fast::atan2,  fast::atan2;
    sinh(x):     full::sinh,      fast::sinh,   fast::sinh,       fast::sinh,   fast::sinh;
    cosh(x):     full::cosh,      fast::cosh,   fast::cosh,       fast::cosh,   fast::cosh;
    tanh(x):     full::tanh,      tuned::tanh,  tuned::low_tanh,  tuned::tanh,  tuned::tight_tanh;
    asinh(x):    full::asinh,     fast::asinh,  fast::asinh,      fast::asinh,  fast::asinh;
    acosh(x):    full::acosh,     fast::acosh,  fast::acosh,      fast::acosh,  fast::acosh;
    atanh(x):    full::atanh,     fast::atanh,  fast::atanh,      fast::atanh,  fast::atanh;
    exp(x):      full::exp,       tuned::exp,   tuned::low_exp,   tuned::exp,   tuned::tight_exp;
    exp2(x):     full::exp2,      tuned::exp2,  tuned::low_exp2,  tuned::exp2,  tuned::tight_exp2;
    exp10(x):    full::exp10,     tuned::exp10, tuned::low_exp10, tuned::exp10, tuned::exp10;
    expm1(x):    full::expm1,     fast::expm1,  fast::expm1,      fast::expm1,  full::expm1;
    log(x):      tuned::tight_log, fast::log,    tuned::low_log,   fast::log,    tuned::tight_log;
    log2(x):     full::log2,      fast::log2,   tuned::low_log2,  fast::log2,   full::log2;
    log10(x):    full::log10,     fast::log10,  tuned::low_log10, fast::log10,  full::log10;
    log1p(x):    full::log1p,     fast::log1p,  fast::log1p,      fast::log1p,  full::log1p;
    pow(x, y):   full::pow,       tuned::pow,   tuned::low_pow,   tuned::pow,   tuned::pow;
    hypot(x, y): full::hypot,     fast::hypot,  fast::hypot,      fast::hypot,  fast::hypot;
    cbrt(x):     full::cbrt,      full::cbrt,   full::cbrt,       full::cbrt,   full::cbrt;
    erf(x):      full::erf,       fast::erf,    fast::erf,        fast::erf,    fast::erf;
    erfc(x):     full::erfc,      fast::erfc,   fast::erfc,       fast::erfc,   fast::erfc;
    rsqrt(x):    full::rsqrt,     tuned::rsqrt, tuned::rsqrt,     tuned::rsqrt, tuned::rsqrt;
    fdiv(x, y):  full::fdiv,      full::fdiv,   tuned::fdiv,      tuned::fdiv,  tuned::fdiv;
    sqrt(x):     full::sqrt,      full::sqrt,   tuned::sqrt,      tuned::sqrt,  tuned::sqrt;
}
