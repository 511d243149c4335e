//! Functions that get about half the bits right: the paths of `fast`, with short polynomials.

use super::angles::{self, Coarse};
use super::fast::{self, EXP_RANGE, EXP2_RANGE, EXP10_RANGE, is_ordinary, within};
use super::float::split_near_one;
use super::{Float, consts, fitted, fma, high};

pub fn sin(x: Float) -> Float {
    angles::sin::<Coarse>(x)
}

pub fn cos(x: Float) -> Float {
    angles::cos::<Coarse>(x)
}

pub fn tan(x: Float) -> Float {
    angles::tan::<Coarse>(x)
}

fn exp2_of_product(x: Float, log2_base: Float) -> Float {
    fast::exp2_of_product(x, log2_base, fitted::low_exp2)
}

pub fn exp(x: Float) -> Float {
    if within(x, EXP_RANGE) {
        exp2_of_product(x, consts::LOG2_E)
    } else {
        high::exp(x)
    }
}

pub fn exp2(x: Float) -> Float {
    if within(x, EXP2_RANGE) {
        exp2_of_product(x, 1.0)
    } else {
        high::exp2(x)
    }
}

pub fn exp10(x: Float) -> Float {
    if within(x, EXP10_RANGE) {
        exp2_of_product(x, consts::LOG2_10)
    } else {
        high::exp10(x)
    }
}

/// log2 x for a positive normal `x`, given P in log2(1 + f) = f P(f).
fn log2_with(x: Float, polynomial: impl Fn(Float) -> Float) -> Float {
    let (f, e) = split_near_one(x);
    fma(f, polynomial(f), e as Float)
}

pub fn log(x: Float) -> Float {
    if is_ordinary(x) {
        log2_with(x, fitted::low_log2) * consts::LN_2
    } else {
        high::log(x)
    }
}

pub fn log2(x: Float) -> Float {
    if is_ordinary(x) {
        log2_with(x, fitted::low_log2)
    } else {
        high::log2(x)
    }
}

pub fn log10(x: Float) -> Float {
    if is_ordinary(x) {
        log2_with(x, fitted::low_log2) * consts::LOG10_2
    } else {
        high::log10(x)
    }
}

pub fn pow(x: Float, y: Float) -> Float {
    let exponent = y * log2_with(x, fitted::low_pow_log2);
    if is_ordinary(x) & within(exponent, EXP2_RANGE) {
        exp2_of_product(exponent, 1.0)
    } else {
        high::pow(x, y)
    }
}
