//! Sine, cosine and tangent in working precision, on a target with a fused multiply-add.

use super::fast::{odd, within};
use super::float::{Integer, flip_sign};
use super::{Bits, Float, consts, fitted, fma, high, limits};

/// How well to approximate.
pub trait Grade {
    /// Below this, `subtract` is accurate enough.
    const LIMIT: Float;
    /// `x` - `count` × `quarters` × π/2, where `quarters` is a constant power of two.
    fn subtract(x: Float, count: Float, quarters: Float) -> Float;
    /// The sine on [-π/2, π/2]. It reaches 1 and never passes it.
    fn sin(r: Float) -> Float;
    /// The tangent on [-π/4, π/4].
    fn tan(r: Float) -> Float;
}

/// Rounding can push the crest past 1, and `acos` of that would be NaN.
#[expect(
    clippy::manual_clamp,
    reason = "`clamp` can panic, and spends instructions on NaN"
)]
fn cap(sin: Float) -> Float {
    sin.min(1.0).max(-1.0)
}

/// Within a few ULP.
pub struct Fine;

impl Grade for Fine {
    const LIMIT: Float = limits::TRIGONOMETRIC;

    fn subtract(x: Float, count: Float, quarters: Float) -> Float {
        let [first, second, third] = fitted::QUARTER_TURN;
        let r = fma(count, -quarters * second, fma(count, -quarters * first, x));
        fma(count, -quarters * third, r)
    }

    fn sin(r: Float) -> Float {
        cap(odd(r, fitted::fast_sin))
    }

    fn tan(r: Float) -> Float {
        fma(r * r * r, fitted::fast_tan(r * r), r)
    }
}

/// Right in half the bits.
pub struct Coarse;

impl Grade for Coarse {
    const LIMIT: Float = limits::COARSE_TRIGONOMETRIC;

    fn subtract(x: Float, count: Float, quarters: Float) -> Float {
        let [first, second, third] = fitted::QUARTER_TURN;
        fma(
            count,
            -quarters * (second + third),
            fma(count, -quarters * first, x),
        )
    }

    fn sin(r: Float) -> Float {
        let sin = odd(r, fitted::low_sin);
        // The `f32` polynomial never rounds past 1, as a test of every argument near the crest shows.
        if Bits::BITS == 32 { sin } else { cap(sin) }
    }

    fn tan(r: Float) -> Float {
        fma(r * r * r, fitted::low_tan(r * r), r)
    }
}

/// From x = r + kπ.
pub fn sin<G: Grade>(x: Float) -> Float {
    if !within(x, G::LIMIT) {
        return high::sin(x);
    }
    let k = Integer::nearest(x, consts::FRAC_1_PI);
    k.alternate(G::sin(G::subtract(x, k.value, 2.0)))
}

/// From x = r + (k - ½)π.
pub fn cos<G: Grade>(x: Float) -> Float {
    if !within(x, G::LIMIT) {
        return high::cos(x);
    }
    let k = Integer::nearest(fma(x, consts::FRAC_1_PI, 0.5), 1.0);
    k.alternate(G::sin(G::subtract(x, k.value - 0.5, 2.0)))
}

/// From x = r + k π/2.
pub fn tan<G: Grade>(x: Float) -> Float {
    if !within(x, G::LIMIT) {
        return high::tan(x);
    }
    let k = Integer::nearest(x, consts::FRAC_2_PI);
    let tan = G::tan(G::subtract(x, k.value, 1.0));
    if k.parity() == 0 { tan } else { -1.0 / tan }
}

/// sin(x + `quarters` × π/2) within 2 ULP, which takes two polynomials on half the interval.
fn tight_shifted_sin(x: Float, quarters: Bits) -> Float {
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
    flip_sign(
        if q & 1 == 0 { sin } else { cos },
        q << const { Bits::BITS - 2 },
    )
}

pub fn tight_sin(x: Float) -> Float {
    if within(x, Fine::LIMIT) {
        tight_shifted_sin(x, 0)
    } else {
        high::sin(x)
    }
}

pub fn tight_cos(x: Float) -> Float {
    if within(x, Fine::LIMIT) {
        tight_shifted_sin(x, 1)
    } else {
        high::cos(x)
    }
}
