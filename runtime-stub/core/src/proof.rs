//! Shows, from the sizes and values of one launch, that none of its work-items can fail certain checks.
//!
//! The build writes down what the launch must meet, as sets of integers that have to be empty. The runtime
//! works out their bounds, and where they are empty it runs the kernel without those checks.

use crate::stored::recorded;

/// The position of a term. A term refers only to earlier ones.
pub type TermId = u32;

recorded! {
    /// What a launch gives.
    #[derive(Copy, Hash)]
    pub enum Given {
        /// The work-items of the launch along this axis.
        GlobalSize(u8),
        /// The work-items of a work-group along this axis.
        LocalSize(u8),
        /// The elements of the parameter of this index.
        Len(usize),
        /// The eight bytes of the value parameter of this index, from this offset, padded with zeros.
        Word(usize, usize),
    }

    /// What two sets of integers give. Nothing wraps, and unless noted, an empty set gives an empty one.
    #[derive(Copy, Hash)]
    pub enum Operation {
        /// Their sums.
        Add,
        /// Their differences.
        Sub,
        /// Their products.
        Mul,
        /// Their quotients, rounded towards zero. No divisor is negative.
        Div,
        /// The remainders of numbers that are not negative.
        Rem,
        /// The first times two to the power of the second.
        Shl,
        /// The first, which is not negative, over two to the power of the second.
        Shr,
        /// The bits that two numbers share, neither of which is negative.
        And,
        /// The bits that either of two such numbers has, or that just one has.
        OrXor,
        /// The lesser of each pair.
        Min,
        /// The greater of each pair.
        Max,
        /// The members of either. It is empty only if both are.
        Union,
        /// The members of the first that are at most some member of the second.
        AtMost,
        /// The members of the first that are at least some member of the second.
        AtLeast,
        /// The members of the first that differ from some member of the second.
        Unequal,
        /// What a counter takes that starts at the first, and stops when it equals the second.
        Counting,
        /// The bits of two numbers that are not negative, and every bit below the highest of those.
        Fill,
    }

    /// A set of integers that holds all that some value is in any work-item, up to wrapping.
    #[derive(Copy, Hash)]
    pub enum Term {
        /// Every integer.
        Any,
        /// One integer.
        Constant(i64),
        /// One integer that the launch gives.
        Given(Given),
        /// A term's members as an unsigned integer of this many bits holds them.
        Unsigned(TermId, u8),
        /// A term's members as a signed integer of this many bits holds them.
        Signed(TermId, u8),
        /// An operation on two terms.
        Binary(Operation, TermId, TermId),
    }

    /// Terms, of which the last holds the values with which a work-item would fail a check.
    #[derive(Default)]
    pub struct Proof {
        /// None, if there is nothing to prove.
        pub terms: Vec<Term>,
    }
}

impl Proof {
    /// Whether no work-item of the launch that gives these values can fail the checks.
    /// `bounds` is room to work in.
    pub fn holds(&self, given: impl Fn(Given) -> u64, bounds: &mut Vec<Option<Bounds>>) -> bool {
        bounds.clear();
        for term in &self.terms {
            bounds.push(term.bounds(bounds, &given));
        }
        bounds.last() == Some(&None)
    }
}

/// The least and the greatest that the members of a set can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds(pub i128, pub i128);

impl Term {
    /// Its bounds, or `None` if it is empty. `earlier` has those of the terms before it.
    pub fn bounds(
        self,
        earlier: &[Option<Bounds>],
        given: impl Fn(Given) -> u64,
    ) -> Option<Bounds> {
        let of = |term: TermId| earlier[term as usize];
        match self {
            Self::Any => Some(Bounds::ANY),
            Self::Constant(number) => Some(Bounds::only(number.into())),
            Self::Given(what) => Some(Bounds::only(given(what).into())),
            Self::Unsigned(term, bits) => Some(of(term)?.wrapped(0, bits)),
            Self::Signed(term, bits) => Some(of(term)?.wrapped(-1 << (bits - 1), bits)),
            Self::Binary(operation, left, right) => match (of(left), of(right)) {
                (Some(left), Some(right)) => {
                    Some(operation.apply(left, right)).filter(|&Bounds(least, most)| least <= most)
                }
                (left, right) => left.or(right).filter(|_| operation == Operation::Union),
            },
        }
    }
}

impl Bounds {
    /// Every integer: an end that is this far from zero stands for no end at all.
    pub const ANY: Self = Self(-1 << 100, 1 << 100);

    /// One integer.
    pub fn only(number: i128) -> Self {
        Self(number, number)
    }

    /// The sums of their members.
    pub fn plus(self, other: Self) -> Self {
        let end = |one: i128, other: i128, open: i128| match one == open || other == open {
            true => open,
            false => one + other,
        };
        Self(
            end(self.0, other.0, Self::ANY.0),
            end(self.1, other.1, Self::ANY.1),
        )
        .limited()
    }

    /// The products of their members.
    pub fn times(self, other: Self) -> Self {
        self.corners(other, |left, right| Some(left.saturating_mul(right)))
    }

    /// Opens the ends that have gone too far.
    fn limited(self) -> Self {
        let Self(least, most) = Self::ANY;
        Self(self.0.clamp(least, most - 1), self.1.clamp(least + 1, most))
    }

    fn is_open(self) -> bool {
        self.0 == Self::ANY.0 || self.1 == Self::ANY.1
    }

    /// Moved by a multiple of `2^bits` into the `2^bits` integers from `first`, or else all of those.
    fn wrapped(self, first: i128, bits: u8) -> Self {
        let (last, moved) = (first + (1 << bits) - 1, (self.0 - first) >> bits << bits);
        match self.1 - moved <= last && !self.is_open() {
            true => Self(self.0 - moved, self.1 - moved),
            false => Self(first, last),
        }
    }

    /// For an operation whose extremes are at those of its operands.
    fn corners(self, other: Self, apply: impl Fn(i128, i128) -> Option<i128>) -> Self {
        let found = || {
            let first = apply(self.0, other.0)?;
            if self.0 == self.1 && other.0 == other.1 {
                return Some(Self::only(first));
            }
            let (second, third) = (apply(self.0, other.1)?, apply(self.1, other.0)?);
            let last = apply(self.1, other.1)?;
            let least = first.min(second).min(third).min(last);
            Some(Self(least, first.max(second).max(third).max(last)))
        };
        found().map_or(Self::ANY, Self::limited)
    }
}

impl Operation {
    /// The least exceeds the greatest if the result is empty.
    fn apply(self, left: Bounds, right: Bounds) -> Bounds {
        let power = |exponent: i128| (0..64).contains(&exponent).then(|| 1i128 << exponent);
        let fill = |bits: i128| (1 << (128 - bits.max(0).leading_zeros())) - 1;
        match self {
            Self::Add => left.plus(right),
            Self::Sub => left.plus(Bounds(-right.1, -right.0)),
            Self::Mul => left.times(right),
            Self::Div | Self::Shr | Self::OrXor | Self::Fill if left.is_open() => Bounds::ANY,
            Self::Div if right.0 <= 0 => Bounds::ANY,
            Self::Div => left.corners(right, i128::checked_div),
            Self::Rem if left.0 == left.1 && right.0 == right.1 && right.0 > 0 => {
                Bounds::only(left.0 % right.0)
            }
            Self::Rem if left.1 < right.0 => left,
            Self::Rem => Bounds(0, left.1.min(right.1 - 1).max(0)),
            Self::Shl => left.corners(right, |left, right| left.checked_mul(power(right)?)),
            Self::Shr => left.corners(right, |left, right| Some(left / power(right)?)),
            Self::And if left.0 == left.1 && right.0 == right.1 => Bounds::only(left.0 & right.0),
            Self::And => Bounds(0, left.1.min(right.1)),
            Self::OrXor => Bounds(0, fill(left.1 | right.1)),
            Self::Fill => Bounds(fill(left.0 | right.0), fill(left.1 | right.1)),
            Self::Min => Bounds(left.0.min(right.0), left.1.min(right.1)),
            Self::Max => Bounds(left.0.max(right.0), left.1.max(right.1)),
            Self::Union => Bounds(left.0.min(right.0), left.1.max(right.1)),
            Self::AtMost => Bounds(left.0, left.1.min(right.1)),
            Self::AtLeast => Bounds(left.0.max(right.0), left.1),
            Self::Unequal => {
                let is_right = |end| i128::from(right == Bounds::only(end));
                Bounds(left.0 + is_right(left.0), left.1 - is_right(left.1))
            }
            Self::Counting if left.1 < right.0 => Bounds(left.0, right.1 - 1),
            Self::Counting => Bounds::ANY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Bounds, Operation::*, Term};

    fn ranges(numbers: std::ops::Range<i128>) -> impl Iterator<Item = Bounds> + Clone {
        let end = numbers.end;
        numbers.flat_map(move |least| (least..end).map(move |most| Bounds(least, most)))
    }

    fn holds(bounds: Option<Bounds>, member: i128) -> bool {
        bounds.is_some_and(|Bounds(least, most)| (least..=most).contains(&member))
    }

    #[test]
    fn bounds_hold_every_result() {
        type Results = fn(i128, i128) -> Vec<i128>;
        let operations: [(_, _, Results); 17] = [
            (Add, -4, |a, b| vec![a + b]),
            (Sub, -4, |a, b| vec![a - b]),
            (Mul, -4, |a, b| vec![a * b]),
            (Div, 0, |a, b| Vec::from_iter(a.checked_div(b))),
            (Fill, 0, |a, b| {
                vec![(((a | b) + 1) as u64).next_power_of_two() as i128 - 1]
            }),
            (Rem, 0, |a, b| Vec::from_iter(a.checked_rem(b))),
            (Shl, -4, |a, b| Vec::from_iter((b >= 0).then(|| a << b))),
            (Shr, 0, |a, b| vec![a >> b]),
            (And, 0, |a, b| vec![a & b]),
            (OrXor, 0, |a, b| vec![a | b, a ^ b]),
            (Min, -4, |a, b| vec![a.min(b)]),
            (Max, -4, |a, b| vec![a.max(b)]),
            (Union, -4, |a, b| vec![a, b]),
            (AtMost, -4, |a, b| Vec::from_iter((a <= b).then_some(a))),
            (AtLeast, -4, |a, b| Vec::from_iter((a >= b).then_some(a))),
            (Unequal, -4, |a, b| Vec::from_iter((a != b).then_some(a))),
            (Counting, 0, |a, b| {
                (a..if a < b { b } else { 99 }).collect()
            }),
        ];
        for (operation, first, results) in operations {
            let all = ranges(first..first + 10);
            for (left, right) in all.clone().flat_map(|a| all.clone().map(move |b| (a, b))) {
                let bounds =
                    Term::Binary(operation, 0, 1).bounds(&[Some(left), Some(right)], |_| 0);
                let pairs =
                    (left.0..=left.1).flat_map(|a| (right.0..=right.1).map(move |b| (a, b)));
                for result in pairs.flat_map(|(a, b)| results(a, b)) {
                    assert!(holds(bounds, result), "{operation:?} {left:?} {right:?}");
                }
            }
        }
    }

    #[test]
    fn bounds_wrap_as_integers_do() {
        for range in ranges(-20..20) {
            let wrapped = |term: Term| term.bounds(&[Some(range)], |_| 0);
            for member in range.0..=range.1 {
                assert!(holds(wrapped(Term::Unsigned(0, 3)), member & 7));
                assert!(holds(wrapped(Term::Signed(0, 3)), ((member + 4) & 7) - 4));
            }
        }
        let large = [Some(Bounds(0, u64::MAX.into()))];
        let square = Term::Binary(Mul, 0, 0).bounds(&large, |_| 0);
        assert_eq!(Term::Unsigned(0, 64).bounds(&[square], |_| 0), large[0]);
    }

    #[test]
    fn an_end_that_has_gone_too_far_stays_open() {
        let huge = Bounds::only(1 << 99).times(Bounds::only(1 << 99));
        assert_eq!(huge.1, Bounds::ANY.1);
        assert_eq!(huge.plus(Bounds::only(-5)).1, Bounds::ANY.1);
        assert_eq!(Sub.apply(huge, huge), Bounds::ANY);
        assert_eq!(Div.apply(huge, Bounds::only(1 << 90)), Bounds::ANY);
        assert_eq!(huge.wrapped(0, 8), Bounds(0, 255));
    }
}
