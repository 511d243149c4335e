//! Builds the terms of a proof, each only once, and evaluates them for a sample launch as it goes.

use aptus_core::proof::{Bounds, Given, Operation, Proof, Term, TermId};
use std::collections::HashMap;

/// The runtime evaluates every term at every launch, so past this many, a new one is [`Term::Any`].
const MOST_TERMS: usize = 2000;

/// The term for a value of which nothing is known.
pub(super) const ANY: TermId = 0;

pub(super) struct Terms {
    list: Vec<Term>,
    ids: HashMap<Term, TermId>,
    /// The bounds of each term in the [`sample`] launch, or `None` if it is empty there.
    sampled: Vec<Option<Bounds>>,
}

/// A small launch with large buffers. A check that cannot be ruled out even here depends on what the
/// kernel reads, or needs more than intervals, and would only make the proof fail for the others.
fn sample(given: Given) -> u64 {
    match given {
        Given::GlobalSize(_) => 256,
        Given::LocalSize(_) => 16,
        Given::Len(_) => 1 << 30,
        Given::Word(..) => 16,
    }
}

impl Terms {
    pub(super) fn new() -> Self {
        let mut terms = Self {
            list: Vec::new(),
            ids: HashMap::new(),
            sampled: Vec::new(),
        };
        terms.push(Term::Any);
        terms
    }

    fn push(&mut self, term: Term) -> TermId {
        let id = self.list.len() as TermId;
        self.sampled.push(term.bounds(&self.sampled, sample));
        self.list.push(term);
        self.ids.insert(term, id);
        id
    }

    pub(super) fn is_full(&self) -> bool {
        self.list.len() >= MOST_TERMS
    }

    pub(super) fn add(&mut self, term: Term) -> TermId {
        match self.ids.get(&term) {
            Some(&id) => id,
            None if self.is_full() => ANY,
            None => self.push(term),
        }
    }

    pub(super) fn constant(&mut self, number: i64) -> TermId {
        self.add(Term::Constant(number))
    }

    pub(super) fn binary(&mut self, operation: Operation, left: TermId, right: TermId) -> TermId {
        self.add(Term::Binary(operation, left, right))
    }

    pub(super) fn plus(&mut self, term: TermId, number: i64) -> TermId {
        if number == 0 {
            return term;
        }
        let number = self.constant(number);
        self.binary(Operation::Add, term, number)
    }

    /// The integers from zero to one less than `end`.
    pub(super) fn below(&mut self, end: TermId) -> TermId {
        let (zero, last) = (self.constant(0), self.plus(end, -1));
        self.binary(Operation::Union, zero, last)
    }

    pub(super) fn is_empty_in_sample(&self, term: TermId) -> bool {
        self.sampled[term as usize].is_none() && !self.is_full()
    }

    /// The proof that all of `failures` are empty, with only the terms that it needs.
    pub(super) fn into_proof(mut self, failures: &[TermId]) -> Proof {
        let union = |all, one| self.push(Term::Binary(Operation::Union, all, one));
        let Some(last) = failures.iter().copied().reduce(union) else {
            return Proof::default();
        };
        self.list.truncate(last as usize + 1);
        let mut needed = vec![false; self.list.len()];
        needed[last as usize] = true;
        for (id, term) in self.list.iter_mut().enumerate().rev() {
            if needed[id] {
                operands(term).for_each(|operand| needed[*operand as usize] = true);
            }
        }
        let (mut terms, mut new_ids) = (Vec::new(), Vec::new());
        for (mut term, is_needed) in self.list.into_iter().zip(needed) {
            new_ids.push(terms.len() as TermId);
            if is_needed {
                operands(&mut term).for_each(|operand| *operand = new_ids[*operand as usize]);
                terms.push(term);
            }
        }
        Proof { terms }
    }
}

fn operands(term: &mut Term) -> impl Iterator<Item = &mut TermId> {
    let operands = match term {
        Term::Any | Term::Constant(_) | Term::Given(_) => [None, None],
        Term::Unsigned(of, _) | Term::Signed(of, _) => [Some(of), None],
        Term::Binary(_, left, right) => [Some(left), Some(right)],
    };
    operands.into_iter().flatten()
}
