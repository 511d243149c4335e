//! Links the math, and replaces the operations that a target has no instruction for.
//!
//! LLVM would call a run-time library for those, and an image has no undefined symbols.

use crate::error::Error;
use crate::ir::kernel_function;
use crate::pipeline::Pipeline;
use crate::transform::routines::{Routines, inline_routines};
use aptus_core::symbols::{self, Intrinsic};
use aptus_llvm::{Builder, Module, Opcode, Type, TypeKind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Cpu,
    Cuda,
    OpenCl { combines_in_turn: bool },
}

/// What a target does in hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hardware {
    pub(crate) family: Family,
    /// Fused multiply-add.
    pub(crate) fma: bool,
    /// Rounding a float to an integral value.
    pub(crate) rounding: bool,
    /// Conversions between `half` and `float`.
    pub(crate) half: bool,
}

/// Drops the paths that the target's answers rule out, before they pull in routines of their own.
const FOLD: &str = "function(sroa,early-cse,sccp,simplifycfg,instsimplify,adce),globaldce";

/// Leaves the portable kernel free of `aptus.math.*`, `aptus.soft.*`, `aptus.target.*` and `aptus.f16.*`.
/// Returns whether it gained code, which is then worth optimising.
pub(crate) fn expand(
    pipeline: &Pipeline,
    module: &mut Module,
    routines: &dyn Routines,
    hardware: Hardware,
) -> Result<bool, Error> {
    let mut grew = false;
    // A routine may itself use an operation that the target lacks, though never the one it replaces.
    loop {
        if pipeline.run("answer-target-queries", module, |ir| {
            answer_queries(ir, hardware)
        })? || grew
        {
            pipeline.llvm("fold-target-queries", module, FOLD, None)?;
        }
        pipeline.run("lower-to-routines", module, |ir| {
            lower_to_routines(ir, hardware)
        })?;
        if !pipeline.try_run("inline-routines", module, |ir| {
            inline_routines(ir, routines)
        })? {
            return Ok(grew);
        }
        grew = true;
    }
}

fn answer_queries(module: &Module, hardware: Hardware) -> bool {
    let mut asked = false;
    for (query, answer) in [
        (Intrinsic::IsCpu, hardware.family == Family::Cpu),
        (Intrinsic::IsCuda, hardware.family == Family::Cuda),
        (Intrinsic::HasFma, hardware.fma),
        (
            Intrinsic::CombinesInTurn,
            matches!(
                hardware.family,
                Family::OpenCl {
                    combines_in_turn: true
                }
            ),
        ),
    ] {
        for call in module.calls_to(&query.symbol()) {
            call.replace(call.ty().constant(answer));
            asked = true;
        }
    }
    asked
}

fn lower_to_routines(module: &Module, hardware: Hardware) {
    for instruction in kernel_function(module).instructions() {
        lower(module, instruction, hardware);
    }
}

fn lower<'c>(module: &Module<'c>, instruction: Value<'c>, hardware: Hardware) {
    use Opcode::*;
    let Some(
        opcode @ (Call | FRem | UDiv | SDiv | URem | SRem | UiToFp | SiToFp | FpToUi | FpToSi),
    ) = instruction.opcode()
    else {
        return;
    };
    let callee = instruction.callee();
    let operands = match callee {
        Some(_) => instruction.arguments(),
        None => instruction.operands(),
    };
    let Some(first) = operands.first() else {
        return;
    };
    let [from, to] = [first.ty(), instruction.ty()].map(|ty| ty.bits().unwrap_or(0));
    let wide = |signed: bool| if signed { "i128" } else { "u128" };
    let name = callee.map(|callee| callee.intrinsic_name().unwrap_or_else(|| callee.name()));
    let name = name.as_deref().unwrap_or_default();
    let (routine, signed) = match (opcode, name.strip_prefix("llvm.").unwrap_or_default()) {
        (FRem, _) => (format!("frem.f{to}"), false),
        (UDiv | SDiv | URem | SRem, _) if to > 64 => (
            format!("{opcode:?}.i128").to_lowercase(),
            matches!(opcode, SDiv | SRem),
        ),
        (UiToFp | SiToFp, _) if from > 64 => {
            let signed = opcode == SiToFp;
            (format!("{}_to_f{to}", wide(signed)), signed)
        }
        (FpToUi, _) | (Call, "fptoui.sat") if to > 64 => (format!("f{from}_to_u128"), false),
        (FpToSi, _) | (Call, "fptosi.sat") if to > 64 => (format!("f{from}_to_i128"), true),
        (Call, "powi") => (format!("powi.f{to}"), false),
        (Call, "fma") if !hardware.fma => (format!("fma.f{to}"), false),
        (Call, "rint" | "nearbyint") if !hardware.rounding => (format!("roundeven.f{to}"), false),
        (Call, name @ ("floor" | "ceil" | "trunc" | "round" | "roundeven"))
            if !hardware.rounding =>
        {
            (format!("{name}.f{to}"), false)
        }
        (Call, _) => match Intrinsic::from_symbol(name) {
            Some(Intrinsic::F16ToF32 | Intrinsic::F32ToF16) if hardware.half => {
                return convert_half(module, instruction);
            }
            Some(Intrinsic::F16ToF32) => ("f16_to_f32".to_owned(), false),
            Some(Intrinsic::F32ToF16) => ("f32_to_f16".to_owned(), false),
            _ => return,
        },
        _ => return,
    };
    let builder = Builder::before(module, instruction);
    let routine = symbols::soft(&routine);
    let result = per_element(&builder, instruction.ty(), &operands, |ty, arguments| {
        call_routine(&builder, &routine, ty, arguments, signed)
    });
    instruction.replace(result);
}

fn convert_half<'c>(module: &Module<'c>, call: Value<'c>) {
    let builder = Builder::before(module, call);
    let (half, argument) = (module.context().f16(), call.operand(0));
    let result = if call.ty().bits() == Some(32) {
        let half = builder.cast(Opcode::BitCast, argument, half);
        builder.cast(Opcode::FpExt, half, call.ty())
    } else {
        let half = builder.cast(Opcode::FpTrunc, argument, half);
        builder.cast(Opcode::BitCast, half, call.ty())
    };
    call.replace(result);
}

/// Applies a scalar operation, to each element in turn if `ty` is a vector.
fn per_element<'c>(
    builder: &Builder<'_, 'c>,
    ty: Type<'c>,
    operands: &[Value<'c>],
    apply: impl Fn(Type<'c>, &[Value<'c>]) -> Value<'c>,
) -> Value<'c> {
    let TypeKind::Vector(element, count) = ty.kind() else {
        return apply(ty, operands);
    };
    (0..count).fold(ty.poison(), |vector, index| {
        let index = builder.context().int(32).constant(index);
        let pick = |&operand: &Value<'c>| match operand.ty().kind() {
            TypeKind::Vector(..) => builder.extract_element(operand, index),
            _ => operand,
        };
        let arguments: Vec<_> = operands.iter().map(pick).collect();
        builder.insert_element(vector, apply(element, &arguments), index)
    })
}

/// The optimiser makes integers of 65 to 127 bits, which go through the 128-bit routines.
fn call_routine<'c>(
    builder: &Builder<'_, 'c>,
    routine: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
    signed: bool,
) -> Value<'c> {
    let wide = builder.context().int(128);
    let is_odd = |ty: Type| matches!(ty.kind(), TypeKind::Int(65..128));
    let extension = if signed { Opcode::SExt } else { Opcode::ZExt };
    let widen = |&argument: &Value<'c>| match is_odd(argument.ty()) {
        true => builder.cast(extension, argument, wide),
        false => argument,
    };
    let arguments: Vec<_> = arguments.iter().map(widen).collect();
    if is_odd(result) {
        builder.resize(builder.call_named(routine, wide, &arguments), result)
    } else {
        builder.call_named(routine, result, &arguments)
    }
}
