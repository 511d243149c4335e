//! Trigonometric functions and their inverses.

use super::*;

/// How well to approximate.
pub trait Grade {
    /// Below this, `subtract` is accurate enough.
    const LIMIT: Float;
    /// `x` - `count` × `quarters` × π/2, where `quarters` is a constant power of two.
    fn subtract(x: Float, count: Float, quarters: Float) -> Float;
    /// The sine on [-π/2, π/2]. It reaches 1 and never passes it.
    fn reduced_sin(r: Float) -> Float;
    /// P in tan r = r + r³ P(r²), on [-π/4, π/4].
    fn tan_series(z: Float) -> Float;

    /// From x = r + kπ.
    fn sin(x: Float) -> Attempt {
        let k = Integer::nearest(x, consts::FRAC_1_PI);
        let sin = Self::reduced_sin(Self::subtract(x, k.value, 2.0));
        Attempt::when(x.abs() < Self::LIMIT, k.alternate(sin))
    }

    /// From x = r + (k - ½)π.
    fn cos(x: Float) -> Attempt {
        let k = Integer::nearest(fma(x, consts::FRAC_1_PI, 0.5), 1.0);
        let sin = Self::reduced_sin(Self::subtract(x, k.value - 0.5, 2.0));
        Attempt::when(x.abs() < Self::LIMIT, k.alternate(sin))
    }

    /// From x = r + k π/2.
    fn tan(x: Float) -> Attempt {
        let k = Integer::nearest(x, consts::FRAC_2_PI);
        let r = Self::subtract(x, k.value, 1.0);
        let tan = fma(r * r * r, Self::tan_series(r * r), r);
        Attempt::when(
            x.abs() < Self::LIMIT,
            if k.parity() == 0 {
                tan
            } else {
                -estimate::quotient(1.0, tan)
            },
        )
    }
}

/// Rounding can push a sine's crest past 1, and `acos` of that would be NaN.
pub fn cap(sin: Float) -> Float {
    confine(sin, -1.0, 1.0)
}

pub struct Fine;

impl Grade for Fine {
    const LIMIT: Float = limits::TRIGONOMETRIC;

    fn subtract(x: Float, count: Float, quarters: Float) -> Float {
        let [first, second, third] = fitted::QUARTER_TURN;
        let r = fma(count, -quarters * second, fma(count, -quarters * first, x));
        fma(count, -quarters * third, r)
    }

    fn reduced_sin(r: Float) -> Float {
        cap(odd(r, fitted::fast_sin))
    }

    fn tan_series(z: Float) -> Float {
        fitted::fast_tan(z)
    }
}

pub fn sin(x: Float) -> Attempt {
    Fine::sin(x)
}

pub fn cos(x: Float) -> Attempt {
    Fine::cos(x)
}

pub fn tan(x: Float) -> Attempt {
    Fine::tan(x)
}

/// asin a up to a = ½, and from there acos(a) / 2.
fn asin_reduced(a: Float) -> Float {
    let half_rest = fma(-0.5, a, 0.5);
    let (s, z) = if a <= 0.5 {
        (a, a * a)
    } else {
        (sqrt(half_rest), half_rest)
    };
    fma(z * s, fitted::asin(z), s)
}

pub fn asin(x: Float) -> Attempt {
    let near = asin_reduced(x.abs());
    let far = fma(-2.0, near, consts::FRAC_PI_2);
    Attempt::sure(Float::copysign(if x.abs() <= 0.5 { near } else { far }, x))
}

pub fn acos(x: Float) -> Attempt {
    let angle = asin_reduced(x.abs()).copysign(x);
    let far = fma(2.0, angle, if x < 0.0 { consts::PI } else { 0.0 });
    Attempt::sure(if x.abs() <= 0.5 {
        consts::FRAC_PI_2 - angle
    } else {
        far
    })
}

/// The angle of a point in the first quadrant.
fn angle(rise: Float, run: Float) -> Float {
    let (small, large) = if rise > run { (run, rise) } else { (rise, run) };
    let atan = odd(small / large, fitted::fast_atan);
    if rise > run {
        consts::FRAC_PI_2 - atan
    } else {
        atan
    }
}

pub fn atan(x: Float) -> Attempt {
    Attempt::sure(angle(x.abs(), 1.0).copysign(x))
}

pub fn atan2(y: Float, x: Float) -> Attempt {
    let angle = angle(y.abs(), x.abs());
    let angle = if x < 0.0 { consts::PI - angle } else { angle };
    Attempt::when(is_positive_normal(y.abs() + x.abs()), angle.copysign(y))
}
