//! Sine and cosine within 2 ULP, which those of `fast` just miss.

use super::fast::{Fine, Grade, odd};
use super::float::{Integer, flip_sign};
use super::{Attempt, Bits, Float, consts, fitted, fma};

/// sin(x + `quarters` × π/2), from two polynomials on half the interval.
fn shifted_sin(x: Float, quarters: Bits) -> Attempt {
    let k = Integer::nearest(x, consts::FRAC_2_PI);
    let (r, q) = (
        Fine::subtract(x, k.value, 1.0),
        k.low_bits.wrapping_add(quarters),
    );
    let z = r * r;
    let (sin, cos) = (
        odd(r, fitted::sin),
        fma(fma(fitted::cos(z), z, -0.5), z, 1.0),
    );
    let value = flip_sign(
        if q & 1 == 0 { sin } else { cos },
        q << const { Bits::BITS - 2 },
    );
    Attempt::when(x.abs() < Fine::LIMIT, value)
}

pub fn sin(x: Float) -> Attempt {
    shifted_sin(x, 0)
}

pub fn cos(x: Float) -> Attempt {
    shifted_sin(x, 1)
}
