//! Code that is written for the host, and gives the host's answer on every device.

use aptus::prelude::*;
use glam::{Mat4, Quat, Vec3A, Vec4};
use std::hint::black_box;

fn factorial(n: u32) -> u32 {
    if n == 0 {
        1
    } else {
        n.wrapping_mul(factorial(n - 1))
    }
}

fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

fn sum_of_halves(x: &[f32]) -> f32 {
    match x {
        [only] => *only,
        _ => sum_of_halves(&x[..x.len() / 2]) + sum_of_halves(&x[x.len() / 2..]),
    }
}

#[cfg(target_arch = "x86_64")]
mod native {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    pub fn convert(x: [f32; 4]) -> [u32; 4] {
        // SAFETY: x86-64 always has SSE2.
        unsafe {
            let x = _mm_loadu_ps(x.as_ptr());
            transmute(_mm_add_epi32(
                _mm_cvtps_epi32(x),
                _mm_slli_epi32::<8>(_mm_cvttps_epi32(x)),
            ))
        }
    }

    #[allow(unused_unsafe, reason = "later Rust versions find these safe")]
    pub fn carries([a, b, c, d]: [u32; 4]) -> [u32; 4] {
        let (mut sum, mut difference) = (0, 0);
        // SAFETY: every x86 processor has these instructions.
        let (carry, borrow) = unsafe {
            (
                _addcarry_u32(c as u8, b, d, &mut sum),
                _subborrow_u32(1, a, b, &mut difference),
            )
        };
        [sum, carry.into(), difference, borrow.into()]
    }
}

#[cfg(target_arch = "aarch64")]
mod native {
    use std::arch::aarch64::*;
    use std::mem::transmute;

    pub fn convert(x: [f32; 4]) -> [u32; 4] {
        // SAFETY: AArch64 always has NEON.
        unsafe {
            let x = vld1q_f32(x.as_ptr());
            super::vector(transmute::<float32x4_t, [f32; 4]>(vpaddq_f32(
                vrndnq_f32(x),
                x,
            )))
        }
    }

    pub fn carries([a, b, c, d]: [u32; 4]) -> [u32; 4] {
        let ((sum, carry), (difference, borrow)) = (a.overflowing_add(b), c.overflowing_sub(d));
        [sum, carry.into(), difference, borrow.into()]
    }
}

fn bytes(x: [f32; 4]) -> [u8; 16] {
    aptus::bytemuck::cast(x)
}

fn vector(x: impl Into<Vec4>) -> [u32; 4] {
    x.into()
        .to_array()
        .map(|x| if x.is_nan() { 0 } else { x.to_bits() })
}

/// For each function of four floats, a kernel and a test against the host.
macro_rules! as_on_the_host {
    ($($name:ident($x:ident) $body:block)*) => {$(
        pub mod $name {
            use super::*;

            #[kernel]
            pub fn subject(item: Item, input: &[[f32; 4]], out: &mut [u32; 4]) {
                let $x = input[item.index()];
                *out = $body;
            }

            #[test]
            fn agrees() {
                let input = [[0.5, -2.5, 3.0, 1e10], [7.25, 7.25, -0.0, -3e9], [1.5, f32::NAN, 2.5, 1e-40], [0.0; 4]];
                let mut host = [[0; 4]; 4];
                for (index, out) in host.iter_mut().enumerate() {
                    subject(Item::new([index], [4]), &input, out);
                }
                for device in Device::all().iter().filter(|device| subject::is_compatible(device)) {
                    let launch = |queue: &Queue, out: &mut Buffer<[u32; 4]>| subject::launch(queue, 4, &queue.buffer(&input)?, out);
                    assert_eq!(crate::support::output(device, 4, launch).unwrap(), host, "on {device}");
                }
                assert!(subject::is_compatible(&Device::cpu()));
            }
        }
    )*};
}

as_on_the_host! {
    simd_min_and_max(x) { vector(Vec4::from(x).min(Vec4::splat(2.0)).max(Vec4::splat(-1.0))) }
    simd_rounding(x) { vector(Vec4::from(x).floor() + Vec4::from(x).round() + Vec4::from(x).trunc()) }
    simd_masks(x) {
        let (v, one) = (Vec4::from(x), Vec4::ONE);
        [v.cmplt(one), v.cmpge(one), v.cmpne(v), v.cmpeq(Vec4::ZERO)].map(|mask| mask.bitmask())
    }
    simd_geometry(x) {
        let v = Vec3A::new(x[0], x[1], x[2]);
        let turned = Mat4::from_quat(Quat::from_xyzw(0.6, 0.0, 0.8, 0.0)).inverse().transform_point3a(v);
        vector(turned.cross(v).normalize_or_zero().extend(v.dot(turned) + v.max_element()))
    }
    libm_without_the_processor_s_help(x) {
        vector([libm::sqrtf(x[0]), libm::fmaf(x[0], x[1], x[2]), libm::expf(x[1]), libm::fma(x[0].into(), 0.1, 1.0) as f32])
    }
    comparing_bytes(x) {
        let (bytes, len) = (bytes(x), x[0] as usize);
        [(bytes[..len] == bytes[4..4 + len]).into(), bytes[..len].cmp(&bytes[8..]) as u32, 0, 0]
    }
    functions_compiled_into_core(x) {
        let bytes = bytes(x);
        let text = std::str::from_utf8(&bytes[..x[0] as usize]);
        [text.map_or(99, |text| text.chars().count() as u32), char::from(bytes[2]).is_alphabetic().into(), 0, 0]
    }
    simd_conversions(x) { native::convert(x) }
    carries(x) { native::carries(x.map(f32::to_bits)) }
    black_boxes(x) { vector([black_box(x[0]), *black_box(&x[1]), black_box(x)[2], 0.0]) }
    sorting(x) {
        let mut bits = x.map(f32::to_bits);
        bits.sort_unstable();
        bits
    }
    recursion_that_becomes_a_loop(x) { [factorial(x[0] as u32), is_even(x[0] as u32).into(), 0, 0] }
    recursion_that_constants_end(x) { vector([sum_of_halves(&x); 4]) }
    an_instance_that_the_sysroot_already_has(x) {
        let halves: [u16; 8] = aptus::bytemuck::cast(x);
        [halves.iter().zip(&[2u16, 3, 5, 7]).map(|(&a, &b)| u32::from(a / b)).sum(); 4]
    }
    function_pointers_that_become_calls(x) {
        let steps: [fn(f32) -> f32; 2] = [f32::abs, f32::sqrt];
        vector(x.map(|x| steps.iter().fold(x, |x, step| step(x))))
    }
}

#[cfg(target_arch = "x86_64")]
pub mod detection {
    use aptus::prelude::*;

    cpufeatures::new!(has_popcnt, "popcnt");

    #[kernel]
    pub fn detects(_: Item, out: &mut u32) {
        *out = 1 + u32::from(is_x86_feature_detected!("popcnt") || has_popcnt::get());
    }

    #[test]
    fn a_device_has_none_of_the_host_s_optional_instructions() {
        assert_eq!(
            crate::support::result(&Device::cpu(), |queue, out| detects::launch(queue, 1, out)),
            1
        );
    }
}
