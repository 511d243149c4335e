//! Inverse trigonometric functions, each as a multiple of π/4 plus or minus a small angle.

use super::*;

/// `quarters` × π/2 + `angle`.
fn turn(quarters: Float, angle: Pair) -> Float {
    HALF_PI.times_float(quarters).plus_smaller(angle).value()
}

/// asin a up to a = ½, and from there acos(a) / 2 = asin √((1 - a) / 2).
fn asin_reduced(a: Float) -> Pair {
    let half_rest = mla(-0.5, a, 0.5);
    let (s, z) = if a <= 0.5 {
        (Pair::exact(a), a * a)
    } else {
        (Pair::exact(half_rest).sqrt(), half_rest)
    };
    Pair::new(
        s.hi,
        mla(mla(z, s.hi, 3.0 * z * s.lo), fitted::asin(z), s.lo),
    )
}

pub fn asin(x: Float) -> Float {
    let angle = asin_reduced(x.abs());
    if x.abs() <= 0.5 {
        angle.value()
    } else {
        turn(1.0, angle.scaled(-2.0))
    }
    .copysign(x)
}

pub fn acos(x: Float) -> Float {
    let sign = Float::copysign(1.0, x);
    let (quarters, factor) = if x.abs() <= 0.5 {
        (1.0, -sign)
    } else {
        (1.0 - sign, 2.0 * sign)
    };
    turn(quarters, asin_reduced(x.abs()).scaled(factor))
}

/// The angle of the point (`run`, `rise`), or of its mirror image if `leftwards`. Neither
/// coordinate is negative, and their sum is finite and not zero.
fn angle(rise: Float, run: Float, leftwards: bool) -> Float {
    let steep = rise > run;
    let (small, large) = if steep { (run, rise) } else { (rise, run) };
    let (above, below, quarters) = if small > (consts::SQRT_2 - 1.0) * large {
        (
            Pair::ordered_sum(-large, small),
            Pair::ordered_sum(large, small),
            0.5,
        )
    } else {
        (Pair::exact(small), Pair::exact(large), 0.0)
    };
    let t = above.over(below).tidy();
    let z = t.hi * t.hi;
    let atan = Pair::new(t.hi, mla(z * t.hi, fitted::atan(z), mla(-z, t.lo, t.lo)));
    let (quarters, sign) = if steep {
        (1.0 - quarters, -1.0)
    } else {
        (quarters, 1.0)
    };
    let (quarters, sign) = if leftwards {
        (2.0 - quarters, -sign)
    } else {
        (quarters, sign)
    };
    turn(quarters, atan.scaled(sign))
}

pub fn atan(x: Float) -> Float {
    angle(
        at_most(x.abs(), const { power_of_two(2 * PRECISION) }),
        1.0,
        false,
    )
    .copysign(x)
}

pub fn atan2(y: Float, x: Float) -> Float {
    // Keeps the sum, its inverse and the residual of the division normal.
    const LIFT: Float = power_of_two(2 * PRECISION + 4);
    let (rise, run) = (y.abs(), x.abs());
    let factor = if rise + run < LIFT { LIFT } else { 0.0625 };
    let infinite = (rise == Float::INFINITY) | (run == Float::INFINITY);
    let place = |a: Float| match (infinite, a == Float::INFINITY) {
        (true, true) => 1.0,
        (true, false) => a * 0.0,
        (false, _) => a * factor,
    };
    let run = if rise == 0.0 && run == 0.0 {
        1.0
    } else {
        place(run)
    };
    angle(place(rise), run, x.is_sign_negative()).copysign(y)
}
