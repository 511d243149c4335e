//! What the device compiler knows of the target. Each query folds to a constant.

#[cfg(aptus_device)]
unsafe extern "C" {
    /// Whether a fused multiply-add is one instruction.
    #[link_name = "aptus.target.has_fma"]
    pub safe fn has_fma() -> bool;
    /// `condition`, which is seldom false. Code for when it is false gets out of the way.
    #[link_name = "aptus.likely"]
    pub safe fn likely(condition: bool) -> bool;
}

#[cfg(not(aptus_device))]
pub use core::convert::identity as likely;

/// Whether a fused multiply-add is one instruction.
#[cfg(not(aptus_device))]
#[inline]
pub fn has_fma() -> bool {
    cfg!(any(target_feature = "fma", target_arch = "aarch64"))
}

// Instructions on a device, and the C library's functions on the host.
#[cfg_attr(all(unix, not(aptus_device)), link(name = "m"))]
unsafe extern "C" {
    pub safe fn fmaf(a: f32, b: f32, c: f32) -> f32;
    pub safe fn fma(a: f64, b: f64, c: f64) -> f64;
    pub safe fn sqrtf(x: f32) -> f32;
    pub safe fn sqrt(x: f64) -> f64;
}

/// PTX's approximate instructions, which flush subnormal arguments and results to zero.
#[cfg(aptus_device)]
pub mod ptx {
    unsafe extern "C" {
        /// Whether the target has the instructions below.
        #[link_name = "aptus.target.is_cuda"]
        pub safe fn is_cuda() -> bool;
        #[link_name = "aptus.approx.ex2"]
        pub safe fn ex2(x: f32) -> f32;
        #[link_name = "aptus.approx.lg2"]
        pub safe fn lg2(x: f32) -> f32;
        #[link_name = "aptus.approx.rcp"]
        pub safe fn rcp(x: f32) -> f32;
        #[link_name = "aptus.approx.rsqrt"]
        pub safe fn rsqrt(x: f32) -> f32;
        #[link_name = "aptus.approx.sqrt"]
        pub safe fn sqrt(x: f32) -> f32;
        #[link_name = "aptus.approx.tanh"]
        pub safe fn tanh(x: f32) -> f32;
    }
}

/// The host is never a CUDA device; these only let the code for one type-check.
#[cfg(not(aptus_device))]
pub mod ptx {
    pub use crate::single::high::{exp2 as ex2, log2 as lg2, rsqrt, sqrt, tanh};

    #[inline]
    pub fn is_cuda() -> bool {
        false
    }

    #[inline]
    pub fn rcp(x: f32) -> f32 {
        1.0 / x
    }
}
