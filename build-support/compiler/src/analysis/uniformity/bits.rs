//! What is known of each bit of an integer across the lanes of a sub-group.
//!
//! This is the known-bits analysis of a compiler, with a value for each lane. Operations are built
//! from gates, as in hardware, so each is sound if the gates are. With 32 lanes and aligned groups:
//!
//! | value | bits 5 and up | bits 0 to 4 |
//! |---|---|---|
//! | `index` | uniform | known: the lane's number |
//! | `index / 32` | uniform | uniform |
//! | `rows * 32` | uniform | known: zero |
//!
//! `index < rows * 32` is then uniform, because no lane borrows from bit 5, and `index < 20` is not.

use std::ops::{BitAnd, BitOr, BitXor, Not};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bit {
    /// Its value in each of 64 lanes. A smaller sub-group is repeated to fill them.
    Known(u64),
    /// Not known, but the same in all lanes.
    Uniform,
    Varying,
}

use Bit::{Known, Uniform, Varying};

const ZERO: Bit = Known(0);
const ONE: Bit = Known(u64::MAX);

impl Bit {
    fn is_uniform(self) -> bool {
        matches!(self, ZERO | ONE | Uniform)
    }

    /// Some function of the two bits.
    fn mix(self, other: Self) -> Self {
        match self.is_uniform() && other.is_uniform() {
            true => Uniform,
            false => Varying,
        }
    }

    /// One or the other, and the same one in all lanes.
    fn join(self, other: Self) -> Self {
        if self == other { self } else { self.mix(other) }
    }

    fn select(self, then: Self, otherwise: Self) -> Self {
        match self {
            ONE => then,
            ZERO => otherwise,
            Uniform => then.join(otherwise),
            _ => self & then | !self & otherwise | then & otherwise,
        }
    }
}

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Known(lanes) => Known(!lanes),
            _ => self,
        }
    }
}

impl BitAnd for Bit {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        match (self, other) {
            (Known(one), Known(other)) => Known(one & other),
            (ZERO, _) | (_, ZERO) => ZERO,
            _ => self.mix(other),
        }
    }
}

impl BitOr for Bit {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl BitXor for Bit {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self & !other | !self & other
    }
}

/// The bits of an integer, lowest first. The operands of an operation have one width, and it wraps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Bits(Vec<Bit>);

impl Bits {
    pub(super) fn all(bit: Bit, width: usize) -> Self {
        Self(vec![bit; width])
    }

    pub(super) fn constant(value: u64, width: usize) -> Self {
        let bit = |place| match value.unbounded_shr(place as u32) & 1 {
            0 => ZERO,
            _ => ONE,
        };
        Self((0..width).map(bit).collect())
    }

    /// The 64-bit number of each lane, in a sub-group of `lanes`, which is a power of two up to 64.
    pub(super) fn lane(lanes: u64) -> Self {
        let bit = |place: u32| {
            let is_set = |lane: &u64| (lane % lanes) >> place & 1 == 1;
            Known((0..64).filter(is_set).map(|lane| 1 << lane).sum())
        };
        Self((0..64).map(bit).collect())
    }

    pub(super) fn width(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.0.iter().all(|bit| bit.is_uniform())
    }

    /// The same value, now that its lanes are known to agree.
    pub(super) fn assume_uniform(&self) -> Self {
        self.map(|bit| if bit == Varying { Uniform } else { bit })
    }

    /// One or the other, and the same one in all lanes.
    pub(super) fn join(&self, other: &Self) -> Self {
        self.zip(other, Bit::join)
    }

    /// Like [`join`](Self::join), but it also forgets the constants above the first bit that changes.
    /// Otherwise a loop's counter would lose one of them at each pass of the analysis.
    pub(super) fn widen(&self, next: &Self) -> Self {
        let mut has_changed = false;
        self.zip(next, |old, next| {
            let new = old.join(next);
            has_changed |= new != old;
            match has_changed && new.is_uniform() {
                true => Uniform,
                false => new,
            }
        })
    }

    pub(super) fn map(&self, gate: impl Fn(Bit) -> Bit) -> Self {
        Self(self.0.iter().copied().map(gate).collect())
    }

    pub(super) fn zip(&self, other: &Self, mut gate: impl FnMut(Bit, Bit) -> Bit) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        Self(pairs.map(|(&one, &other)| gate(one, other)).collect())
    }

    /// `self` is the condition.
    pub(super) fn select(&self, then: &Self, otherwise: &Self) -> Self {
        then.zip(otherwise, |then, otherwise| {
            self.0[0].select(then, otherwise)
        })
    }

    pub(super) fn resize(&self, width: usize, sign: Sign) -> Self {
        let mut bits = self.0.clone();
        bits.resize(width, self.extension(sign));
        Self(bits)
    }

    /// The value with another bit on top, as a value and its overflow flag are kept.
    pub(super) fn with_flag(mut self, flag: Bit) -> Self {
        self.0.push(flag);
        self
    }

    pub(super) fn top(&self) -> Bit {
        self.0[self.width() - 1]
    }

    /// The sum, and the carry out of it.
    pub(super) fn add(&self, other: &Self) -> (Self, Bit) {
        let mut carry = ZERO;
        let sum = self.zip(other, |one, other| {
            let sum = one ^ other ^ carry;
            carry = one & other | one & carry | other & carry;
            sum
        });
        (sum, carry)
    }

    /// The difference, and the borrow out of it.
    pub(super) fn sub(&self, other: &Self) -> (Self, Bit) {
        let (inverse, borrow) = self.map(Bit::not).add(other);
        (inverse.map(Bit::not), borrow)
    }

    pub(super) fn mul(&self, other: &Self) -> Self {
        let places = (0..self.width()).filter(|&place| other.0[place] != ZERO);
        places.fold(Self::all(ZERO, self.width()), |sum, place| {
            let term = self.moved_up(place).map(|bit| bit & other.0[place]);
            sum.add(&term).0
        })
    }

    pub(super) fn shift_left(&self, amount: &Self) -> Self {
        self.shift(amount, Self::moved_up)
    }

    pub(super) fn shift_right(&self, amount: &Self, sign: Sign) -> Self {
        self.shift(amount, |value, places| value.moved_down(places, sign))
    }

    /// The unsigned quotient and remainder.
    pub(super) fn divide(&self, divisor: &Self) -> (Self, Self) {
        // A power of two divides out by a shift, which moves the low bits to the remainder.
        let zeros = divisor.0.iter().take_while(|&&bit| bit == ZERO).count();
        let [high, rest] = [self, divisor].map(|value| value.moved_down(zeros, Sign::Unsigned));
        let width = self.width();
        let (quotient, mut remainder) = if rest == Self::constant(1, width) {
            (high, Self::all(ZERO, width))
        } else {
            let unknown = Self::all(high.summary().mix(rest.summary()), width);
            (unknown.clone(), unknown.moved_up(zeros))
        };
        remainder.0[..zeros].copy_from_slice(&self.0[..zeros]);
        (quotient, remainder)
    }

    pub(super) fn equals(&self, other: &Self) -> Bit {
        let differences = self.zip(other, Bit::bitxor);
        !differences.0.into_iter().fold(ZERO, Bit::bitor)
    }

    pub(super) fn is_less(&self, other: &Self, sign: Sign) -> Bit {
        let [one, other] = [self, other].map(|value| {
            let mut biased = value.clone();
            if sign == Sign::Signed {
                biased.0[value.width() - 1] = !value.top();
            }
            biased
        });
        one.sub(&other).1
    }

    /// The lesser and the greater.
    pub(super) fn sort(&self, other: &Self, sign: Sign) -> (Self, Self) {
        let is_less = Self::all(self.is_less(other, sign), 1);
        // Low bits only break ties, so high bits on which the lanes of both values agree stay so.
        let agree = |&place: &usize| self.0[place].is_uniform() && other.0[place].is_uniform();
        let choose = |then, otherwise| {
            let mut chosen = is_less.select(then, otherwise);
            for place in (0..self.width()).rev().take_while(agree) {
                chosen.0[place] = self.0[place].join(other.0[place]);
            }
            chosen
        };
        (choose(self, other), choose(other, self))
    }

    /// Some function of all the bits.
    fn summary(&self) -> Bit {
        self.0.iter().copied().fold(Uniform, Bit::mix)
    }

    fn extension(&self, sign: Sign) -> Bit {
        match sign {
            Sign::Signed => self.top(),
            Sign::Unsigned => ZERO,
        }
    }

    fn moved_up(&self, places: usize) -> Self {
        let bits = std::iter::repeat_n(ZERO, places).chain(self.0.iter().copied());
        Self(bits.take(self.width()).collect())
    }

    fn moved_down(&self, places: usize, sign: Sign) -> Self {
        let mut bits = self.0[places..].to_vec();
        bits.resize(self.width(), self.extension(sign));
        Self(bits)
    }

    /// A barrel shifter. A shift by the width or more is poison, so it ignores the amount's high bits.
    fn shift(&self, amount: &Self, by: impl Fn(&Self, usize) -> Self) -> Self {
        let stages = (0..).take_while(|stage| 1 << stage < self.width());
        stages.fold(self.clone(), |value, stage| {
            Self::all(amount.0[stage], 1).select(&by(&value, 1 << stage), &value)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

#[cfg(test)]
mod tests {
    use super::Sign::{Signed, Unsigned};
    use super::*;
    use fastrand::Rng;

    /// Some knowledge of a byte, and a byte for each lane of which it is true.
    fn sample(random: &mut Rng) -> (Bits, [u8; 64]) {
        let (lane, low) = (Bits::lane(1 << random.u32(..4)), random.usize(..5));
        let (high, mut values) = (random.usize(..4), [0; 64]);
        let bit = |place: usize| {
            let bit = match if place < low { random.usize(..8) } else { high } {
                0 => ZERO,
                1 | 2 => Uniform,
                3 => [ZERO, ONE][random.usize(..2)],
                4 => Varying,
                _ => lane.0[place],
            };
            let lanes = match bit {
                Known(lanes) => lanes,
                Uniform => [0, u64::MAX][random.usize(..2)],
                Varying => random.u64(..),
            };
            for (lane, value) in values.iter_mut().enumerate() {
                *value |= u8::from(lanes >> lane & 1 == 1) << place;
            }
            bit
        };
        (Bits((0..8).map(bit).collect()), values)
    }

    #[test]
    fn what_each_operation_claims_is_true_of_real_lanes() {
        let mut random = Rng::with_seed(1);
        for _ in 0..2000 {
            let ((a, xs), (b, ys)) = (sample(&mut random), sample(&mut random));
            let check = |claim: Bits, operation: fn(u8, u8) -> u8| {
                for (place, &bit) in claim.0.iter().enumerate() {
                    let result = |lane: usize| operation(xs[lane], ys[lane]) >> place & 1;
                    let real = Known((0..64).map(|lane| u64::from(result(lane)) << lane).sum());
                    assert_eq!(bit.join(real), bit, "{a:?} and {b:?} gave {claim:?}");
                }
            };
            let flag = |bit| Bits::all(bit, 1);
            check(a.add(&b).0, u8::wrapping_add);
            check(flag(a.add(&b).1), |x, y| x.overflowing_add(y).1.into());
            check(a.sub(&b).0, u8::wrapping_sub);
            check(a.mul(&b), u8::wrapping_mul);
            check(a.shift_left(&b), |x, y| x << (y & 7));
            check(a.shift_right(&b, Unsigned), |x, y| x >> (y & 7));
            check(a.shift_right(&b, Signed), |x, y| (x as i8 >> (y & 7)) as u8);
            check(flag(a.equals(&b)), |x, y| (x == y).into());
            check(flag(a.is_less(&b, Unsigned)), |x, y| (x < y).into());
            check(flag(a.is_less(&b, Signed)), |x, y| {
                (y as i8 > x as i8).into()
            });
            check(a.sort(&b, Unsigned).0, u8::min);
            check(a.sort(&b, Signed).1, |x, y| (x as i8).max(y as i8) as u8);
            check(a.select(&a, &b), |x, y| if x & 1 == 1 { x } else { y });
            check(a.widen(&b), |x, _| x);
            check(a.widen(&b), |_, y| y);
            if !ys.contains(&0) {
                check(a.divide(&b).0, |x, y| x / y);
                check(a.divide(&b).1, |x, y| x % y);
            }
        }
    }
}
