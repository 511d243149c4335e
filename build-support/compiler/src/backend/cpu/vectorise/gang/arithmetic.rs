//! Instructions that only compute: once for the gang, on the bases of linear values, or on vectors.

use super::{Emitter, GangValue, of_pack};
use crate::analysis::cfg::{Callee, Inst};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::isa::{Overloads, vector_overloads};
use aptus_core::record::CpuIsa;
use aptus_llvm::Opcode::{self, *};
use aptus_llvm::{FloatPredicate, Type, Value};

impl<'c> Emitter<'c> {
    /// Does the instruction's operation on other operands, scalar or vector. It drops promises such as
    /// `nuw` and `inbounds`, which inactive lanes do not keep.
    fn rebuild(&self, inst: &Inst<'c>, operands: &[Value<'c>], ty: Type<'c>) -> Option<Value<'c>> {
        let (b, old) = (self.b, inst.value);
        let value = match (inst.opcode, operands) {
            (Or, &[left, right]) if old.is_disjoint_or() && ty == ty.scalar() => b.add(left, right),
            (opcode, &[left, right]) if opcode.is_binary() => b.binary(opcode, left, right),
            (opcode, &[value]) if opcode.is_cast() => b.cast(opcode, value, ty),
            (ICmp, &[left, right]) => b.icmp(old.int_predicate(), left, right),
            (FCmp, &[left, right]) => b.fcmp(old.float_predicate(), left, right),
            (Select, &[condition, then, otherwise]) => b.select(condition, then, otherwise),
            (FNeg, &[value]) => b.fneg(value),
            (Freeze, &[value]) => b.freeze(value),
            (Gep, [pointer, indices @ ..]) => b.gep(old.gep_type(), *pointer, indices),
            _ => {
                let name = inst.llvm_intrinsic()?;
                let overloads: &[Type] = match vector_overloads(name)? {
                    Overloads::Result => &[ty],
                    Overloads::FirstArgument => &[operands[0].ty()],
                    Overloads::Both => &[ty, operands[0].ty()],
                };
                b.intrinsic(&format!("llvm.{name}"), overloads, operands)
            }
        };
        value.add_fast_math(old.fast_math());
        Some(value)
    }

    fn bases(&self, inst: &Inst<'c>, pack: usize) -> Vec<Value<'c>> {
        Vec::from_iter(inst.operands.iter().map(|&it| self.base(it, pack)))
    }

    /// Does a uniform instruction once for the gang. A copy keeps its promises, but only a new one folds constants.
    pub(super) fn once(&self, inst: &Inst<'c>) -> Value<'c> {
        let operands = self.bases(inst, 0);
        let folds = inst.callee == Callee::None && operands.iter().all(|it| it.is_constant());
        let folded = folds.then(|| self.rebuild(inst, &operands, inst.value.ty()));
        (folded.flatten()).unwrap_or_else(|| self.scalar(inst, &operands))
    }

    /// Whatever the instruction, its first lane is the operation on the first lanes of its operands.
    pub(super) fn on_bases(&self, inst: &Inst<'c>, shape: Shape) -> GangValue<'c> {
        Vec::from_iter((0..self.held_count(shape)).map(|pack| {
            let operands = self.bases(inst, pack);
            let rebuilt = self.rebuild(inst, &operands, inst.value.ty());
            rebuilt.unwrap_or_else(|| self.scalar(inst, &operands))
        }))
    }

    pub(super) fn on_vectors(&self, inst: &Inst<'c>) -> GangValue<'c> {
        let cheaper = (self.narrowed(inst)).or_else(|| self.compare_by_counting(inst));
        if let Some(packs) = cheaper.or_else(|| self.compare_unextended(inst)) {
            return packs;
        }
        let (opcode, ty) = (inst.opcode, inst.value.ty());
        let intrinsic = inst.llvm_intrinsic().unwrap_or_default();
        match opcode {
            // The one composite left is the pair of a compare-and-swap, which stands for its old value.
            ExtractValue => return self.vectors(inst.operands[0]),
            Call if vector_overloads(intrinsic).is_none() => return self.scalarise(inst),
            _ if opcode.is_division() && ty.bits() > Some(32) => return self.scalarise(inst),
            _ => {}
        }
        let may_stay_scalar = |position: usize| match opcode {
            // A scalar base becomes part of a gather's address.
            Gep => true,
            Select => position == 0,
            // The second argument of these is a flag.
            _ => position == 1 && matches!(intrinsic, "abs" | "ctlz" | "cttz" | "is.fpclass"),
        };
        let operand = |(at, &operand)| match may_stay_scalar(at) && self.is_uniform(operand) {
            true => self.per_pack(|_| self.base(operand, 0)),
            false => self.vectors(operand),
        };
        let operands = Vec::from_iter(inst.operands.iter().enumerate().map(operand));
        self.per_pack(|pack| {
            let (operands, ty) = (of_pack(&operands, pack), self.wide(ty));
            match intrinsic {
                _ if opcode.is_division() => self.divide(opcode, operands[0], operands[1]),
                "fptosi.sat" | "fptoui.sat" if self.phase.isa.name != CpuIsa::Neon => {
                    self.saturate(operands[0], ty, intrinsic == "fptosi.sat")
                }
                _ => (self.rebuild(inst, &operands, ty)).expect("all others have vector forms"),
            }
        })
    }

    /// Divides integers of up to 32 bits, and traps in no lane.
    pub(super) fn divide(&self, opcode: Opcode, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let (b, ty, context) = (self.b, left.ty(), self.b.context());
        let is_positive = |lane| right.element(lane).and_then(Value::as_i64) > Some(0);
        if (0..self.gang.width).all(is_positive) {
            return b.binary(opcode, left, right);
        }
        // No vector instruction divides integers, but a float with eight bits to spare does so exactly.
        let float = self.wide(match ty.bits() {
            Some(..=16) => context.f32(),
            _ => context.f64(),
        });
        let (there, back) = match opcode {
            SDiv | SRem => (SiToFp, FpToSi),
            _ => (UiToFp, FpToUi),
        };
        let [dividend, divisor] = [left, right].map(|value| b.cast(there, value, float));
        let quotient = b.cast(back, b.binary(FDiv, dividend, divisor), ty);
        match opcode {
            UDiv | SDiv => quotient,
            _ => b.sub(left, b.mul(quotient, right)),
        }
    }

    /// Rust's `as` from a float to an integer, which LLVM does one lane at a time on x86.
    fn saturate(&self, value: Value<'c>, ty: Type<'c>, signed: bool) -> Value<'c> {
        use FloatPredicate::{Oge, Ogt, Uno};
        let (b, bits) = (self.b, ty.bits().expect("the result is an integer"));
        let limit = 1i128 << (bits - u32::from(signed));
        let (least, cast) = if signed {
            (-limit, FpToSi)
        } else {
            (0, FpToUi)
        };
        let compare = |predicate, to: i128| b.fcmp(predicate, value, value.ty().real(to as f64));
        let converted = b.cast(cast, value, ty);
        let capped = b.select(compare(Oge, limit), ty.constant(limit - 1), converted);
        let clamped = b.select(compare(Ogt, least), capped, ty.constant(least));
        // NaN has become the least value, and must be 0.
        match signed {
            true => b.select(b.fcmp(Uno, value, value), ty.zero(), clamped),
            false => clamped,
        }
    }
}
