//! What is known of each address: its low bits, its distance from other addresses, and how it differs across a warp.

use crate::analysis::cfg::{Callee, Cfg, Inst, InstId, Operand};
use crate::analysis::provenance::GUARD;
use crate::ir::gep::gep_steps;
use crate::ir::intrinsics::{Variance, properties};
use aptus_core::abi::{LOCAL_ALIGN, Param, ParamKind};
use aptus_core::cuda::WIDEST_ACCESS;
use aptus_llvm::{Module, Opcode, Value};
use std::collections::HashMap;

/// The most values that a [`Sum`] adds up.
const MOST_ADDENDS: usize = 8;

/// A number that is `remainder` more than a multiple of `modulus`, which is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LowBits {
    pub(super) modulus: u64,
    pub(super) remainder: u64,
}

impl LowBits {
    const UNKNOWN: Self = Self::new(1, 0);

    pub(super) const fn new(modulus: u64, number: u64) -> Self {
        let modulus = 1 << (modulus | WIDEST_ACCESS).trailing_zeros();
        let remainder = number % modulus;
        Self { modulus, remainder }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self::new(
            self.modulus | other.modulus,
            self.remainder + other.remainder,
        )
    }

    fn times(self, other: Self) -> Self {
        let unknown = (self.modulus * other.alignment()) | (other.modulus * self.alignment());
        Self::new(unknown, self.remainder * other.remainder)
    }

    fn join(self, other: Self) -> Self {
        Self::new(
            self.modulus | other.modulus | (self.remainder ^ other.remainder),
            self.remainder,
        )
    }

    pub(super) fn alignment(self) -> u64 {
        1 << (self.modulus | self.remainder).trailing_zeros()
    }
}

/// A guess at how much a value grows from one lane to the next. It guides choices, and proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stride {
    About(u64),
    Scattered,
}

impl Stride {
    pub(super) const UNIFORM: Self = Self::About(0);

    fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        match self {
            Self::About(stride) => Self::About(change(stride)),
            Self::Scattered => self,
        }
    }
}

/// A value that a [`Sum`] cannot take apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Addend<'c> {
    value: Value<'c>,
    is_zero_extended: bool,
    scale: i64,
}

/// All of an address but a constant. Addresses with the same sum are a known distance apart.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum<'c>(Vec<Addend<'c>>);

pub(super) struct Addresses<'f, 'c> {
    module: &'f Module<'c>,
    params: &'f [Param],
    /// `None` until the analysis has reached the instruction.
    known: Vec<Option<(LowBits, Stride)>>,
    sums: HashMap<InstId, (Sum<'c>, i64)>,
}

impl<'f, 'c> Addresses<'f, 'c> {
    /// It takes every buffer to start at a multiple of [`WIDEST_ACCESS`].
    pub(super) fn new(module: &'f Module<'c>, cfg: &'f Cfg<'c>, params: &'f [Param]) -> Self {
        let mut this = Self {
            module,
            params,
            known: vec![None; cfg.insts.len()],
            sums: HashMap::new(),
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (id, inst) in cfg.insts.iter().enumerate() {
                let (mut bits, mut stride) = (this.find_low_bits(inst), this.find_stride(inst));
                if let Some(old) = this.known[id] {
                    bits = bits.join(old.0);
                    // A stride that grows as the loop goes round would never settle.
                    stride = if stride > old.1 {
                        Stride::Scattered
                    } else {
                        old.1
                    };
                }
                changed |= this.known[id].replace((bits, stride)) != Some((bits, stride));
            }
            changed &= cfg.has_loops();
        }
        for (id, inst) in cfg.insts.iter().enumerate() {
            let sum = this
                .find_sum(inst)
                .filter(|it| it.0.0.len() <= MOST_ADDENDS);
            this.sums.extend(sum.map(|sum| (id, sum)));
        }
        this
    }

    pub(super) fn low_bits(&self, operand: Operand) -> LowBits {
        let value = operand.value;
        match (operand.inst, value.as_i64()) {
            (Some(id), _) => self.known[id].map_or(LowBits::UNKNOWN, |it| it.0),
            (_, Some(number)) => LowBits::new(0, number as u64),
            _ if value.is_argument() && value.ty().is_pointer() => {
                let param = self.params[value.argument_index() / 2];
                match param.kind {
                    ParamKind::Value => LowBits::new(param.align, 0),
                    ParamKind::Local | ParamKind::LocalSlice => LowBits::new(LOCAL_ALIGN, 0),
                    _ => LowBits::new(WIDEST_ACCESS, 0),
                }
            }
            _ => LowBits::UNKNOWN,
        }
    }

    pub(super) fn stride(&self, operand: Operand) -> Stride {
        (operand.inst.and_then(|id| self.known[id])).map_or(Stride::UNIFORM, |it| it.1)
    }

    /// The sum, and the constant that is added to it. A narrow integer counts as signed.
    pub(super) fn sum(&self, operand: Operand<'c>) -> (Sum<'c>, i64) {
        match (
            operand.inst.and_then(|id| self.sums.get(&id)),
            operand.value.as_i64(),
        ) {
            (Some(known), _) => known.clone(),
            (_, Some(number)) => (Sum::default(), number),
            _ => (Sum::of(operand.value, false), 0),
        }
    }

    fn find_low_bits(&self, inst: &Inst<'c>) -> LowBits {
        let operand = |index: usize| self.low_bits(inst.operands[index]);
        let constant = |number| LowBits::new(0, number);
        let second = inst.operands.get(1).and_then(|it| it.value.as_u64());
        let is_whole =
            |value: Value| value.ty().is_pointer() || value.ty().bits().is_some_and(|it| it >= 8);
        match (inst.opcode, second) {
            _ if !is_whole(inst.value) || inst.value.ty().scalar() != inst.value.ty() => {
                LowBits::UNKNOWN
            }
            (Opcode::Add, _) => operand(0).plus(operand(1)),
            (Opcode::Or, _) if inst.value.is_disjoint_or() => operand(0).plus(operand(1)),
            (Opcode::Sub, _) => operand(0).plus(operand(1).times(constant(u64::MAX))),
            (Opcode::Mul, _) => operand(0).times(operand(1)),
            (Opcode::Shl, Some(shift @ ..64)) => operand(0).times(constant(1 << shift)),
            (Opcode::And, _) => LowBits::new(operand(0).alignment().max(operand(1).alignment()), 0),
            (Opcode::SExt | Opcode::ZExt | Opcode::Trunc, _) => operand(0),
            (Opcode::Select, _) => operand(1).join(operand(2)),
            (Opcode::Phi, _) => {
                let is_reached = |it: &&Operand| it.inst.is_none_or(|id| self.known[id].is_some());
                let each = inst
                    .operands
                    .iter()
                    .filter(is_reached)
                    .map(|&it| self.low_bits(it));
                each.reduce(LowBits::join).unwrap_or(LowBits::UNKNOWN)
            }
            (Opcode::Gep, _) => self.steps(inst).fold(operand(0), |address, (count, size)| {
                address.plus(self.low_bits(count).times(constant(size)))
            }),
            _ if matches!(&inst.callee, Callee::Other(name) if name == GUARD) => operand(1),
            _ => LowBits::UNKNOWN,
        }
    }

    fn find_stride(&self, inst: &Inst<'c>) -> Stride {
        let operand = |index: usize| self.stride(inst.operands[index]);
        let widest = |operands: &[Operand]| operands.iter().map(|&it| self.stride(it)).max();
        let any = widest(&inst.operands).unwrap_or(Stride::UNIFORM);
        let second = inst.operands.get(1).and_then(|it| it.value.as_i64());
        // With overflow checks, a product is a field of this call's result.
        let opcode = match inst.llvm_intrinsic() {
            Some("umul.with.overflow" | "smul.with.overflow") => Opcode::Mul,
            _ => inst.opcode,
        };
        match (opcode, second.map(i64::unsigned_abs)) {
            _ if matches!(&inst.callee, Callee::Other(name) if name == GUARD) => operand(1),
            (Opcode::Mul, Some(factor)) => any.map(|it| it.saturating_mul(factor)),
            (Opcode::Shl, Some(shift @ ..32)) => any.map(|it| it.saturating_mul(1 << shift)),
            (Opcode::Gep, _) => {
                let steps = self.steps(inst);
                let each =
                    steps.map(|(count, size)| self.stride(count).map(|it| it.saturating_mul(size)));
                each.fold(operand(0), Stride::max)
            }
            (Opcode::Select, _) => match operand(1).max(operand(2)) {
                Stride::UNIFORM if any != Stride::UNIFORM => Stride::Scattered,
                arms => arms,
            },
            (Opcode::Alloca | Opcode::AtomicRmw | Opcode::CmpXchg, _) => Stride::Scattered,
            (Opcode::Mul | Opcode::Shl | Opcode::Load, _) if any != Stride::UNIFORM => {
                Stride::Scattered
            }
            _ => match inst.callee {
                Callee::Aptus(intrinsic) => match properties(intrinsic).variance {
                    Variance::Axis(0) | Variance::Linear | Variance::Lane => Stride::About(1),
                    Variance::Exchange | Variance::Unique => Stride::Scattered,
                    _ => any,
                },
                _ => any,
            },
        }
    }

    /// The count and the size of each step that a `getelementptr` takes.
    fn steps(&self, gep: &Inst<'c>) -> impl Iterator<Item = (Operand<'c>, u64)> {
        let steps = gep.operands[1..]
            .iter()
            .zip(gep_steps(self.module, gep.value));
        steps.map(|(index, (value, size))| (Operand { value, ..*index }, size))
    }

    fn find_sum(&self, inst: &Inst<'c>) -> Option<(Sum<'c>, i64)> {
        let operand = |index: usize| self.sum(inst.operands[index]);
        let second = inst.operands.get(1).and_then(|it| it.value.as_i64());
        let ty = inst.value.ty();
        (ty.scalar() == ty).then_some(())?;
        // A narrow sum that wraps is not the sum of its operands once it is extended.
        let is_exact = ty.bits() == Some(64) || inst.value.has_nsw();
        Some(match (inst.opcode, second) {
            (Opcode::Add, _) if is_exact => add(operand(0), operand(1), 1),
            (Opcode::Or, _) if inst.value.is_disjoint_or() => add(operand(0), operand(1), 1),
            (Opcode::Sub, _) if is_exact => add(operand(0), operand(1), -1),
            (Opcode::Mul, Some(factor)) if is_exact => add(Default::default(), operand(0), factor),
            (Opcode::Shl, Some(shift @ 0..31)) if is_exact => {
                add(Default::default(), operand(0), 1 << shift)
            }
            (Opcode::SExt, _) => operand(0),
            (Opcode::ZExt, _) if inst.value.has_nneg() => operand(0),
            (Opcode::ZExt, _) => (Sum::of(inst.operands[0].value, true), 0),
            (Opcode::Gep, _) => (self.steps(inst)).fold(operand(0), |address, (count, size)| {
                add(address, self.sum(count), size as i64)
            }),
            _ => return None,
        })
    }
}

impl<'c> Sum<'c> {
    fn of(value: Value<'c>, is_zero_extended: bool) -> Self {
        Self(vec![Addend {
            value,
            is_zero_extended,
            scale: 1,
        }])
    }
}

/// `left + right * scale`. The order of addends is that of the code, which is the same in each copy of a loop's body.
fn add<'c>(mut left: (Sum<'c>, i64), right: (Sum<'c>, i64), scale: i64) -> (Sum<'c>, i64) {
    left.0.0.extend(right.0.0.into_iter().map(|addend| Addend {
        scale: addend.scale.wrapping_mul(scale),
        ..addend
    }));
    (left.0, left.1.wrapping_add(right.1.wrapping_mul(scale)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{kernel, with_module};

    #[test]
    fn low_bits_hold_for_every_sum_product_and_choice() {
        let all =
            [1, 2, 4, 8, 16].map(|modulus| (0..modulus).map(move |it| LowBits::new(modulus, it)));
        let all = Vec::from_iter(all.into_iter().flatten());
        let members = |bits: LowBits| (0..32).filter(move |it| it % bits.modulus == bits.remainder);
        let has = |bits: LowBits, number: u64| number % bits.modulus == bits.remainder;
        for (&left, &right) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            for (a, b) in members(left).flat_map(|a| members(right).map(move |b| (a, b))) {
                assert!(has(left.plus(right), a + b) && has(left.times(right), a * b));
                assert!(has(left.join(right), a) && has(left.join(right), b));
            }
        }
    }

    #[test]
    fn an_address_in_a_loop_keeps_its_alignment_its_stride_and_its_distances() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %len) {
            entry:
              %id = call i64 @aptus.global_id.0()
              %row = getelementptr [8 x i32], ptr %p, i64 %id
              br label %loop
            loop:
              %k = phi i32 [ 0, %entry ], [ %exact, %loop ]
              %exact = add nsw i32 %k, 2
              %wrapping = add i32 %k, 2
              %here = getelementptr i32, ptr %row, i32 %k
              %further = getelementptr i32, ptr %row, i32 %exact
              %anywhere = getelementptr i32, ptr %row, i32 %wrapping
              br label %loop
            }";
        with_module(ir, |module| {
            let (cfg, kernel) = (Cfg::of_kernel(module), kernel(&[ParamKind::Slice]));
            let addresses = Addresses::new(module, &cfg, &kernel.params);
            let [here, further, anywhere] = [5, 6, 7].map(|id| Operand {
                value: cfg.insts[id].value,
                inst: Some(id),
            });
            assert_eq!(addresses.low_bits(here), LowBits::new(8, 0));
            assert_eq!(addresses.stride(here), Stride::About(32));
            assert!(addresses.sum(further) == (addresses.sum(here).0, 8));
            assert!(addresses.sum(anywhere).0 != addresses.sum(here).0);
        });
    }
}
