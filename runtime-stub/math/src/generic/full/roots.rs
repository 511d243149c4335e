//! Division and roots.

use super::*;

/// Multiplying by this or by its inverse brings any square into the normal range.
const LIFT: Float = power_of_two(BIAS / 2 + PRECISION + 2);

pub fn fdiv(x: Float, y: Float) -> Float {
    x / y
}

pub fn sqrt(x: Float) -> Float {
    super::super::sqrt(x)
}

pub fn rsqrt(x: Float) -> Float {
    // The residual of the root must neither underflow nor overflow.
    let factor = if x < 1.0 {
        const { power_of_two(PRECISION + 2) }
    } else {
        0.5
    };
    let lifted = x * (factor * factor);
    let root = estimate::sqrt(lifted);
    let inverse = estimate::quotient(1.0, root);
    let error = mla(
        residual(lifted, root, root) * inverse,
        -0.5 * inverse,
        residual(1.0, root, inverse),
    );
    if (x == 0.0) | (x == Float::INFINITY) {
        inverse
    } else {
        mla(inverse, error, inverse) * factor
    }
}

pub fn hypot(x: Float, y: Float) -> Float {
    const LARGE: Float = power_of_two(BIAS / 2 - PRECISION - 2);
    let (a, b) = (x.abs(), y.abs());
    let (factor, inverse) = if a + b > LARGE {
        (1.0 / (LIFT * TINY), LIFT * TINY)
    } else if a + b < 1.0 / LARGE {
        (LIFT, 1.0 / LIFT)
    } else {
        (1.0, 1.0)
    };
    let square = |side: Float| Pair::product(side * factor, side * factor);
    let length = square(a).plus(square(b)).sqrt().value() * inverse;
    if (a == Float::INFINITY) | (b == Float::INFINITY) {
        Float::INFINITY
    } else {
        length
    }
}

/// A polynomial gives over half the bits, and one Newton step with an exact residual the rest.
pub fn cbrt(x: Float) -> Float {
    let (normal, shift) = normalise(x.abs());
    let bits = normal.to_bits();
    let significand = Float::from_bits(bits & FRACTION_MASK | const { Float::to_bits(1.0) });
    let exponent = ((bits >> FRACTION_BITS) as i32)
        .wrapping_add(shift)
        .wrapping_sub(BIAS);
    let third = Integer::nearest(exponent as Float, 1.0 / 3.0);
    let rest = exponent.wrapping_sub(third.to_i32().wrapping_mul(3));
    let a = significand * power_of_two(rest);
    let correction = match rest {
        0 => 1.0,
        1 => fitted::INVERSE_CBRT_2,
        _ => 2.0 * fitted::INVERSE_CBRT_4,
    };
    let inverse = fitted::inverse_cbrt(significand - 1.5) * correction;
    let root = a * inverse * inverse;
    let cube = Pair::product(root, root).times_float(root);
    let root = mla(
        (a - cube.hi) - cube.lo,
        inverse * inverse * (1.0 / 3.0),
        root,
    );
    if (x != 0.0) & x.is_finite() {
        third.scale_normal(root).copysign(x)
    } else {
        x
    }
}
