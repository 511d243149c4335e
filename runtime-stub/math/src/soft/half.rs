//! Conversions between `f32` and the bits of an IEEE 754 half, with selects and no branch.

/// How many more fraction bits an `f32` has.
const SHIFT: u32 = 13;
/// The difference of the exponent biases, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
const INFINITY: u32 = 0x7c00;
const LEAST_NORMAL: u32 = 0x0400;

/// Widens the bits of a half, exactly.
#[cfg_attr(not(aptus_device), inline)]
#[cfg_attr(aptus_device, unsafe(export_name = "aptus.soft.f16_to_f32"))]
pub const extern "C" fn f16_to_f32(bits: u16) -> f32 {
    let magnitude = bits as u32 & 0x7fff;
    let rebias = if magnitude >= INFINITY {
        const { 2 * REBIAS }
    } else {
        REBIAS
    };
    let normal = (magnitude << SHIFT).wrapping_add(rebias);
    let subnormal = (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits();
    let sign = (bits as u32 & 0x8000) << 16;
    f32::from_bits(
        sign | if magnitude < LEAST_NORMAL {
            subnormal
        } else {
            normal
        },
    )
}

/// The bits of the nearest half, ties to even.
#[cfg_attr(not(aptus_device), inline)]
#[cfg_attr(aptus_device, unsafe(export_name = "aptus.soft.f32_to_f16"))]
pub const extern "C" fn f32_to_f16(x: f32) -> u16 {
    let magnitude = x.abs().to_bits();
    let bias_to_even = 0x0fff_u32.wrapping_add(magnitude >> SHIFT & 1);
    let normal = magnitude.wrapping_sub(REBIAS).wrapping_add(bias_to_even) >> SHIFT;
    let normal = if normal < INFINITY { normal } else { INFINITY };
    // An ULP of ½ is the least subnormal half, so the addition does the rounding.
    let subnormal = (x.abs() + 0.5)
        .to_bits()
        .wrapping_sub(const { 0.5f32.to_bits() });
    let finite = if magnitude < const { REBIAS + (LEAST_NORMAL << SHIFT) } {
        subnormal
    } else {
        normal
    };
    let nan = 0x7e00 | magnitude >> SHIFT & 0x01ff;
    (x.to_bits() >> 16 & 0x8000 | if x.is_nan() { nan } else { finite }) as u16
}
