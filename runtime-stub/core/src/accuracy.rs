//! Floating-point accuracy levels, and the functions they apply to.

use crate::spelling::named_enum;

named_enum! {
    /// A bound on the error of math functions.
    pub enum Accuracy ("accuracy level") {
        /// 1 ULP. The default.
        High = "high",
        /// 4 ULP.
        Medium = "medium",
        /// Half of the significand is right.
        Low = "low",
        /// The bounds of SYCL 2020.
        Sycl = "sycl",
        /// The bounds of CUDA's default functions.
        Cuda = "cuda",
    }
}

named_enum! {
    /// An operation whose implementation depends on the [`Accuracy`].
    pub enum MathFunction ("math function") {
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Atan2 = "atan2",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Asinh = "asinh",
        Acosh = "acosh",
        Atanh = "atanh",
        Exp = "exp",
        Exp2 = "exp2",
        Exp10 = "exp10",
        Expm1 = "expm1",
        Log = "log",
        Log2 = "log2",
        Log10 = "log10",
        Log1p = "log1p",
        Pow = "pow",
        Hypot = "hypot",
        Cbrt = "cbrt",
        Erf = "erf",
        Erfc = "erfc",
        Rsqrt = "rsqrt",
        Fdiv = "fdiv",
        Sqrt = "sqrt",
    }
}

named_enum! {
    /// A freedom that `#[fp_relax]` gives the compiler over the order of rounding.
    pub enum Relaxation ("relaxation") {
        /// `a * b + c` may be rounded once.
        Contract = "contract",
        /// Sums and products may be regrouped.
        Reassociate = "reassociate",
    }
}
