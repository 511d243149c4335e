//! Finds the term that describes the range of each integer of a kernel.
//!
//! Terms are sets of unbounded integers, and hold a value only modulo its width. That is enough for sums and products.
//! Whatever depends on sign or magnitude first *wraps* its operands into the signed or unsigned range of their type.

use super::assumptions::{Assumed, Assumptions, Comparison, Decomposed, decompose};
use super::terms::{ANY, Terms};
use crate::analysis::cfg::{BlockId, Callee, Cfg, Inst, InstId, Operand};
use crate::ir::PortableKernel;
use crate::ir::gep::strip_constant_offsets;
use aptus_core::abi::ParamKind;
use aptus_core::proof::{Given, Operation, Term, TermId};
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{IntPredicate, Module, Opcode, TypeKind};
use std::collections::HashMap;

/// How far back a value is followed.
const MOST_DEPTH: u32 = 32;

/// How many values are followed in all. Each select on the way can double them.
const MOST_VISITS: u32 = 20_000;

#[derive(Clone, Copy)]
enum Signedness {
    Unsigned,
    Signed,
}

pub(super) struct SymbolicRanges<'f, 'c> {
    module: &'f Module<'c>,
    cfg: &'f Cfg<'c>,
    kernel: &'f PortableKernel,
    assumptions: Assumptions<'f, 'c>,
    pub(super) terms: Terms,
    /// The terms of instructions, before the comparisons that name the instruction refine them.
    memo: HashMap<(InstId, Assumed), TermId>,
    depth: u32,
    visits: u32,
}

/// The width of an integer that terms can hold.
fn bits(operand: Operand) -> Option<u8> {
    match operand.value.ty().kind() {
        TypeKind::Int(bits @ ..=64) => Some(bits as u8),
        _ => None,
    }
}

impl<'f, 'c> SymbolicRanges<'f, 'c> {
    pub(super) fn new(
        module: &'f Module<'c>,
        cfg: &'f Cfg<'c>,
        kernel: &'f PortableKernel,
    ) -> Self {
        Self {
            module,
            cfg,
            kernel,
            assumptions: Assumptions::new(cfg),
            terms: Terms::new(),
            memo: HashMap::new(),
            depth: 0,
            visits: 0,
        }
    }

    /// A term for the values that would make `condition` be `truth` at `block`. If it is empty, that cannot happen.
    pub(super) fn witnesses(
        &mut self,
        block: BlockId,
        condition: Operand<'c>,
        truth: bool,
    ) -> TermId {
        self.within_budget(|this| {
            let (operation, pair) = match decompose(this.cfg, condition, truth) {
                Decomposed::Unknown => return ANY,
                Decomposed::Comparison(comparison) => {
                    let assumed = this.assumptions.at(block);
                    let left = this.term(comparison.sides[0], assumed);
                    return this.refine(left, comparison, 0, assumed);
                }
                // A sum is empty if either operand is, and a union only if both are.
                Decomposed::Both(pair) => (Operation::Add, pair),
                Decomposed::Either(pair) => (Operation::Union, pair),
            };
            let [left, right] = pair.map(|it| this.witnesses(block, it, truth));
            this.terms.binary(operation, left, right)
        })
    }

    /// Gives up with [`ANY`] once the search is too deep or too long.
    fn within_budget(&mut self, find: impl FnOnce(&mut Self) -> TermId) -> TermId {
        if self.depth == MOST_DEPTH || self.visits == MOST_VISITS || self.terms.is_full() {
            return ANY;
        }
        self.depth += 1;
        self.visits += 1;
        let term = find(self);
        self.depth -= 1;
        term
    }

    fn inst(&self, operand: Operand) -> Option<&'f Inst<'c>> {
        Some(&self.cfg.insts[operand.inst?])
    }

    /// The number that `sum` adds to `operand`, if that is all that it does.
    fn added(&self, sum: Operand<'c>, operand: Operand<'c>) -> Option<i64> {
        if sum.value == operand.value {
            return Some(0);
        }
        let inst = self.inst(sum).filter(|inst| inst.opcode == Opcode::Add)?;
        (inst.operands[1].value.as_i64()).filter(|_| inst.operands[0].value == operand.value)
    }

    /// The range of `operand`, refined by each assumed comparison of it, or of it plus a constant.
    fn term(&mut self, operand: Operand<'c>, assumed: Assumed) -> TermId {
        let value = operand.value;
        let mut term = match (bits(operand), value.as_i64(), operand.inst) {
            (None, ..) => return ANY,
            (_, Some(number), _) => return self.terms.constant(number),
            (_, _, Some(id)) => self.term_of_inst(id, assumed),
            _ if value.is_argument() => self.len(value.argument_index() / 2),
            _ => return ANY,
        };
        for (comparison, earlier) in self.assumptions.latest(assumed).into_iter().rev() {
            for side in 0..2 {
                if let Some(added) = self.added(comparison.sides[side], operand) {
                    let sum = self.terms.plus(term, added);
                    let refined =
                        self.within_budget(|this| this.refine(sum, comparison, side, earlier));
                    term = self.terms.plus(refined, added.wrapping_neg());
                }
            }
        }
        term
    }

    /// The members of `term`, which stands for one `side` of `comparison`, that can make it true.
    fn refine(
        &mut self,
        term: TermId,
        comparison: Comparison<'c>,
        side: usize,
        assumed: Assumed,
    ) -> TermId {
        use {IntPredicate::*, Operation::*};
        let sign = match comparison.predicate {
            Slt | Sle | Sgt | Sge => Signedness::Signed,
            _ => Signedness::Unsigned,
        };
        let term = self.wrap(sign, term, comparison.sides[side]);
        let other = self.wrapped_term(sign, comparison.sides[1 - side], assumed);
        let gap = i64::from(matches!(comparison.predicate, Ult | Slt | Ugt | Sgt));
        let (operation, term, limit) = match comparison.predicate {
            Eq => (AtLeast, self.terms.binary(AtMost, term, other), other),
            Ne => (Unequal, term, other),
            less if matches!(less, Ult | Ule | Slt | Sle) == (side == 0) => {
                (AtMost, term, self.terms.plus(other, -gap))
            }
            _ => (AtLeast, term, self.terms.plus(other, gap)),
        };
        self.terms.binary(operation, term, limit)
    }

    fn wrapped_term(&mut self, sign: Signedness, operand: Operand<'c>, assumed: Assumed) -> TermId {
        let term = self.term(operand, assumed);
        match operand.value.as_i64() {
            Some(0..) => term,
            _ => self.wrap(sign, term, operand),
        }
    }

    /// `term` as an integer of the type of `like` holds it.
    fn wrap(&mut self, sign: Signedness, term: TermId, like: Operand) -> TermId {
        bits(like).map_or(ANY, |bits| {
            self.terms.add(match sign {
                Signedness::Unsigned => Term::Unsigned(term, bits),
                Signedness::Signed => Term::Signed(term, bits),
            })
        })
    }

    fn given(&mut self, given: Given) -> TermId {
        self.terms.add(Term::Given(given))
    }

    fn len(&mut self, param: usize) -> TermId {
        match self.kernel.params[param].kind {
            ParamKind::Value | ParamKind::Local => ANY,
            _ => self.given(Given::Len(param)),
        }
    }

    fn term_of_inst(&mut self, id: InstId, assumed: Assumed) -> TermId {
        let inst = &self.cfg.insts[id];
        // What is assumed now may concern a later iteration of a loop than the values that came to a phi.
        let assumed = match inst.opcode {
            Opcode::Phi => Assumed::default(),
            _ => assumed,
        };
        if let Some(&term) = self.memo.get(&(id, assumed)) {
            return term;
        }
        // This ends the recursion when the values that go round a loop lead back to its phi.
        self.memo.insert((id, assumed), ANY);
        let term = self.within_budget(|this| this.compute(id, assumed).unwrap_or(ANY));
        self.memo.insert((id, assumed), term);
        term
    }

    fn compute(&mut self, id: InstId, assumed: Assumed) -> Option<TermId> {
        use {Operation::*, Signedness::*};
        let inst = &self.cfg.insts[id];
        let operands = &inst.operands[..];
        let (operation, sign) = match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
            (Opcode::Add, _) => (Add, None),
            (Opcode::Or, _) if inst.value.is_disjoint_or() => (Add, None),
            (Opcode::Sub, _) => (Sub, None),
            (Opcode::Xor, _) if operands[1].value.as_i64() == Some(-1) => {
                let [value, ones] = [0, 1].map(|index| self.term(operands[index], assumed));
                return Some(self.terms.binary(Sub, ones, value));
            }
            (Opcode::Mul, _) => (Mul, None),
            (Opcode::Shl, _) => (Shl, Some(Unsigned)),
            (Opcode::LShr, _) => (Shr, Some(Unsigned)),
            (Opcode::UDiv, _) => (Div, Some(Unsigned)),
            (Opcode::URem, _) => (Rem, Some(Unsigned)),
            (Opcode::And, _) => (And, Some(Unsigned)),
            (Opcode::Or | Opcode::Xor, _) => (OrXor, Some(Unsigned)),
            (_, "umin") => (Min, Some(Unsigned)),
            (_, "umax") => (Max, Some(Unsigned)),
            (_, "smin") => (Min, Some(Signed)),
            (_, "smax") => (Max, Some(Signed)),
            (_, "usub.sat") => {
                let [left, right] =
                    [0, 1].map(|index| self.wrapped_term(Unsigned, operands[index], assumed));
                let (difference, zero) =
                    (self.terms.binary(Sub, left, right), self.terms.constant(0));
                return Some(self.terms.binary(Max, difference, zero));
            }
            (Opcode::Trunc | Opcode::Freeze, _) => return Some(self.term(operands[0], assumed)),
            (Opcode::ZExt, _) => return Some(self.wrapped_term(Unsigned, operands[0], assumed)),
            (Opcode::SExt, _) => return Some(self.wrapped_term(Signed, operands[0], assumed)),
            (Opcode::Select, _) => {
                let [yes, no] = [(1, true), (2, false)].map(|(arm, truth)| {
                    let assumed = self.assumptions.assuming(assumed, operands[0], truth);
                    self.term(operands[arm], assumed)
                });
                return Some(self.terms.binary(Union, yes, no));
            }
            (Opcode::Phi, _) => return self.induction(id).or_else(|| self.union_of_incoming(inst)),
            (Opcode::Load, _) => return self.argument(operands[0]),
            _ => return self.coordinate(&inst.callee),
        };
        let [left, right] = [0, 1].map(|index| match sign {
            Some(sign) => self.wrapped_term(sign, operands[index], assumed),
            None => self.term(operands[index], assumed),
        });
        Some(self.terms.binary(operation, left, right))
    }

    fn union_of_incoming(&mut self, phi: &Inst<'c>) -> Option<TermId> {
        let mut all = None;
        for (&operand, &from) in phi.operands.iter().zip(&phi.incoming) {
            let assumed = self.assumptions.on_edge(from, phi.block);
            let one = self.term(operand, assumed);
            all = Some(all.map_or(one, |all| self.terms.binary(Operation::Union, all, one)));
        }
        all
    }

    /// The range of an induction variable that goes up by one until it equals a limit, or that is shifted right.
    fn induction(&mut self, id: InstId) -> Option<TermId> {
        let phi = &self.cfg.insts[id];
        let (value, inst) = (phi.value, Some(id));
        let own = Operand { value, inst };
        let (&[one, other], &[from_one, from_other]) = (&phi.operands[..], &phi.incoming[..])
        else {
            return None;
        };
        let ((start, before), (next, latch)) = match (from_one < phi.block, from_other < phi.block)
        {
            (true, false) => ((one, from_one), (other, from_other)),
            (false, true) => ((other, from_other), (one, from_one)),
            _ => return None,
        };
        let entering = self.assumptions.on_edge(before, phi.block);
        let start = self.wrapped_term(Signedness::Unsigned, start, entering);
        let inst = self.inst(next)?;
        if inst.opcode == Opcode::LShr && inst.operands[0].value == own.value {
            let zero = self.terms.constant(0);
            return Some(self.terms.binary(Operation::Union, zero, start));
        }
        self.added(next, own).filter(|&added| added == 1)?;
        let on_back_edge = self.assumptions.on_edge(latch, phi.block);
        let is_invariant = |limit: Operand| self.inst(limit).is_none_or(|it| it.block < phi.block);
        let mut tests = self.assumptions.latest(on_back_edge).into_iter();
        let (limit, added) = tests.find_map(|(Comparison { predicate, sides }, _)| {
            let side = usize::from(is_invariant(sides[0]));
            let added = self
                .added(sides[side], own)
                .filter(|it| matches!(it, 0 | 1))?;
            (predicate == IntPredicate::Ne && is_invariant(sides[1 - side]))
                .then_some((sides[1 - side], added))
        })?;
        let limit = self.wrapped_term(Signedness::Unsigned, limit, entering);
        let end = self.terms.plus(limit, 1 - added);
        Some(self.terms.binary(Operation::Counting, start, end))
    }

    /// What a load from `address` gives, if that is within a value parameter.
    fn argument(&mut self, address: Operand<'c>) -> Option<TermId> {
        let (base, offset) = strip_constant_offsets(self.module, address.value);
        let index = base.is_argument().then(|| base.argument_index() / 2)?;
        let param = &self.kernel.params[index];
        (param.kind == ParamKind::Value && offset < param.size)
            .then(|| self.given(Given::Word(index, offset as usize)))
    }

    fn coordinate(&mut self, callee: &Callee) -> Option<TermId> {
        use Coordinate::*;
        let end = match *callee {
            Callee::Aptus(Intrinsic::Coordinate(coordinate, axis)) => {
                let (global, local) = (self.size(GlobalSize, axis), self.size(LocalSize, axis));
                let groups = self.terms.binary(Operation::Div, global, local);
                match coordinate {
                    GlobalSize => return Some(global),
                    LocalSize => return Some(local),
                    GroupCount => return Some(groups),
                    GlobalId => global,
                    LocalId => local,
                    GroupId => groups,
                }
            }
            Callee::Aptus(Intrinsic::LinearId) => self.count(GlobalSize),
            Callee::Aptus(Intrinsic::LocalLinearId) => self.count(LocalSize),
            _ => return None,
        };
        Some(self.terms.below(end))
    }

    fn size(&mut self, size: Coordinate, axis: usize) -> TermId {
        match (size, self.kernel.work_group_size) {
            (Coordinate::GlobalSize, _) => self.given(Given::GlobalSize(axis as u8)),
            (_, Some(required)) => self.terms.constant(required.axes()[axis] as i64),
            (_, None) => self.given(Given::LocalSize(axis as u8)),
        }
    }

    /// The product of the sizes along all axes.
    fn count(&mut self, size: Coordinate) -> TermId {
        (1..self.kernel.rank.into()).fold(self.size(size, 0), |product, axis| {
            let size = self.size(size, axis);
            self.terms.binary(Operation::Mul, product, size)
        })
    }
}
