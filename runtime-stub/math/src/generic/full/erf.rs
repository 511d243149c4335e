//! The error function and its complement: a series below ½, and exp(-x²) times a smooth factor
//! from there.

use super::*;

/// erf x for |x| ≤ ½, times `factor`, a power of two.
fn erf_small(x: Float, factor: Float) -> Pair {
    let (z, x) = (x * x, x * factor);
    let head = Pair::constant(fitted::ERF_SLOPE).times_float(x);
    Pair::new(head.hi, mla(z * x, fitted::erf(z), head.lo))
}

/// Returns erfc(a) / 2^k and k, for a ≥ ½.
fn scaled_erfc(a: Float) -> (Pair, i32) {
    let t = Pair::sum(a, -2.0).over(Pair::sum(a, 2.0)).tidy();
    let slope = Pair::sum(fitted::ERFC_1, t.hi * fitted::erfc(t.hi));
    let smooth = Pair::constant(fitted::ERFC_0).plus_smaller(slope.times(t));
    let (gaussian, k) = scaled_exp(Pair::product(a, -a));
    (
        gaussian
            .tidy()
            .times(smooth)
            .over(Pair::ordered_sum(a + a, 1.0)),
        k,
    )
}

pub fn erf(x: Float) -> Float {
    // Keeps the low part of a tiny result from underflowing.
    const LIFT: Float = power_of_two(2 * PRECISION);
    let a = x.abs();
    let value = if a < 0.5 {
        erf_small(a, LIFT).value() * (1.0 / LIFT)
    } else {
        let (erfc, k) = scaled_erfc(at_most(a, limits::ERF));
        ONE.plus_smaller(erfc.scaled(-power_of_two(k))).value()
    };
    value.copysign(x)
}

pub fn erfc(x: Float) -> Float {
    if x.abs() < 0.5 {
        return ONE.plus_smaller(erf_small(x, -1.0)).value();
    }
    let (erfc, k) = scaled_erfc(at_most(
        x.abs(),
        if x < 0.0 { limits::ERF } else { limits::ERFC },
    ));
    if x < 0.0 {
        Pair::exact(2.0)
            .plus_smaller(erfc.scaled(-power_of_two(k)))
            .value()
    } else {
        scale(erfc.value(), k)
    }
}
