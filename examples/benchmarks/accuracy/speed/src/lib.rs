//! Compute-bound kernels, each of which sums one math function over a short run of arguments.

use aptus::prelude::*;
use aptus::{Accuracy, BufferSlice, MathFunction};

/// The calls that a work-item makes, and the distance between their arguments.
pub const CALLS: usize = 256;
pub const STEP: f32 = 1.0 / 1024.0;

/// `sycl` is left out: it differs from `medium` only in division and square root, which are those of `low`.
pub const LEVELS: [Accuracy; 4] = [
    Accuracy::High,
    Accuracy::Medium,
    Accuracy::Low,
    Accuracy::Cuda,
];

type Launch<T> = fn(&BufferSlice<[T; 2]>, &mut BufferSlice<T>) -> aptus::Result<()>;

pub struct Workload<T> {
    pub function: MathFunction,
    /// The interval of the first argument.
    pub domain: [f64; 2],
    /// A kernel for each of `LEVELS`.
    pub kernels: [Launch<T>; 4],
    /// What a work-item does.
    pub sum: fn([T; 2]) -> T,
}

macro_rules! workloads {
    ($float:ident: $($function:ident $domain:tt |$x:ident, $y:ident| $call:expr,)*) => {
        vec![$({
            #[expect(non_snake_case, reason = "it takes the name of a variant")]
            mod $function {
                use super::*;

                pub fn sum([mut $x, mut $y]: [$float; 2]) -> $float {
                    let mut sum = 0.0;
                    for _ in 0..CALLS {
                        sum += $call;
                        ($x, $y) = ($x + $float::from(STEP), $y + $float::from(STEP));
                    }
                    sum
                }

                workloads!(@kernels $float: high medium low cuda);
            }
            Workload {
                function: MathFunction::$function,
                domain: $domain,
                kernels: $function::KERNELS,
                sum: $function::sum,
            }
        }),*]
    };
    (@kernels $float:ident: $($level:ident)*) => {
        $(
            #[kernel]
            #[fp_accuracy($level)]
            fn $level(item: Item, starts: &[[$float; 2]], out: &mut $float) {
                *out = sum(starts[item.index()]);
            }
        )*
        pub const KERNELS: [Launch<$float>; 4] =
            [$(|starts, out| $level::launch(starts.queue(), starts.len(), starts, out)),*];
    };
}

macro_rules! headline {
    ($float:ident) => {
        workloads! { $float:
            Sin [-100.0, 100.0] |x, y| x.sin(),
            Cos [-100.0, 100.0] |x, y| x.cos(),
            Exp [-20.0, 20.0] |x, y| x.exp(),
            Log [0.01, 100.0] |x, y| x.ln(),
            Pow [0.1, 100.0] |x, y| x.powf(y),
            Tanh [-5.0, 5.0] |x, y| x.tanh(),
        }
    };
}

/// The functions whose geometric mean is quoted.
pub fn headline() -> Vec<Workload<f32>> {
    headline!(f32)
}

#[cfg(feature = "all")]
pub fn headline_f64() -> Vec<Workload<f64>> {
    headline!(f64)
}

#[cfg(feature = "all")]
pub fn others() -> Vec<Workload<f32>> {
    workloads! { f32:
        Tan [-1.3, 1.2] |x, y| x.tan(),
        Asin [-1.0, 0.7] |x, y| x.asin(),
        Acos [-1.0, 0.7] |x, y| x.acos(),
        Atan [-5.0, 5.0] |x, y| x.atan(),
        Atan2 [-5.0, 5.0] |x, y| x.atan2(y),
        Sinh [-10.0, 10.0] |x, y| x.sinh(),
        Cosh [-10.0, 10.0] |x, y| x.cosh(),
        Asinh [-10.0, 10.0] |x, y| x.asinh(),
        Acosh [1.0, 10.0] |x, y| x.acosh(),
        Atanh [-0.99, 0.7] |x, y| x.atanh(),
        Exp2 [-20.0, 20.0] |x, y| x.exp2(),
        Exp10 [-10.0, 10.0] |x, y| x.exp10(),
        Expm1 [-5.0, 5.0] |x, y| x.exp_m1(),
        Log2 [0.01, 100.0] |x, y| x.log2(),
        Log10 [0.01, 100.0] |x, y| x.log10(),
        Log1p [-0.9, 10.0] |x, y| x.ln_1p(),
        Hypot [-5.0, 5.0] |x, y| x.hypot(y),
        Cbrt [-100.0, 100.0] |x, y| x.cbrt(),
        Erf [-3.0, 3.0] |x, y| FloatExt::erf(x),
        Erfc [-3.0, 6.0] |x, y| FloatExt::erfc(x),
        Rsqrt [0.01, 100.0] |x, y| x.rsqrt(),
        Fdiv [0.01, 100.0] |x, y| y / x,
        Sqrt [0.01, 100.0] |x, y| x.sqrt(),
    }
}
