//! The error that each level allows.

use aptus::{Accuracy, MathFunction};

use crate::real::Real;

const CORRECTLY_ROUNDED: f64 = 0.5;

/// The greatest error in ULP that `level` allows `function`.
pub fn bound<T: Real>(function: MathFunction, level: Accuracy) -> f64 {
    let single = T::BITS == 32;
    let basic = matches!(function, MathFunction::Fdiv | MathFunction::Sqrt);
    let [sycl, cuda_single, cuda_double] = published(function);
    match level {
        Accuracy::High | Accuracy::Medium if basic => CORRECTLY_ROUNDED,
        _ if basic && !single => CORRECTLY_ROUNDED,
        Accuracy::High => 1.0,
        Accuracy::Medium => 4.0,
        Accuracy::Low if single => 8192.0,
        Accuracy::Low => 67_108_864.0,
        Accuracy::Sycl => sycl,
        Accuracy::Cuda if single => cuda_single,
        Accuracy::Cuda => cuda_double,
    }
}

/// The magnitude that no result of `function` may pass, however small its error.
pub fn ceiling(function: MathFunction) -> f64 {
    use MathFunction::*;
    match function {
        Sin | Cos | Tanh | Erf => 1.0,
        _ => f64::INFINITY,
    }
}

/// SYCL's bound, CUDA's for `f32` and CUDA's for `f64`.
fn published(function: MathFunction) -> [f64; 3] {
    use MathFunction::*;
    match function {
        Fdiv | Sqrt => [2.5, 2.0, CORRECTLY_ROUNDED],
        Rsqrt => [2.0, 2.0, 1.0],
        Cbrt | Log1p => [2.0, 1.0, 1.0],
        Sin | Cos => [4.0, 2.0, 2.0],
        Tan => [5.0, 4.0, 2.0],
        Asin | Acosh => [4.0, 4.0, 2.0],
        Acos | Sinh | Cosh | Asinh | Hypot => [4.0, 3.0, 2.0],
        Atan | Tanh => [5.0, 2.0, 2.0],
        Atanh => [5.0, 3.0, 2.0],
        Atan2 => [6.0, 3.0, 2.0],
        Exp | Exp2 | Exp10 | Log10 => [3.0, 2.0, 1.0],
        Expm1 | Log | Log2 => [3.0, 1.0, 1.0],
        Pow => [16.0, 8.0, 2.0],
        Erf => [16.0, 2.0, 2.0],
        Erfc => [16.0, 4.0, 5.0],
    }
}
