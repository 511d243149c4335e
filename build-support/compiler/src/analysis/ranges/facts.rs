//! What the branches that lead to a block say of its values.

use crate::analysis::cfg::{BlockId, Cfg, Exit, Operand};
use aptus_llvm::{IntPredicate, Opcode, TypeKind};

/// Bounds the work on deep conditions and long chains of branches.
const MOST_FACTS: usize = 48;

/// A comparison that is true.
#[derive(Clone, Copy)]
pub(super) struct Fact<'c> {
    pub(super) predicate: IntPredicate,
    pub(super) sides: [Operand<'c>; 2],
}

/// All that is known at some place: a fact and those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Known(Option<usize>);

pub(super) struct Facts<'f, 'c> {
    cfg: &'f Cfg<'c>,
    chains: Vec<(Fact<'c>, Known)>,
    at_blocks: Vec<Known>,
}

/// What it takes for a condition to have some value.
pub(super) enum Parts<'c> {
    Comparison(Fact<'c>),
    /// Both have that value.
    Both([Operand<'c>; 2]),
    /// One of them has.
    Either([Operand<'c>; 2]),
    Unknown,
}

pub(super) fn parts<'c>(cfg: &Cfg<'c>, condition: Operand<'c>, truth: bool) -> Parts<'c> {
    let Some(inst) = condition.inst.map(|id| &cfg.insts[id]) else {
        return Parts::Unknown;
    };
    match (inst.opcode, &inst.operands[..]) {
        (Opcode::ICmp, &[left, right])
            if matches!(left.value.ty().kind(), TypeKind::Int(..=64)) =>
        {
            let predicate = inst.value.int_predicate();
            Parts::Comparison(Fact {
                predicate: if truth {
                    predicate
                } else {
                    predicate.negated()
                },
                sides: [left, right],
            })
        }
        (Opcode::Freeze, &[frozen]) => parts(cfg, frozen, truth),
        (Opcode::Xor, &[inner, one]) if one.value.as_u64() == Some(1) => {
            match parts(cfg, inner, !truth) {
                comparison @ Parts::Comparison(_) => comparison,
                _ => Parts::Unknown,
            }
        }
        (_, operands) => inst
            .value
            .connective()
            .map_or(Parts::Unknown, |(opcode, sides)| {
                let pair = sides.map(|index| operands[index]);
                match (opcode == Opcode::And) == truth {
                    true => Parts::Both(pair),
                    false => Parts::Either(pair),
                }
            }),
    }
}

impl<'f, 'c> Facts<'f, 'c> {
    pub(super) fn new(cfg: &'f Cfg<'c>) -> Self {
        let mut facts = Self {
            cfg,
            chains: Vec::new(),
            at_blocks: Vec::new(),
        };
        for (id, block) in cfg.blocks.iter().enumerate() {
            // What holds on the way into a loop holds all through it.
            let ways_in = block.predecessors.iter().filter(|&&from| from < id);
            let each: Vec<_> = ways_in.map(|&from| facts.on_way(from, id)).collect();
            let known = each
                .into_iter()
                .reduce(|one, other| facts.shared(one, other));
            facts.at_blocks.push(known.unwrap_or_default());
        }
        facts
    }

    pub(super) fn at(&self, block: BlockId) -> Known {
        self.at_blocks[block]
    }

    /// A check adds nothing, so that the checks of one block and the next share their terms.
    pub(super) fn on_way(&mut self, from: BlockId, to: BlockId) -> Known {
        match self.cfg.blocks[from].exit {
            Exit::Branch {
                condition, then, ..
            } => self.assuming(self.at(from), condition, then == to),
            _ => self.at(from),
        }
    }

    pub(super) fn assuming(
        &mut self,
        mut known: Known,
        condition: Operand<'c>,
        truth: bool,
    ) -> Known {
        let mut pending = vec![condition];
        for _ in 0..MOST_FACTS {
            match pending.pop().map(|part| parts(self.cfg, part, truth)) {
                None => break,
                Some(Parts::Both(pair)) => pending.extend(pair),
                Some(Parts::Comparison(fact)) => {
                    self.chains.push((fact, known));
                    known = Known(Some(self.chains.len() - 1));
                }
                Some(Parts::Either(_) | Parts::Unknown) => {}
            }
        }
        known
    }

    /// The latest facts, from the last backwards, each with what was known before it.
    pub(super) fn latest(&self, known: Known) -> Vec<(Fact<'c>, Known)> {
        let link = |known: Known| Some(self.chains[known.0?]);
        let chain = std::iter::successors(link(known), |&(_, earlier)| link(earlier));
        chain.take(MOST_FACTS).collect()
    }

    fn shared(&self, mut one: Known, mut other: Known) -> Known {
        while one != other {
            let later = if one.0 > other.0 {
                &mut one
            } else {
                &mut other
            };
            *later = self.chains[later.0.expect("it is the greater")].1;
        }
        one
    }
}
