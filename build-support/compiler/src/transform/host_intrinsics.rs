//! Replaces the host's own instructions, where they have an exact portable form.
//!
//! The device pass compiles for the Cargo target, so crates such as `glam` choose its SIMD intrinsics.

use super::private_atomics::is_private;
use aptus_llvm::{
    Builder, FloatPredicate, Function, IntPredicate, Module, Opcode, TypeKind, Value,
};

/// NEON's operations that LLVM also has a portable intrinsic for.
const NEON: &[(&str, &str)] = &[
    ("fmax", "llvm.maximum"),
    ("fmin", "llvm.minimum"),
    ("fmaxnm", "llvm.maxnum"),
    ("fminnm", "llvm.minnum"),
    ("frintn", "llvm.roundeven"),
    ("fmaxnmv", "llvm.vector.reduce.fmax"),
    ("fminnmv", "llvm.vector.reduce.fmin"),
    ("fmaxv", "llvm.vector.reduce.fmaximum"),
    ("fminv", "llvm.vector.reduce.fminimum"),
];

pub(crate) fn replace_host_instructions(module: &Module) {
    for instruction in module
        .functions()
        .into_iter()
        .flat_map(Function::instructions)
    {
        match instruction.opcode() {
            Some(Opcode::Call) => replace_call(module, instruction),
            // Such accesses only hide a value from the host's optimiser, or raise its floating-point flags.
            Some(Opcode::Load)
                if instruction.is_volatile() && is_private(instruction.operand(0)) =>
            {
                instruction.set_volatile(false)
            }
            Some(Opcode::Store)
                if instruction.is_volatile() && is_private(instruction.operand(1)) =>
            {
                instruction.set_volatile(false)
            }
            _ => {}
        }
    }
}

fn replace_call<'c>(module: &Module<'c>, call: Value<'c>) {
    // `black_box` is assembly with no instructions.
    if call
        .called_value()
        .and_then(Value::assembly)
        .is_some_and(|text| text.is_empty())
        && !call.is_used()
    {
        return call.erase();
    }
    let Some(name) = call.callee().and_then(Function::intrinsic_name) else {
        return;
    };
    if [
        "llvm.x86.sse2.pause",
        "llvm.aarch64.isb",
        "llvm.aarch64.hint",
        "llvm.prefetch",
    ]
    .contains(&name.as_str())
    {
        return call.erase();
    }
    let portable = match (
        name.strip_prefix("llvm.x86."),
        name.strip_prefix("llvm.aarch64.neon."),
    ) {
        (Some(name), _) => x86(&Builder::before(module, call), name, call),
        (_, Some(name)) => neon(&Builder::before(module, call), name, call),
        _ => None,
    };
    if let Some(portable) = portable {
        call.replace(portable);
    }
}

fn x86<'c>(builder: &Builder<'_, 'c>, name: &str, call: Value<'c>) -> Option<Value<'c>> {
    use FloatPredicate::*;
    let (context, ty) = (builder.context(), call.ty());
    let integers = |vector: Value<'c>| match (vector.ty().kind(), vector.ty().scalar().kind()) {
        (TypeKind::Vector(_, lanes), TypeKind::Int(bits) | TypeKind::Float(bits)) => {
            Some((context.int(bits).vector(lanes), lanes))
        }
        _ => None,
    };
    let truncate = |x: Value<'c>| {
        let limit = x.ty().real(2f64.powi(31));
        let fits = builder.fcmp(Olt, builder.intrinsic("llvm.fabs", &[x.ty()], &[x]), limit);
        builder.select(
            fits,
            builder.cast(Opcode::FpToSi, x, ty),
            ty.constant(i32::MIN),
        )
    };
    Some(match (name, &call.arguments()[..]) {
        ("sse.min.ps" | "sse2.min.pd", &[a, b]) => builder.select(builder.fcmp(Olt, a, b), a, b),
        ("sse.max.ps" | "sse2.max.pd", &[a, b]) => builder.select(builder.fcmp(Ogt, a, b), a, b),
        ("sse.cmp.ps" | "sse2.cmp.pd", &[a, b, kind]) => {
            let predicate =
                *[Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord].get(kind.as_u64()? as usize)?;
            let mask = builder.cast(Opcode::SExt, builder.fcmp(predicate, a, b), integers(a)?.0);
            builder.cast(Opcode::BitCast, mask, ty)
        }
        ("sse.movmsk.ps" | "sse2.movmsk.pd" | "sse2.pmovmskb.128", &[x]) => {
            let (integers, lanes) = integers(x)?;
            let signs = builder.icmp(
                IntPredicate::Slt,
                builder.cast(Opcode::BitCast, x, integers),
                integers.zero(),
            );
            builder.resize(builder.cast(Opcode::BitCast, signs, context.int(lanes)), ty)
        }
        ("sse2.cvttps2dq", &[x]) => truncate(x),
        ("sse2.cvtps2dq", &[x]) => truncate(builder.intrinsic("llvm.roundeven", &[x.ty()], &[x])),
        ("addcarry.32" | "addcarry.64" | "subborrow.32" | "subborrow.64", &[carry, a, b]) => {
            let opcode = if name.starts_with("add") {
                Opcode::Add
            } else {
                Opcode::Sub
            };
            let carry = builder.resize(
                builder.icmp(IntPredicate::Ne, carry, carry.ty().zero()),
                a.ty(),
            );
            let (mut result, mut overflow) = (a, context.int(1).zero());
            for operand in [b, carry] {
                let next = builder.binary(opcode, result, operand);
                let wrapped = if opcode == Opcode::Add { next } else { result };
                overflow = builder.or(overflow, builder.icmp(IntPredicate::Ult, wrapped, operand));
                result = next;
            }
            let flagged =
                builder.insert_value(ty.poison(), builder.resize(overflow, context.int(8)), 0);
            builder.insert_value(flagged, result, 1)
        }
        _ => return None,
    })
}

fn neon<'c>(builder: &Builder<'_, 'c>, name: &str, call: Value<'c>) -> Option<Value<'c>> {
    let arguments = call.arguments();
    let &first = arguments.first()?;
    if let Some((_, portable)) = NEON.iter().find(|entry| entry.0 == name) {
        return Some(builder.intrinsic(portable, &[first.ty()], &arguments));
    }
    let TypeKind::Vector(_, lanes) = first.ty().kind() else {
        return None;
    };
    // The sums of neighbouring lanes of two vectors laid end to end.
    let pairs = |a, b, count: u32| {
        let pick = |parity| builder.shuffle(a, b, (0..count).map(|pair| 2 * pair + parity));
        builder.binary(Opcode::FAdd, pick(0), pick(1))
    };
    match name {
        "faddp" => Some(pairs(first, *arguments.get(1)?, lanes)),
        "faddv" => {
            let sum = (0..lanes.ilog2())
                .rev()
                .fold(first, |sums, level| pairs(sums, sums, 1 << level));
            Some(builder.extract_element(sum, builder.context().int(32).zero()))
        }
        _ => None,
    }
}
