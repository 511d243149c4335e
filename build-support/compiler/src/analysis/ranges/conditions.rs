//! What a result of the analysis asks of a launch, and how that becomes a proof.
//!
//! A [`Condition`] is a list of inequalities `slack + constant >= 0`, all of which must hold. A *slack* is the greatest
//! of several lower bounds, each of which counts only if a condition of its own holds. Inequalities with the same slack
//! merge into the strictest, so the checks of an unrolled loop cost a launch no more than one.

use super::polynomial::Polynomial;
use super::terms::Terms;
use aptus_core::proof::{Operation, TermId};
use std::collections::HashMap;

type SlackId = usize;

/// An inequality with a constant this large only rules out overflow, so few launches fail it.
const HEADROOM: i128 = 1 << 30;

/// The default asks nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Condition(Vec<(SlackId, i128)>);

impl Condition {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn and(mut self, other: &Self) -> Self {
        for &(slack, constant) in &other.0 {
            match self.0.binary_search_by_key(&slack, |it| it.0) {
                Ok(at) => self.0[at].1 = self.0[at].1.min(constant),
                Err(at) => self.0.insert(at, (slack, constant)),
            }
        }
        self
    }

    /// Whether nearly every launch that meets `other` meets this too.
    pub(super) fn is_as_likely_as(&self, other: &Self) -> bool {
        let is_implied = |it: &(_, i128)| it.1 >= HEADROOM || other.0.contains(it);
        self.0.iter().all(is_implied)
    }
}

/// How near a bound is likely to come to the truth. To ask a launch for more than it needs would fail the whole proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Precision {
    /// It is good enough for a bounds check.
    #[default]
    Tight,
    /// It may be a little off, which does not matter to whether a value fits a type.
    Rough,
    /// It knows of some data only what its type can hold. That suits a test for overflow, which leaves much room.
    Loose,
}

/// A number that the launch can compute, and that something is never below.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct LowerBound {
    pub(super) value: Polynomial,
    pub(super) condition: Condition,
    pub(super) precision: Precision,
}

#[derive(Default)]
pub(super) struct Slacks {
    list: Vec<Vec<LowerBound>>,
    ids: HashMap<Vec<LowerBound>, SlackId>,
    failures: HashMap<(SlackId, i128), TermId>,
}

impl Slacks {
    /// The condition that one of `bounds` is valid and not negative. There is at least one.
    pub(super) fn any_of(&mut self, mut bounds: Vec<LowerBound>) -> Condition {
        let (_, constant) = bounds[0].value.split_constant();
        for bound in &mut bounds {
            bound.value = &bound.value + -constant;
        }
        let shared = match &mut bounds[..] {
            [only] => std::mem::take(&mut only.condition),
            _ => Condition::default(),
        };
        let id = *self.ids.entry(bounds).or_insert_with_key(|bounds| {
            self.list.push(bounds.clone());
            self.list.len() - 1
        });
        shared.and(&Condition(vec![(id, constant)]))
    }

    /// A term that is empty in the launches that meet `condition`, or `None` if all do.
    pub(super) fn failure(&mut self, terms: &mut Terms, condition: &Condition) -> Option<TermId> {
        let each = Vec::from_iter(condition.0.iter().map(|&it| self.violation(terms, it)));
        (each.into_iter()).reduce(|all, one| terms.binary(Operation::Union, all, one))
    }

    fn violation(&mut self, terms: &mut Terms, inequality: (SlackId, i128)) -> TermId {
        if let Some(&known) = self.failures.get(&inequality) {
            return known;
        }
        let mut all = None;
        for bound in self.list[inequality.0].clone() {
            let (value, constant) = bound.value.split_constant();
            let value = terms.of(&value);
            let too_low = terms.constant(-1 - constant - inequality.1);
            let mut one = terms.binary(Operation::AtMost, value, too_low);
            if let Some(invalid) = self.failure(terms, &bound.condition) {
                one = terms.binary(Operation::Union, one, invalid);
            }
            // A sum is empty if either operand is.
            all = Some(all.map_or(one, |all| terms.binary(Operation::Add, all, one)));
        }
        let all = all.expect("a slack has a bound");
        self.failures.insert(inequality, all);
        all
    }
}
