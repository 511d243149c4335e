/// Evaluates a polynomial, given its coefficients from the constant term up.
macro_rules! horner {
    ($x:ident, $last:expr) => { $last };
    ($x:ident, $first:expr, $($rest:expr),+) => { mla(horner!($x, $($rest),+), $x, $first) };
}

/// Makes a module for each accuracy level from a table with a column for each.
///
/// A cell names the module whose function is tried first, and after `|` the one for CUDA if that
/// differs. Such a function needs a fused multiply-add, and may fail for rare arguments.
/// `full` serves those, and targets without the instruction.
macro_rules! levels {
    ($float:ident: $(
        $name:ident $arguments:tt:
        $($high:ident)|+, $($medium:ident)|+, $($low:ident)|+, $($sycl:ident)|+, $($cuda:ident)|+;
    )*) => {
        levels!(@level $float high: $($name $arguments [$($high)+])*);
        levels!(@level $float medium: $($name $arguments [$($medium)+])*);
        levels!(@level $float low: $($name $arguments [$($low)+])*);
        levels!(@level $float sycl: $($name $arguments [$($sycl)+])*);
        levels!(@level $float cuda: $($name $arguments [$($cuda)+])*);
    };
    (@level $float:ident $level:ident: $($name:ident($($argument:ident),+) $cell:tt)*) => {
        #[doc = concat!("The `", stringify!($float), "` functions at level `", stringify!($level), "`.")]
        pub mod $level {
            use super::*;
            $(
                #[doc = concat!("`", stringify!($name), "`, within this level's bound.")]
                #[cfg_attr(not(aptus_device), inline)]
                #[cfg_attr(aptus_device, unsafe(export_name = concat!(
                    "aptus.math.", stringify!($name), ".", stringify!($float), ".", stringify!($level)
                )))]
                pub extern "C" fn $name($($argument: $float),+) -> $float {
                    let Attempt { mut value, holds } = levels!(@try $cell $name($($argument),+));
                    if !crate::target::likely(holds) {
                        value = full::$name($($argument),+);
                    }
                    value
                }
            )*
        }
    };
    (@try [full] $($call:tt)+) => { Attempt::FAILED };
    (@try [$module:ident] $($call:tt)+) => {
        if crate::target::has_fma() { $module::$($call)+ } else { Attempt::FAILED }
    };
    (@try [$module:ident $cuda:ident] $($call:tt)+) => {
        if crate::target::ptx::is_cuda() { $cuda::$($call)+ } else { levels!(@try [$module] $($call)+) }
    };
}
