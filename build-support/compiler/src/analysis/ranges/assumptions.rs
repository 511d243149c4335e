//! The comparisons that are known to be true in each block, because of the branches that lead to it.
//!
//! They form a tree, in which each comparison points to those that were assumed before it. A block gets the common
//! ancestor of what its incoming edges assume.

use crate::analysis::cfg::{BlockId, Cfg, Exit, Operand};
use aptus_llvm::{IntPredicate, Opcode, TypeKind};

/// Bounds the work on deep conditions and long chains of branches.
const MOST_ASSUMPTIONS: usize = 48;

/// A comparison that is true.
#[derive(Clone, Copy)]
pub(super) struct Comparison<'c> {
    pub(super) predicate: IntPredicate,
    pub(super) sides: [Operand<'c>; 2],
}

/// All that is assumed at some place, as the index of the latest comparison in the tree.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Assumed(Option<usize>);

pub(super) struct Assumptions<'f, 'c> {
    cfg: &'f Cfg<'c>,
    tree: Vec<(Comparison<'c>, Assumed)>,
    at_blocks: Vec<Assumed>,
}

/// What it takes for a condition to be true, or to be false.
pub(super) enum Decomposed<'c> {
    Comparison(Comparison<'c>),
    /// Both operands have that value.
    Both([Operand<'c>; 2]),
    /// At least one operand has that value.
    Either([Operand<'c>; 2]),
    Unknown,
}

pub(super) fn decompose<'c>(cfg: &Cfg<'c>, condition: Operand<'c>, truth: bool) -> Decomposed<'c> {
    let Some(inst) = condition.inst.map(|id| &cfg.insts[id]) else {
        return Decomposed::Unknown;
    };
    match (inst.opcode, &inst.operands[..]) {
        (Opcode::ICmp, &[left, right])
            if matches!(left.value.ty().kind(), TypeKind::Int(..=64)) =>
        {
            let predicate = inst.value.int_predicate();
            let predicate = if truth {
                predicate
            } else {
                predicate.negated()
            };
            let sides = [left, right];
            Decomposed::Comparison(Comparison { predicate, sides })
        }
        (Opcode::Freeze, &[frozen]) => decompose(cfg, frozen, truth),
        (Opcode::Xor, &[inner, one]) if one.value.as_u64() == Some(1) => {
            match decompose(cfg, inner, !truth) {
                comparison @ Decomposed::Comparison(_) => comparison,
                _ => Decomposed::Unknown,
            }
        }
        (_, operands) => match inst.value.connective() {
            Some((opcode, sides)) if (opcode == Opcode::And) == truth => {
                Decomposed::Both(sides.map(|index| operands[index]))
            }
            Some((_, sides)) => Decomposed::Either(sides.map(|index| operands[index])),
            None => Decomposed::Unknown,
        },
    }
}

impl<'f, 'c> Assumptions<'f, 'c> {
    pub(super) fn new(cfg: &'f Cfg<'c>) -> Self {
        let mut this = Self {
            cfg,
            tree: Vec::new(),
            at_blocks: Vec::new(),
        };
        for (id, block) in cfg.blocks.iter().enumerate() {
            // Back edges do not count, since what holds on entering a loop holds all through it.
            let mut common = None;
            for &from in block.predecessors.iter().filter(|&&from| from < id) {
                let edge = this.on_edge(from, id);
                common = Some(common.map_or(edge, |other| this.common_ancestor(other, edge)));
            }
            this.at_blocks.push(common.unwrap_or_default());
        }
        this
    }

    pub(super) fn at(&self, block: BlockId) -> Assumed {
        self.at_blocks[block]
    }

    /// Passing a check adds nothing. That lets consecutive checks share their terms, and keeps the proof of
    /// one from resting on another.
    pub(super) fn on_edge(&mut self, from: BlockId, to: BlockId) -> Assumed {
        match self.cfg.blocks[from].exit {
            Exit::Branch {
                condition, then, ..
            } => self.assuming(self.at(from), condition, then == to),
            _ => self.at(from),
        }
    }

    pub(super) fn assuming(
        &mut self,
        mut assumed: Assumed,
        condition: Operand<'c>,
        truth: bool,
    ) -> Assumed {
        let mut pending = vec![condition];
        for _ in 0..MOST_ASSUMPTIONS {
            match pending
                .pop()
                .map(|operand| decompose(self.cfg, operand, truth))
            {
                None => break,
                Some(Decomposed::Both(pair)) => pending.extend(pair),
                Some(Decomposed::Comparison(comparison)) => {
                    self.tree.push((comparison, assumed));
                    assumed = Assumed(Some(self.tree.len() - 1));
                }
                Some(Decomposed::Either(_) | Decomposed::Unknown) => {}
            }
        }
        assumed
    }

    /// The latest comparisons, from the last backwards, each with what was assumed before it.
    pub(super) fn latest(&self, assumed: Assumed) -> Vec<(Comparison<'c>, Assumed)> {
        let link = |assumed: Assumed| Some(self.tree[assumed.0?]);
        let chain = std::iter::successors(link(assumed), |&(_, earlier)| link(earlier));
        chain.take(MOST_ASSUMPTIONS).collect()
    }

    fn common_ancestor(&self, mut one: Assumed, mut other: Assumed) -> Assumed {
        while one != other {
            let (earlier, later) = (one.min(other), one.max(other));
            (one, other) = (earlier, self.tree[later.0.expect("it is the greater")].1);
        }
        one
    }
}
