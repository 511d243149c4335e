//! Exact routines for operations that a target has no instruction for. The device compiler calls
//! them as `aptus.soft.<name>`. None uses the operation that it replaces, except that division and
//! square root correct what an inexact instruction gives.

mod division;
mod fma;
mod format;
mod half;
mod rounded;

pub use half::{f16_to_f32, f32_to_f16};

use core::mem::transmute;

use crate::{double, single};
use format::{DOUBLE, SINGLE};

macro_rules! export {
    ($($abi:literal $symbol:literal fn $name:ident($($argument:ident: $kind:ty),+) -> $result:ty = $body:expr;)*) => {$(
        #[doc = concat!("The routine `aptus.soft.", $symbol, "`.")]
        #[cfg_attr(not(aptus_device), inline)]
        #[cfg_attr(aptus_device, unsafe(export_name = concat!("aptus.soft.", $symbol)))]
        pub extern $abi fn $name($($argument: $kind),+) -> $result {
            $body
        }
    )*};
}

export! {
    "C" "fma.f32" fn fma_f32(a: f32, b: f32, c: f32) -> f32 = fma::single(a, b, c);
    "C" "fma.f64" fn fma_f64(a: f64, b: f64, c: f64) -> f64 = fma::double(a, b, c);
    "C" "div.f32" fn div_f32(a: f32, b: f32) -> f32 = rounded::divide(a, b);
    "C" "sqrt.f32" fn sqrt_f32(x: f32) -> f32 = rounded::square_root(x);
    "C" "floor.f32" fn floor_f32(x: f32) -> f32 = single::exact::floor(x);
    "C" "floor.f64" fn floor_f64(x: f64) -> f64 = double::exact::floor(x);
    "C" "ceil.f32" fn ceil_f32(x: f32) -> f32 = single::exact::ceil(x);
    "C" "ceil.f64" fn ceil_f64(x: f64) -> f64 = double::exact::ceil(x);
    "C" "trunc.f32" fn trunc_f32(x: f32) -> f32 = single::exact::trunc(x);
    "C" "trunc.f64" fn trunc_f64(x: f64) -> f64 = double::exact::trunc(x);
    "C" "round.f32" fn round_f32(x: f32) -> f32 = single::exact::round(x);
    "C" "round.f64" fn round_f64(x: f64) -> f64 = double::exact::round(x);
    "C" "roundeven.f32" fn roundeven_f32(x: f32) -> f32 = single::exact::roundeven(x);
    "C" "roundeven.f64" fn roundeven_f64(x: f64) -> f64 = double::exact::roundeven(x);
    "C" "frem.f32" fn frem_f32(x: f32, y: f32) -> f32 = single::exact::frem(x, y);
    "C" "frem.f64" fn frem_f64(x: f64, y: f64) -> f64 = double::exact::frem(x, y);
    "C" "powi.f32" fn powi_f32(x: f32, n: i32) -> f32 = single::exact::powi(x, n);
    "C" "powi.f64" fn powi_f64(x: f64, n: i32) -> f64 = double::exact::powi(x, n);
    "C" "fdim.f32" fn fdim_f32(x: f32, y: f32) -> f32 = single::exact::fdim(x, y);
    "C" "fdim.f64" fn fdim_f64(x: f64, y: f64) -> f64 = double::exact::fdim(x, y);
    "C" "midpoint.f32" fn midpoint_f32(x: f32, y: f32) -> f32 = midpoint(x, y);

    // Rust's own convention passes these as plain `i128`.
    "Rust" "udiv.i128" fn udiv_i128(a: u128, b: u128) -> u128 = division::unsigned(a, b).0;
    "Rust" "urem.i128" fn urem_i128(a: u128, b: u128) -> u128 = division::unsigned(a, b).1;
    "Rust" "sdiv.i128" fn sdiv_i128(a: i128, b: i128) -> i128 = division::signed(a, b).0;
    "Rust" "srem.i128" fn srem_i128(a: i128, b: i128) -> i128 = division::signed(a, b).1;
    "Rust" "u128_to_f32" fn u128_to_f32(n: u128) -> f32 = f32::from_bits(SINGLE.round_wide(false, n, 0) as u32);
    "Rust" "u128_to_f64" fn u128_to_f64(n: u128) -> f64 = f64::from_bits(DOUBLE.round_wide(false, n, 0));
    "Rust" "i128_to_f32" fn i128_to_f32(n: i128) -> f32 = f32::from_bits(SINGLE.round_wide(n < 0, n.unsigned_abs(), 0) as u32);
    "Rust" "i128_to_f64" fn i128_to_f64(n: i128) -> f64 = f64::from_bits(DOUBLE.round_wide(n < 0, n.unsigned_abs(), 0));
    "Rust" "f32_to_u128" fn f32_to_u128(x: f32) -> u128 = SINGLE.saturate_unsigned(x.to_bits() as u64, u128::MAX);
    "Rust" "f64_to_u128" fn f64_to_u128(x: f64) -> u128 = DOUBLE.saturate_unsigned(x.to_bits(), u128::MAX);
    "Rust" "f32_to_i128" fn f32_to_i128(x: f32) -> i128 = SINGLE.saturate_signed(x.to_bits() as u64, i128::MAX);
    "Rust" "f64_to_i128" fn f64_to_i128(x: f64) -> i128 = DOUBLE.saturate_signed(x.to_bits(), i128::MAX);

    // For a device without fp64: a `u64` stands for each `f64`.
    "C" "f64_to_f32" fn f64_to_f32(bits: u64) -> f32 = f32::from_bits(DOUBLE.convert(bits, SINGLE) as u32);
    "C" "f32_to_f64" fn f32_to_f64(x: f32) -> u64 = SINGLE.convert(x.to_bits() as u64, DOUBLE);
    "C" "f64_to_i64" fn f64_to_i64(bits: u64) -> i64 = DOUBLE.saturate_signed(bits, i64::MAX as i128) as i64;
    "C" "f64_to_u64" fn f64_to_u64(bits: u64) -> u64 = DOUBLE.saturate_unsigned(bits, u64::MAX as u128) as u64;
    "C" "i64_to_f64" fn i64_to_f64(n: i64) -> u64 = DOUBLE.round(n < 0, n.unsigned_abs(), 0);
    "C" "u64_to_f64" fn u64_to_f64(n: u64) -> u64 = DOUBLE.round(false, n, 0);
}

/// Rounds once: a sum that is inexact is large enough to halve exactly, and so are the terms of one
/// that overflows.
#[inline]
fn midpoint(x: f32, y: f32) -> f32 {
    let sum = x + y;
    if sum.is_finite() {
        sum * 0.5
    } else {
        x * 0.5 + y * 0.5
    }
}

/// C's `memcmp`.
///
/// # Safety
///
/// Both pointers must be valid for reading `length` bytes.
#[cfg_attr(not(aptus_device), inline)]
#[cfg_attr(aptus_device, unsafe(export_name = "aptus.soft.memcmp"))]
pub unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    let mut index = 0;
    while index < length {
        // SAFETY: `index` is below `length`, for which the caller vouches. Unlike a dereference,
        // a transmutation brings no debug check, which could panic.
        let [&left, &right] = unsafe {
            transmute::<[*const u8; 2], [&u8; 2]>([a.wrapping_add(index), b.wrapping_add(index)])
        };
        if left != right {
            return (left as i32).wrapping_sub(right as i32);
        }
        index = index.wrapping_add(1);
    }
    0
}
