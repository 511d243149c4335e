//! The term for each integer of a kernel.
//!
//! A term holds a value only up to wrapping, so whatever depends on sign or size takes a view of it first.

use super::facts::{Fact, Facts, Known, Parts, parts};
use super::terms::{ANY, Terms};
use crate::analysis::cfg::{BlockId, Callee, Cfg, Inst, InstId, Operand};
use crate::analysis::uniformity::gep_scales;
use crate::ir::PortableKernel;
use aptus_core::abi::ParamKind;
use aptus_core::proof::{Given, Operation, Term, TermId};
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{IntPredicate, Module, Opcode, TypeKind};
use std::collections::HashMap;

/// How far back a value is followed.
const MOST_LEVELS: u32 = 32;

/// How many values are followed in all. Each select on the way can double them.
const MOST_VISITS: u32 = 20_000;

#[derive(Clone, Copy)]
enum View {
    Unsigned,
    Signed,
}

pub(super) struct Values<'f, 'c> {
    module: &'f Module<'c>,
    cfg: &'f Cfg<'c>,
    kernel: &'f PortableKernel,
    facts: Facts<'f, 'c>,
    pub(super) terms: Terms,
    /// The terms of instructions, before facts about the instruction itself narrow them.
    found: HashMap<(InstId, Known), TermId>,
    level: u32,
    visits: u32,
}

/// The width of an integer that terms can hold.
fn bits(operand: Operand) -> Option<u8> {
    match operand.value.ty().kind() {
        TypeKind::Int(bits @ ..=64) => Some(bits as u8),
        _ => None,
    }
}

impl<'f, 'c> Values<'f, 'c> {
    pub(super) fn new(
        module: &'f Module<'c>,
        cfg: &'f Cfg<'c>,
        kernel: &'f PortableKernel,
    ) -> Self {
        Self {
            module,
            cfg,
            kernel,
            facts: Facts::new(cfg),
            terms: Terms::new(),
            found: HashMap::new(),
            level: 0,
            visits: 0,
        }
    }

    /// A term that is empty only if `condition` is never `truth` at `block`.
    pub(super) fn witnesses(
        &mut self,
        block: BlockId,
        condition: Operand<'c>,
        truth: bool,
    ) -> TermId {
        self.deeper(|this| {
            let (operation, pair) = match parts(this.cfg, condition, truth) {
                Parts::Unknown => return ANY,
                Parts::Comparison(fact) => {
                    let known = this.facts.at(block);
                    let left = this.term(fact.sides[0], known);
                    return this.narrow(left, fact, 0, known);
                }
                Parts::Both(pair) => (Operation::Add, pair),
                Parts::Either(pair) => (Operation::Union, pair),
            };
            let [left, right] = pair.map(|part| this.witnesses(block, part, truth));
            this.terms.binary(operation, left, right)
        })
    }

    fn deeper(&mut self, find: impl FnOnce(&mut Self) -> TermId) -> TermId {
        if self.level == MOST_LEVELS || self.visits == MOST_VISITS || self.terms.is_full() {
            return ANY;
        }
        self.level += 1;
        self.visits += 1;
        let term = find(self);
        self.level -= 1;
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

    fn term(&mut self, operand: Operand<'c>, known: Known) -> TermId {
        let value = operand.value;
        let mut term = match (bits(operand), value.as_i64(), operand.inst) {
            (None, ..) => return ANY,
            (_, Some(number), _) => return self.terms.constant(number),
            (_, _, Some(id)) => self.defined(id, known),
            _ if value.is_argument() => self.len(value.argument_index() / 2),
            _ => return ANY,
        };
        for (fact, earlier) in self.facts.latest(known).into_iter().rev() {
            for side in 0..2 {
                if let Some(added) = self.added(fact.sides[side], operand) {
                    let sum = self.terms.plus(term, added);
                    let narrowed = self.deeper(|this| this.narrow(sum, fact, side, earlier));
                    term = self.terms.plus(narrowed, added.wrapping_neg());
                }
            }
        }
        term
    }

    /// The members of `term`, which stands for one `side` of `fact`, that can make it true.
    fn narrow(&mut self, term: TermId, fact: Fact<'c>, side: usize, known: Known) -> TermId {
        use {IntPredicate::*, Operation::*};
        let view = match fact.predicate {
            Slt | Sle | Sgt | Sge => View::Signed,
            _ => View::Unsigned,
        };
        let term = self.viewed(view, term, fact.sides[side]);
        let other = self.view(view, fact.sides[1 - side], known);
        let gap = i64::from(matches!(fact.predicate, Ult | Slt | Ugt | Sgt));
        let (operation, term, limit) = match fact.predicate {
            Eq => (AtLeast, self.terms.binary(AtMost, term, other), other),
            Ne => (Unequal, term, other),
            less if matches!(less, Ult | Ule | Slt | Sle) == (side == 0) => {
                (AtMost, term, self.terms.plus(other, -gap))
            }
            _ => (AtLeast, term, self.terms.plus(other, gap)),
        };
        self.terms.binary(operation, term, limit)
    }

    fn view(&mut self, view: View, operand: Operand<'c>, known: Known) -> TermId {
        let term = self.term(operand, known);
        match operand.value.as_i64() {
            Some(0..) => term,
            _ => self.viewed(view, term, operand),
        }
    }

    /// `term` as an integer of the type of `like` holds it.
    fn viewed(&mut self, view: View, term: TermId, like: Operand) -> TermId {
        bits(like).map_or(ANY, |bits| {
            self.terms.add(match view {
                View::Unsigned => Term::Unsigned(term, bits),
                View::Signed => Term::Signed(term, bits),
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

    fn defined(&mut self, id: InstId, known: Known) -> TermId {
        let inst = &self.cfg.insts[id];
        // What is known now may be of a later turn of a loop than the values that came to a phi.
        let known = match inst.opcode {
            Opcode::Phi => Known::default(),
            _ => known,
        };
        if let Some(&term) = self.found.get(&(id, known)) {
            return term;
        }
        // It stands for a phi while the values that go round its loop are followed.
        self.found.insert((id, known), ANY);
        let term = self.deeper(|this| this.compute(id, known).unwrap_or(ANY));
        self.found.insert((id, known), term);
        term
    }

    fn compute(&mut self, id: InstId, known: Known) -> Option<TermId> {
        use {Operation::*, View::*};
        let inst = &self.cfg.insts[id];
        let operands = &inst.operands[..];
        let (operation, view) = match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
            (Opcode::Add, _) => (Add, None),
            (Opcode::Or, _) if inst.value.is_disjoint_or() => (Add, None),
            (Opcode::Sub, _) => (Sub, None),
            (Opcode::Xor, _) if operands[1].value.as_i64() == Some(-1) => {
                let [value, ones] = [0, 1].map(|index| self.term(operands[index], known));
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
                let [left, right] = [0, 1].map(|index| self.view(Unsigned, operands[index], known));
                let (difference, zero) =
                    (self.terms.binary(Sub, left, right), self.terms.constant(0));
                return Some(self.terms.binary(Max, difference, zero));
            }
            (Opcode::Trunc | Opcode::Freeze, _) => return Some(self.term(operands[0], known)),
            (Opcode::ZExt, _) => return Some(self.view(Unsigned, operands[0], known)),
            (Opcode::SExt, _) => return Some(self.view(Signed, operands[0], known)),
            (Opcode::Select, _) => {
                let [yes, no] = [(1, true), (2, false)].map(|(arm, truth)| {
                    let known = self.facts.assuming(known, operands[0], truth);
                    self.term(operands[arm], known)
                });
                return Some(self.terms.binary(Union, yes, no));
            }
            (Opcode::Phi, _) => return self.counter(id).or_else(|| self.joined(inst)),
            (Opcode::Load, _) => return self.argument(operands[0]),
            _ => return self.coordinate(&inst.callee),
        };
        let [left, right] = [0, 1].map(|index| match view {
            Some(view) => self.view(view, operands[index], known),
            None => self.term(operands[index], known),
        });
        Some(self.terms.binary(operation, left, right))
    }

    fn joined(&mut self, phi: &Inst<'c>) -> Option<TermId> {
        let mut all = None;
        for (&operand, &from) in phi.operands.iter().zip(&phi.incoming) {
            let known = self.facts.on_way(from, phi.block);
            let one = self.term(operand, known);
            all = Some(all.map_or(one, |all| self.terms.binary(Operation::Union, all, one)));
        }
        all
    }

    /// A phi that goes up by one until it equals a limit, or that is halved each time round.
    fn counter(&mut self, id: InstId) -> Option<TermId> {
        let phi = &self.cfg.insts[id];
        let own = Operand {
            value: phi.value,
            inst: Some(id),
        };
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
        let entering = self.facts.on_way(before, phi.block);
        let start = self.view(View::Unsigned, start, entering);
        let inst = self.inst(next)?;
        if inst.opcode == Opcode::LShr && inst.operands[0].value == own.value {
            let zero = self.terms.constant(0);
            return Some(self.terms.binary(Operation::Union, zero, start));
        }
        self.added(next, own).filter(|&added| added == 1)?;
        let going_round = self.facts.on_way(latch, phi.block);
        let is_fixed = |limit: Operand| self.inst(limit).is_none_or(|it| it.block < phi.block);
        let mut facts = self.facts.latest(going_round).into_iter();
        let (limit, added) = facts.find_map(|(Fact { predicate, sides }, _)| {
            let side = usize::from(is_fixed(sides[0]));
            let added = self
                .added(sides[side], own)
                .filter(|it| matches!(it, 0 | 1))?;
            (predicate == IntPredicate::Ne && is_fixed(sides[1 - side]))
                .then_some((sides[1 - side], added))
        })?;
        let limit = self.view(View::Unsigned, limit, entering);
        let end = self.terms.plus(limit, 1 - added);
        Some(self.terms.binary(Operation::Counting, start, end))
    }

    /// What a load from `address` gives, if that is within a value parameter.
    fn argument(&mut self, mut address: Operand<'c>) -> Option<TermId> {
        let mut offset = 0i64;
        while let Some(gep) = self.inst(address).filter(|it| it.opcode == Opcode::Gep) {
            let (&[base, index], &[scale]) =
                (&gep.operands[..], &gep_scales(self.module, gep.value)[..])
            else {
                return None;
            };
            offset = offset.checked_add(index.value.as_i64()?.checked_mul(scale)?)?;
            address = base;
        }
        let index = (address.value.is_argument()).then(|| address.value.argument_index() / 2)?;
        let (param, offset) = (&self.kernel.params[index], u64::try_from(offset).ok()?);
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

    fn count(&mut self, size: Coordinate) -> TermId {
        (1..self.kernel.rank.into()).fold(self.size(size, 0), |product, axis| {
            let size = self.size(size, axis);
            self.terms.binary(Operation::Mul, product, size)
        })
    }
}
