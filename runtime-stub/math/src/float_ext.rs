//! The math functions that stable Rust lacks.

/// The math functions that stable Rust lacks, for `f32` and `f64`.
///
/// In a kernel they follow the accuracy level in force, as `sin` does. On the host they are
/// within 1 ULP.
///
/// ```
/// use aptus_math::FloatExt;
///
/// assert_eq!(4f32.rsqrt(), 0.5);
/// assert_eq!(2f64.exp10(), 100.0);
/// ```
pub trait FloatExt {
    /// The error function.
    fn erf(self) -> Self;
    /// `1 - erf(self)`, without the cancellation.
    fn erfc(self) -> Self;
    /// `1 / sqrt(self)`.
    fn rsqrt(self) -> Self;
    /// `10` to the power of `self`.
    fn exp10(self) -> Self;
}

macro_rules! implement {
    ($float:ident in $module:ident: $($method:ident),*) => {
        impl FloatExt for $float {
            $(
                #[inline]
                fn $method(self) -> Self {
                    // Left undefined, for the device compiler to bind by level.
                    #[cfg(aptus_device)]
                    unsafe extern "C" {
                        #[link_name = concat!("aptus.math.", stringify!($method), ".", stringify!($float))]
                        safe fn $method(x: $float) -> $float;
                    }
                    #[cfg(not(aptus_device))]
                    use crate::$module::high::$method;
                    $method(self)
                }
            )*
        }
    };
}

implement!(f32 in single: erf, erfc, rsqrt, exp10);
implement!(f64 in double: erf, erfc, rsqrt, exp10);
