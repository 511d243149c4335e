//! Instructions that only compute.

use super::{Emitter, Packs};
use crate::analysis::cfg::Inst;
use crate::analysis::uniformity::{Linear, Shape};
use aptus_core::record::CpuIsa;
use aptus_llvm::{FloatPredicate, Opcode, Type, Value};

/// LLVM's intrinsics that work on each element and are overloaded on one type.
const ELEMENTWISE: &[&str] = &[
    "abs",
    "smin",
    "smax",
    "umin",
    "umax",
    "ctpop",
    "ctlz",
    "cttz",
    "bswap",
    "bitreverse",
    "fshl",
    "fshr",
    "sadd.sat",
    "uadd.sat",
    "ssub.sat",
    "usub.sat",
    "fabs",
    "sqrt",
    "fma",
    "fmuladd",
    "copysign",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "minimumnum",
    "maximumnum",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "nearbyint",
    "round",
    "roundeven",
    "canonicalize",
];
/// Those that are overloaded on the result and the first argument.
const CONVERTING: &[&str] = &["scmp", "ucmp", "fptosi.sat", "fptoui.sat"];
/// Those whose second argument is a constant that stays scalar.
const FLAGGED: &[&str] = &["abs", "ctlz", "cttz", "is.fpclass"];

pub(crate) fn has_vector_form(intrinsic: &str) -> bool {
    [ELEMENTWISE, CONVERTING, FLAGGED]
        .iter()
        .any(|list| list.contains(&intrinsic))
}

impl<'c> Emitter<'_, '_, 'c> {
    /// Does the instruction's operation on other operands, scalar or vector. It drops promises such as
    /// `nuw` and `inbounds`, which idle lanes do not keep.
    pub(super) fn rebuild(
        &self,
        inst: &Inst<'c>,
        operands: &[Value<'c>],
        ty: Type<'c>,
    ) -> Option<Value<'c>> {
        let b = self.b;
        let value = match (inst.opcode, operands) {
            (Opcode::Or, &[left, right]) if inst.value.is_disjoint_or() && ty == ty.scalar() => {
                b.add(left, right)
            }
            (opcode, &[left, right]) if opcode.is_binary() => b.binary(opcode, left, right),
            (opcode, &[value]) if opcode.is_cast() => b.cast(opcode, value, ty),
            (Opcode::ICmp, &[left, right]) => b.icmp(inst.value.int_predicate(), left, right),
            (Opcode::FCmp, &[left, right]) => b.fcmp(inst.value.float_predicate(), left, right),
            (Opcode::Select, &[condition, then, otherwise]) => b.select(condition, then, otherwise),
            (Opcode::FNeg, &[value]) => b.fneg(value),
            (Opcode::Freeze, &[value]) => b.freeze(value),
            (Opcode::Gep, [pointer, indices @ ..]) => {
                b.gep(inst.value.gep_type(), *pointer, indices)
            }
            (Opcode::Call, _) => {
                let name = inst.llvm_intrinsic().filter(|name| has_vector_form(name))?;
                let overloads = [ty, operands[0].ty()];
                let overloads = match name {
                    "is.fpclass" => &overloads[1..],
                    _ if CONVERTING.contains(&name) => &overloads[..],
                    _ => &overloads[..1],
                };
                b.intrinsic(&format!("llvm.{name}"), overloads, operands)
            }
            _ => return None,
        };
        value.add_fast_math(inst.value.fast_math());
        Some(value)
    }

    /// Whatever the instruction, its first lane is the operation on the first lanes of its operands.
    pub(super) fn on_bases(&self, inst: &Inst<'c>, shape: Linear) -> Packs<'c> {
        let base = |pack| {
            let operands: Vec<_> = inst
                .operands
                .iter()
                .map(|&operand| self.base(operand, pack))
                .collect();
            self.rebuild(inst, &operands, inst.value.ty())
                .unwrap_or_else(|| self.scalar(inst, &operands))
        };
        (0..self.held_as(Shape::Linear(shape))).map(base).collect()
    }

    pub(super) fn on_vectors(&self, inst: &Inst<'c>) -> Packs<'c> {
        if let Some(packs) = self.narrowed(inst).or_else(|| self.counted(inst)) {
            return packs;
        }
        let intrinsic = inst.llvm_intrinsic().unwrap_or_default();
        match inst.opcode {
            // The one composite left is an exchange, which stands for its old value.
            Opcode::ExtractValue => return self.vectors(inst.operands[0]),
            Opcode::Call if !has_vector_form(intrinsic) => return self.lane_by_lane(inst),
            opcode if opcode.is_division() && inst.value.ty().bits() > Some(32) => {
                return self.lane_by_lane(inst);
            }
            _ => {}
        }
        let stays_scalar = |position: usize| match inst.opcode {
            // A scalar base becomes part of a gather's address.
            Opcode::Gep => true,
            Opcode::Select => position == 0,
            _ => position == 1 && FLAGGED.contains(&intrinsic),
        };
        let operands: Vec<Packs> = (inst.operands.iter().enumerate())
            .map(|(position, &operand)| {
                match stays_scalar(position) && self.shape(operand).is_uniform() {
                    true => vec![self.base(operand, 0); self.gang.packs as usize],
                    false => self.vectors(operand),
                }
            })
            .collect();
        let ty = self.wide(inst.value.ty());
        let pack = |pack: usize| {
            let operands: Vec<_> = operands.iter().map(|packs| packs[pack]).collect();
            match (inst.opcode, intrinsic) {
                (opcode, _) if opcode.is_division() => {
                    self.divide(inst.opcode, operands[0], operands[1])
                }
                (_, "fptosi.sat" | "fptoui.sat") if self.source.isa.name != CpuIsa::Neon => {
                    self.saturate(operands[0], ty, intrinsic == "fptosi.sat")
                }
                _ => self
                    .rebuild(inst, &operands, ty)
                    .expect("every other inst has a vector form"),
            }
        };
        self.packs().map(pack).collect()
    }

    /// Divides integers of up to 32 bits, and traps in no lane.
    pub(super) fn divide(
        &self,
        opcode: Opcode,
        dividend: Value<'c>,
        divisor: Value<'c>,
    ) -> Value<'c> {
        let (b, ty) = (self.b, dividend.ty());
        let is_harmless = |lane| {
            divisor
                .element(lane)
                .and_then(Value::as_i64)
                .is_some_and(|divisor| divisor > 0)
        };
        if (0..self.gang.width).all(is_harmless) {
            return b.binary(opcode, dividend, divisor);
        }
        // No vector divides integers, and a float with eight bits to spare does so exactly.
        let float = self.wide(if ty.bits() <= Some(16) {
            b.context().f32()
        } else {
            b.context().f64()
        });
        let (there, back) = match opcode {
            Opcode::SDiv | Opcode::SRem => (Opcode::SiToFp, Opcode::FpToSi),
            _ => (Opcode::UiToFp, Opcode::FpToUi),
        };
        let quotient = b.binary(
            Opcode::FDiv,
            b.cast(there, dividend, float),
            b.cast(there, divisor, float),
        );
        let quotient = b.cast(back, quotient, ty);
        match opcode {
            Opcode::UDiv | Opcode::SDiv => quotient,
            _ => b.sub(dividend, b.mul(quotient, divisor)),
        }
    }

    /// Rust's `as` from a float to an integer, which LLVM does one lane at a time on x86.
    fn saturate(&self, value: Value<'c>, ty: Type<'c>, signed: bool) -> Value<'c> {
        let (b, float) = (self.b, value.ty());
        let bits = ty.bits().expect("the result is an integer");
        let limit = 1i128 << (bits - u32::from(signed));
        let least = if signed { -limit } else { 0 };
        let converted = b.cast(
            if signed {
                Opcode::FpToSi
            } else {
                Opcode::FpToUi
            },
            value,
            ty,
        );
        let above = |predicate, bound: i128| b.fcmp(predicate, value, float.real(bound as f64));
        let capped = b.select(
            above(FloatPredicate::Oge, limit),
            ty.constant(limit - 1),
            converted,
        );
        let clamped = b.select(
            above(FloatPredicate::Ogt, least),
            capped,
            ty.constant(least),
        );
        match signed {
            true => b.select(
                b.fcmp(FloatPredicate::Uno, value, value),
                ty.zero(),
                clamped,
            ),
            false => clamped,
        }
    }
}
