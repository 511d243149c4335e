//! Functions that get about half the bits right: the methods of `fast`, with short polynomials.

use super::fast::{Grade, cap, exp2_of_product, odd};
use super::float::{is_positive_normal, split_near_one};
use super::{Attempt, Bits, Float, consts, fitted, fma, limits};

struct Coarse;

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

    fn reduced_sin(r: Float) -> Float {
        let sin = odd(r, fitted::low_sin);
        // The `f32` polynomial never rounds past 1, as the check of every argument shows.
        if Bits::BITS == 32 { sin } else { cap(sin) }
    }

    fn tan_series(z: Float) -> Float {
        fitted::low_tan(z)
    }
}

pub fn sin(x: Float) -> Attempt {
    Coarse::sin(x)
}

pub fn cos(x: Float) -> Attempt {
    Coarse::cos(x)
}

pub fn tan(x: Float) -> Attempt {
    Coarse::tan(x)
}

pub fn exp(x: Float) -> Attempt {
    exp2_of_product(x, consts::LOG2_E, fitted::low_exp2)
}

pub fn exp2(x: Float) -> Attempt {
    exp2_of_product(x, 1.0, fitted::low_exp2)
}

pub fn exp10(x: Float) -> Attempt {
    exp2_of_product(x, consts::LOG2_10, fitted::low_exp2)
}

/// log2 x for a positive normal `x`, given P in log2(1 + f) = f P(f).
fn log2_with(x: Float, series: impl Fn(Float) -> Float) -> Float {
    let (f, e) = split_near_one(x);
    fma(f, series(f), e as Float)
}

fn scaled_log2(x: Float, factor: Float) -> Attempt {
    Attempt::when(
        is_positive_normal(x),
        log2_with(x, fitted::low_log2) * factor,
    )
}

pub fn log(x: Float) -> Attempt {
    scaled_log2(x, consts::LN_2)
}

pub fn log2(x: Float) -> Attempt {
    scaled_log2(x, 1.0)
}

pub fn log10(x: Float) -> Attempt {
    scaled_log2(x, consts::LOG10_2)
}

pub fn pow(x: Float, y: Float) -> Attempt {
    exp2(y * log2_with(x, fitted::low_pow_log2)).only_if(is_positive_normal(x))
}
