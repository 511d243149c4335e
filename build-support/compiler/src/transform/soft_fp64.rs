//! Converts and compares `f64` in software, for devices without fp64.

use crate::ir::intrinsics::declare_facts;
use aptus_core::symbols;
use aptus_llvm::{
    Builder, FloatPredicate, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value,
};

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
        Some(
            match (
                opcode,
                instruction.operand(0).ty().kind(),
                instruction.ty().kind(),
            ) {
                (FpExt, Float(32), Float(64)) => Self::FromF32,
                (FpTrunc, Float(64), Float(32)) => Self::ToF32,
                (SiToFp | UiToFp, Int(..=64), Float(64)) => Self::FromInt {
                    signed: opcode == SiToFp,
                },
                (FpToSi | FpToUi, Float(64), Int(..=64)) => Self::ToInt {
                    signed: opcode == FpToSi,
                },
                (FCmp, Float(64), _) => Self::Compare,
                (Call, Float(64), Int(..=64)) => {
                    match instruction.callee()?.intrinsic_name()?.as_str() {
                        "llvm.fptosi.sat" => Self::ToInt { signed: true },
                        "llvm.fptoui.sat" => Self::ToInt { signed: false },
                        _ => return None,
                    }
                }
                _ => return None,
            },
        )
    }
}

pub(crate) fn emulate_conversions(module: &Module) {
    let int = module.context().int(64);
    for instruction in module
        .functions()
        .into_iter()
        .flat_map(Function::instructions)
    {
        let Some(conversion) = Conversion::of(instruction) else {
            continue;
        };
        let (builder, ty) = (Builder::before(module, instruction), instruction.ty());
        let bits = |index| builder.cast(Opcode::BitCast, instruction.operand(index), int);
        let float = |bits| builder.cast(Opcode::BitCast, bits, ty);
        let wide = |signed| if signed { "i64" } else { "u64" };
        let result = match conversion {
            Conversion::FromF32 => float(routine(
                &builder,
                "f32_to_f64",
                int,
                &[instruction.operand(0)],
            )),
            Conversion::ToF32 => routine(&builder, "f64_to_f32", ty, &[bits(0)]),
            Conversion::FromInt { signed } => {
                let extension = if signed { Opcode::SExt } else { Opcode::ZExt };
                let value = builder.cast(extension, instruction.operand(0), int);
                float(routine(
                    &builder,
                    &format!("{}_to_f64", wide(signed)),
                    int,
                    &[value],
                ))
            }
            Conversion::ToInt { signed } => {
                let value = routine(
                    &builder,
                    &format!("f64_to_{}", wide(signed)),
                    int,
                    &[bits(0)],
                );
                saturate(&builder, value, ty, signed)
            }
            Conversion::Compare => {
                compare(&builder, instruction.float_predicate(), bits(0), bits(1))
            }
        };
        instruction.replace(result);
    }
}

fn routine<'c>(
    builder: &Builder<'_, 'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let call = builder.call_named(&symbols::soft(name), result, arguments);
    call.callee().map(declare_facts);
    call
}

fn saturate<'c>(
    builder: &Builder<'_, 'c>,
    value: Value<'c>,
    to: Type<'c>,
    signed: bool,
) -> Value<'c> {
    let TypeKind::Int(bits) = to.kind() else {
        return value;
    };
    let ty = value.ty();
    let bound =
        |name, value, limit: i128| builder.intrinsic(name, &[ty], &[value, ty.constant(limit)]);
    let bounded = if signed {
        let half = 1 << (bits - 1);
        bound("llvm.smax", bound("llvm.smin", value, half - 1), -half)
    } else {
        bound("llvm.umin", value, (1 << bits) - 1)
    };
    builder.resize(bounded, to)
}

fn compare<'c>(
    builder: &Builder<'_, 'c>,
    predicate: FloatPredicate,
    a: Value<'c>,
    b: Value<'c>,
) -> Value<'c> {
    use IntPredicate::*;
    let ty = a.ty();
    // Sign and magnitude become two's complement, in which both zeros are one number.
    let [(a, a_is_nan), (b, b_is_nan)] = [a, b].map(|bits| {
        let magnitude = builder.and(bits, ty.constant(i64::MAX));
        let signed = builder.select(
            builder.icmp(Slt, bits, ty.zero()),
            builder.sub(ty.zero(), magnitude),
            magnitude,
        );
        (
            signed,
            builder.icmp(Ugt, magnitude, ty.constant(f64::INFINITY.to_bits())),
        )
    });
    // From its lowest bit, a predicate admits equal, greater, less and unordered.
    let admits = |bit: usize| {
        builder
            .context()
            .int(1)
            .constant(predicate as i32 >> bit & 1)
    };
    let cases = [Eq, Sgt, Slt]
        .into_iter()
        .enumerate()
        .map(|(bit, order)| builder.and(builder.icmp(order, a, b), admits(bit)));
    let ordered = cases.fold(admits(0).ty().zero(), |any, case| builder.or(any, case));
    builder.select(builder.or(a_is_nan, b_is_nan), admits(3), ordered)
}
