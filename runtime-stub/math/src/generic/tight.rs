//! Functions within 2 ULP, which those of `fast` just miss.

use super::fast::{Fine, Grade, odd, reduce};
use super::float::{Integer, at_most, flip_sign};
use super::{Attempt, Bits, Float, consts, fitted, fma, limits};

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

/// Within 1 ULP on every `f32`.
pub fn erf(x: Float) -> Attempt {
    let a = at_most(x.abs(), limits::ERF);
    let small = fma(a, fitted::tight_erf(a * a), a);
    let (r, k) = reduce(fma(-a, fitted::tight_erf_tail(a - 1.0), -a));
    let large = 1.0 - k.scale_normal(1.0 + fma(r * r, fitted::exp(r), r));
    Attempt::sure(Float::copysign(if a > 1.0 { large } else { small }, x))
}
