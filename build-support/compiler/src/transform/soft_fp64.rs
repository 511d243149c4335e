//! Converts and compares `f64` in software, for devices without fp64.
//!
//! Rust code often passes through `f64` only to convert a value. With this pass such a kernel does not need the aspect.
//! A conversion becomes a call of a routine on the bits, and a comparison becomes integer arithmetic.
//!
//! Arithmetic is not emulated, so the pass runs only on a variant that has none in `f64`.
//!
//! ```text
//! %y = fptrunc double %x to float    =>    %bits = bitcast double %x to i64
//!                                          %y = call float @aptus.soft.f64_to_f32(i64 %bits)
//! ```

use crate::ir::intrinsics::call_with_facts;
use aptus_core::symbols;
use aptus_llvm::{Builder, FloatPredicate, IntPredicate, Module, Opcode, Type, TypeKind, Value};

/// An operation on `f64` that the math library can emulate.
#[derive(Clone, Copy)]
pub(crate) enum Conversion {
    FromF32,
    ToF32,
    FromInt { signed: bool },
    ToInt { signed: bool },
    Compare,
}

impl Conversion {
    pub(crate) fn of(instruction: Value) -> Option<Self> {
        use {Opcode::*, TypeKind::*};
        let opcode = instruction.opcode()?;
        if !matches!(
            opcode,
            FpExt | FpTrunc | SiToFp | UiToFp | FpToSi | FpToUi | FCmp | Call
        ) {
            return None;
        }
        let (from, to) = (instruction.operand(0).ty(), instruction.ty());
        Some(match (opcode, from.kind(), to.kind()) {
            (FpExt, Float(32), Float(64)) => Self::FromF32,
            (FpTrunc, Float(64), Float(32)) => Self::ToF32,
            (SiToFp | UiToFp, Int(..=64), Float(64)) => Self::FromInt {
                signed: opcode == SiToFp,
            },
            (FpToSi | FpToUi, Float(64), Int(..=64)) => Self::ToInt {
                signed: opcode == FpToSi,
            },
            (FCmp, Float(64), _) => Self::Compare,
            (Call, Float(64), Int(..=64)) => match instruction.called_intrinsic()?.as_str() {
                "llvm.fptosi.sat" => Self::ToInt { signed: true },
                "llvm.fptoui.sat" => Self::ToInt { signed: false },
                _ => return None,
            },
            _ => return None,
        })
    }
}

pub(crate) fn soften_fp64(module: &Module) {
    let int = module.context().int(64);
    for instruction in module.instructions() {
        let Some(conversion) = Conversion::of(instruction) else {
            continue;
        };
        let (b, ty) = (Builder::before(module, instruction), instruction.ty());
        let operand = instruction.operand(0);
        let bits = |index| b.cast(Opcode::BitCast, instruction.operand(index), int);
        let float = |bits| b.cast(Opcode::BitCast, bits, ty);
        let wide = |signed| if signed { "i64" } else { "u64" };
        let routine =
            |name: &str, ty, value| call_with_facts(&b, &symbols::soft(name), ty, &[value]);
        let result = match conversion {
            Conversion::FromF32 => float(routine("f32_to_f64", int, operand)),
            Conversion::ToF32 => routine("f64_to_f32", ty, bits(0)),
            Conversion::FromInt { signed } => {
                let extension = if signed { Opcode::SExt } else { Opcode::ZExt };
                let value = b.cast(extension, operand, int);
                float(routine(&format!("{}_to_f64", wide(signed)), int, value))
            }
            Conversion::ToInt { signed } => {
                let value = routine(&format!("f64_to_{}", wide(signed)), int, bits(0));
                saturate(&b, value, ty, signed)
            }
            Conversion::Compare => compare(&b, instruction.float_predicate(), bits(0), bits(1)),
        };
        instruction.replace(result);
    }
}

fn saturate<'c>(b: &Builder<'_, 'c>, value: Value<'c>, to: Type<'c>, signed: bool) -> Value<'c> {
    let TypeKind::Int(bits) = to.kind() else {
        return value;
    };
    let ty = value.ty();
    let bound = |name, value, limit: i128| b.intrinsic(name, &[ty], &[value, ty.constant(limit)]);
    let bounded = if signed {
        let half = 1 << (bits - 1);
        bound("llvm.smax", bound("llvm.smin", value, half - 1), -half)
    } else {
        bound("llvm.umin", value, (1 << bits) - 1)
    };
    b.resize(bounded, to)
}

fn compare<'c>(
    b: &Builder<'_, 'c>,
    predicate: FloatPredicate,
    left: Value<'c>,
    right: Value<'c>,
) -> Value<'c> {
    use IntPredicate::*;
    let (ty, flag) = (left.ty(), b.context().int(1));
    // Sign and magnitude become two's complement, in which both zeros are one number.
    let [(left, left_is_nan), (right, right_is_nan)] = [left, right].map(|bits| {
        let magnitude = b.and(bits, ty.constant(i64::MAX));
        let is_negative = b.icmp(Slt, bits, ty.zero());
        let signed = b.select(is_negative, b.sub(ty.zero(), magnitude), magnitude);
        let is_nan = b.icmp(Ugt, magnitude, ty.constant(f64::INFINITY.to_bits()));
        (signed, is_nan)
    });
    // From its lowest bit, a predicate admits equal, greater, less and unordered.
    let admits = |bit: usize| flag.constant(predicate as i32 >> bit & 1);
    let mut ordered = flag.zero();
    for (bit, order) in [Eq, Sgt, Slt].into_iter().enumerate() {
        ordered = b.or(ordered, b.and(b.icmp(order, left, right), admits(bit)));
    }
    b.select(b.or(left_is_nan, right_is_nan), admits(3), ordered)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, with_module};

    #[test]
    fn conversions_call_routines_on_the_bits() {
        let ir = "define i8 @aptus.kernel(float %x) {
              %wide = fpext float %x to double
              %byte = call i8 @llvm.fptoui.sat.i8.f64(double %wide)
              %single = fptoui float %x to i8
              ret i8 %byte
            }";
        insta::assert_snapshot!(after(ir, |ir| soften_fp64(ir)), @r"
        define i8 @aptus.kernel(float %x) {
          %1 = call i64 @aptus.soft.f32_to_f64(float %x)
          %2 = bitcast i64 %1 to double
          %3 = bitcast double %2 to i64
          %4 = call i64 @aptus.soft.f64_to_u64(i64 %3)
          %5 = call i64 @llvm.umin.i64(i64 %4, i64 255)
          %6 = trunc i64 %5 to i8
          %single = fptoui float %x to i8
          ret i8 %6
        }
        ");
    }

    #[test]
    fn comparisons_agree_with_rust_on_zeros_and_nans() {
        use FloatPredicate::{Oeq, Olt, Uge};
        let values = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 5e-324, 2.0, f64::NAN];
        with_module("define void @f() { ret void }", |module| {
            let b = Builder::before(module, module.instructions()[0]);
            for (x, y) in values.iter().flat_map(|&x| values.map(|y| (x, y))) {
                let [left, right] = [x, y].map(|it| b.context().int(64).constant(it.to_bits()));
                // The builder folds operations on constants.
                let holds = |predicate| compare(&b, predicate, left, right).as_u64() == Some(1);
                let is_less = x < y;
                assert_eq!(
                    [Oeq, Olt, Uge].map(holds),
                    [x == y, is_less, !is_less],
                    "{x} and {y}"
                );
            }
        });
    }
}
