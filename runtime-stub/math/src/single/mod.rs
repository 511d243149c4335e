//! The `f32` functions. None of them touches an `f64`.

mod fitted;
#[path = "../generic/mod.rs"]
mod generic;
mod sfu;
mod sfu_rough;
mod tuned;

use core::f32::consts;

use crate::target::{fmaf as fma, sqrtf as sqrt};
pub(crate) use generic::exact;
use generic::{Attempt, fast, full, rough, tight};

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

/// Within about 2 ULP, if the divisor, its inverse and the radicand are not subnormal.
mod estimate {
    use crate::target::ptx::{self, is_cuda};

    pub fn quotient(x: f32, y: f32) -> f32 {
        if is_cuda() { x * ptx::rcp(y) } else { x / y }
    }

    pub fn sqrt(x: f32) -> f32 {
        if is_cuda() {
            ptx::sqrt(x)
        } else {
            super::sqrt(x)
        }
    }
}

levels! { f32:
    // function  high   medium            low                sycl              cuda
    sin(x):      full,  fast,             rough,             fast,             tight;
    cos(x):      full,  fast,             rough,             fast,             tight;
    tan(x):      full,  fast,             rough,             fast,             fast;
    asin(x):     full,  fast,             fast,              fast,             fast;
    acos(x):     full,  fast,             fast,              fast,             fast;
    atan(x):     full,  fast,             fast,              fast,             fast;
    atan2(y, x): full,  fast,             fast,              fast,             fast;
    sinh(x):     full,  fast,             fast,              fast,             fast;
    cosh(x):     full,  fast,             fast,              fast,             fast;
    tanh(x):     full,  fast | sfu,       tuned | sfu_rough, fast | sfu,       full | sfu;
    asinh(x):    full,  fast,             fast,              fast,             fast;
    acosh(x):    full,  fast,             fast,              fast,             fast;
    atanh(x):    full,  fast,             fast,              fast,             fast;
    exp(x):      full,  fast | sfu,       rough | sfu_rough, fast | sfu,       full | sfu;
    exp2(x):     full,  fast | sfu_rough, rough | sfu_rough, fast | sfu_rough, full | sfu;
    exp10(x):    full,  fast | sfu,       rough | sfu_rough, fast | sfu,       fast | sfu;
    expm1(x):    full,  fast,             fast,              fast,             full;
    log(x):      tuned, fast,             rough | sfu_rough, fast,             tuned;
    log2(x):     full,  fast,             rough | sfu_rough, fast,             full;
    log10(x):    full,  fast,             rough | sfu_rough, fast,             full;
    log1p(x):    full,  fast,             fast,              fast,             full;
    pow(x, y):   full,  tuned | sfu,      rough | sfu_rough, tuned | sfu,      tuned | sfu;
    hypot(x, y): full,  fast,             fast,              fast,             fast;
    cbrt(x):     full,  full | sfu,       full | sfu,        full | sfu,       full;
    erf(x):      tight, fast,             fast,              fast,             tight;
    erfc(x):     full,  fast,             fast,              fast,             fast;
    rsqrt(x):    full,  fast | sfu,       fast | sfu,        fast | sfu,       fast | sfu;
    fdiv(x, y):  full,  full,             full | sfu,        full | sfu,       full;
    sqrt(x):     full,  full,             full | sfu,        full | sfu,       full | sfu;
}
