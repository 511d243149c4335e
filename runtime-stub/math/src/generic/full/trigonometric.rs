//! Sine, cosine and tangent, from x = r + q π/2 with |r| ≤ π/4.

use super::*;
use crate::target::likely;

/// Returns r, and a word whose low bits are those of q.
fn reduce(x: Float) -> (Pair, Bits) {
    let [first, second, third] = fitted::QUARTER_TURN;
    let q = Integer::nearest(x, consts::FRAC_2_PI);
    let correction = Pair::product(q.value, -second);
    let r = Pair::sum(residual(x, q.value, first), correction.hi);
    let r = Pair::ordered_sum(r.hi, r.lo + mla(q.value, -third, correction.lo));
    if likely(x.abs() < limits::TRIGONOMETRIC) {
        (r, q.low_bits)
    } else {
        reduce_huge(x)
    }
}

/// The three words of 2/π that start at bit `position` of the table.
fn window(position: u32) -> [Bits; 3] {
    // No argument passes this limit, and the compiler cannot know that.
    const LAST_START: u32 = fitted::TWO_OVER_PI.len() as u32 - 4;
    let words = &fitted::TWO_OVER_PI[(position / Bits::BITS).min(LAST_START) as usize..];
    let join =
        |high: Bits, low: Bits| high.wrapping_shl(position) | (low >> 1).wrapping_shr(!position);
    [
        join(words[0], words[1]),
        join(words[1], words[2]),
        join(words[2], words[3]),
    ]
}

/// Payne and Hanek's reduction: only three words of 2/π bear on x × 2/π modulo 4.
fn reduce_huge(x: Float) -> (Pair, Bits) {
    const WORD: u32 = Bits::BITS;
    let bits = x.abs().to_bits();
    let significand = (bits & FRACTION_MASK | const { 1 << FRACTION_BITS }) as Wide;
    let position = ((bits >> FRACTION_BITS) as u32)
        .wrapping_sub(const { BIAS as u32 + FRACTION_BITS + 2 - WORD });
    let [high, middle, low] = window(position);
    let term = |word: Bits| significand.wrapping_mul(word as Wide);
    let quarters = (term(high) << WORD)
        .wrapping_add(term(middle))
        .wrapping_add(term(low) >> WORD);
    let q =
        (quarters.wrapping_add(const { 1 << (2 * WORD - 3) }) >> const { 2 * WORD - 2 }) as Bits;

    // What is left is a signed fraction of a quarter turn. Each piece of it converts exactly.
    const PIECE: u32 = Float::MANTISSA_DIGITS;
    const UNIT: Float = power_of_two(-PRECISION);
    let fraction = quarters << 2;
    let top = ((fraction >> WORD) as Signed >> const { WORD - PIECE }) as Float * UNIT;
    let piece = |rest: Wide| (rest >> const { 2 * WORD - PIECE }) as Signed as Float;
    let middle = piece(fraction << PIECE) * (UNIT * UNIT);
    let bottom = piece(fraction << const { 2 * PIECE }) * (UNIT * UNIT * UNIT);
    let r = Pair::ordered_sum(top, middle)
        .plus(Pair::exact(bottom))
        .times(HALF_PI)
        .tidy();

    let sign = if x.is_finite() {
        Float::copysign(1.0, x)
    } else {
        Float::NAN
    };
    (r.scaled(sign), if x < 0.0 { q.wrapping_neg() } else { q })
}

/// The sine and the cosine of `r`, neither tidy.
fn sin_cos_reduced(r: Pair) -> (Pair, Pair) {
    let square = Pair::product(r.hi, r.hi);
    let z = square.hi;
    let head = Pair::ordered_sum(1.0, -0.5 * z);
    let sin = mla(z * r.hi, fitted::sin(z), r.lo * head.hi);
    let small = mla(-r.hi, r.lo, mla(-0.5, square.lo, head.lo));
    (
        Pair::new(r.hi, sin),
        Pair::new(head.hi, mla(z * z, fitted::cos(z), small)),
    )
}

/// sin(r + q π/2).
fn sin_of_quadrant(r: Pair, q: Bits) -> Float {
    let (sin, cos) = sin_cos_reduced(r);
    let value = if q & 1 == 0 { sin.value() } else { cos.value() };
    flip_sign(value, q << const { Bits::BITS - 2 })
}

pub fn sin(x: Float) -> Float {
    let (r, q) = reduce(x);
    let sin = sin_of_quadrant(r, q);
    if x == 0.0 { x } else { sin }
}

pub fn cos(x: Float) -> Float {
    let (r, q) = reduce(x);
    sin_of_quadrant(r, q.wrapping_add(1))
}

pub fn tan(x: Float) -> Float {
    let (r, q) = reduce(x);
    let (sin, cos) = sin_cos_reduced(r);
    let (sin, cos) = (sin.tidy(), cos.tidy());
    let (rise, run) = if q & 1 == 0 {
        (sin, cos)
    } else {
        (cos.scaled(-1.0), sin)
    };
    if x == 0.0 { x } else { rise.over(run).value() }
}
