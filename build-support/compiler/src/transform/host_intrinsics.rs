//! Replaces the host's own instructions, where they have an exact portable form.
//!
//! The device pass compiles for the Cargo target, so crates such as `glam` choose its SIMD intrinsics. Hints to the
//! host's processor and optimiser, such as `pause` and `black_box`, are removed. Any other intrinsic of the host is left
//! for the check of legality to report.
//!
//! ```text
//! %min = call <4 x float> @llvm.x86.sse.min.ps(%a, %b)    =>    %less = fcmp olt <4 x float> %a, %b
//!                                                               %min = select %less, %a, %b
//! ```

use super::private_atomics::is_private;
use aptus_llvm::{Builder, FloatPredicate, IntPredicate, Module, Opcode, TypeKind, Value};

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

/// Intrinsics that only advise the host's processor.
const HINTS: [&str; 4] = [
    "llvm.x86.sse2.pause",
    "llvm.aarch64.isb",
    "llvm.aarch64.hint",
    "llvm.prefetch",
];

pub(crate) fn replace_host_intrinsics(module: &Module) {
    for it in module.instructions() {
        match it.opcode() {
            Some(Opcode::Call) => replace_call(module, it),
            // A volatile access to a variable only hides a value from the host's optimiser, or raises its floating-point flags.
            Some(Opcode::Load | Opcode::Store)
                if it.is_volatile() && it.accessed_address().is_some_and(is_private) =>
            {
                it.set_volatile(false)
            }
            _ => {}
        }
    }
}

fn replace_call<'c>(module: &Module<'c>, call: Value<'c>) {
    // `black_box` is assembly with no instructions.
    let is_black_box = call.called_value().and_then(Value::assembly) == Some(String::new());
    let name = call.called_intrinsic().unwrap_or_default();
    if is_black_box && !call.is_used() || HINTS.contains(&name.as_str()) {
        return call.erase();
    }
    let portable = if let Some(name) = name.strip_prefix("llvm.x86.") {
        x86(&Builder::before(module, call), name, call)
    } else if let Some(name) = name.strip_prefix("llvm.aarch64.neon.") {
        neon(&Builder::before(module, call), name, call)
    } else {
        None
    };
    if let Some(portable) = portable {
        call.replace(portable);
    }
}

fn x86<'c>(b: &Builder<'_, 'c>, name: &str, call: Value<'c>) -> Option<Value<'c>> {
    use FloatPredicate::*;
    let (context, ty) = (b.context(), call.ty());
    let integers = |vector: Value<'c>| match (vector.ty().kind(), vector.ty().scalar().kind()) {
        (TypeKind::Vector(_, lanes), TypeKind::Int(bits) | TypeKind::Float(bits)) => {
            Some((context.int(bits).vector(lanes), lanes))
        }
        _ => None,
    };
    let truncate = |x: Value<'c>| {
        let limit = x.ty().real(2f64.powi(31));
        let fits = b.fcmp(Olt, b.intrinsic("llvm.fabs", &[x.ty()], &[x]), limit);
        b.select(fits, b.cast(Opcode::FpToSi, x, ty), ty.constant(i32::MIN))
    };
    Some(match (name, &call.arguments()[..]) {
        ("sse.min.ps" | "sse2.min.pd", &[x, y]) => b.select(b.fcmp(Olt, x, y), x, y),
        ("sse.max.ps" | "sse2.max.pd", &[x, y]) => b.select(b.fcmp(Ogt, x, y), x, y),
        ("sse.cmp.ps" | "sse2.cmp.pd", &[x, y, kind]) => {
            let predicate =
                *[Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord].get(kind.as_u64()? as usize)?;
            let mask = b.cast(Opcode::SExt, b.fcmp(predicate, x, y), integers(x)?.0);
            b.cast(Opcode::BitCast, mask, ty)
        }
        ("sse.movmsk.ps" | "sse2.movmsk.pd" | "sse2.pmovmskb.128", &[x]) => {
            let (integers, lanes) = integers(x)?;
            let bits = b.cast(Opcode::BitCast, x, integers);
            let signs = b.icmp(IntPredicate::Slt, bits, integers.zero());
            b.resize(b.cast(Opcode::BitCast, signs, context.int(lanes)), ty)
        }
        ("sse2.cvttps2dq", &[x]) => truncate(x),
        ("sse2.cvtps2dq", &[x]) => truncate(b.intrinsic("llvm.roundeven", &[x.ty()], &[x])),
        ("addcarry.32" | "addcarry.64" | "subborrow.32" | "subborrow.64", &[carry, x, y]) => {
            let adds = name.starts_with("add");
            let opcode = if adds { Opcode::Add } else { Opcode::Sub };
            let carry = b.resize(b.icmp(IntPredicate::Ne, carry, carry.ty().zero()), x.ty());
            let (mut result, mut overflow) = (x, context.int(1).zero());
            for operand in [y, carry] {
                let next = b.binary(opcode, result, operand);
                let wrapped = if adds { next } else { result };
                overflow = b.or(overflow, b.icmp(IntPredicate::Ult, wrapped, operand));
                result = next;
            }
            let flagged = b.insert_value(ty.poison(), b.resize(overflow, context.int(8)), 0);
            b.insert_value(flagged, result, 1)
        }
        _ => return None,
    })
}

fn neon<'c>(b: &Builder<'_, 'c>, name: &str, call: Value<'c>) -> Option<Value<'c>> {
    let arguments = call.arguments();
    let &first = arguments.first()?;
    if let Some((_, portable)) = NEON.iter().find(|entry| entry.0 == name) {
        return Some(b.intrinsic(portable, &[first.ty()], &arguments));
    }
    let TypeKind::Vector(_, lanes) = first.ty().kind() else {
        return None;
    };
    // The sums of neighbouring lanes of two vectors laid end to end.
    let pairs = |x, y, count: u32| {
        let pick = |parity| b.shuffle(x, y, (0..count).map(|pair| 2 * pair + parity));
        b.binary(Opcode::FAdd, pick(0), pick(1))
    };
    match name {
        "faddp" => Some(pairs(first, *arguments.get(1)?, lanes)),
        "faddv" => {
            let sum = (0..lanes.ilog2())
                .rev()
                .fold(first, |sums, level| pairs(sums, sums, 1 << level));
            Some(b.extract_lane(sum, 0))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn hints_go_and_only_exact_instructions_are_replaced() {
        let ir = r#"define <4 x float> @aptus.kernel(<4 x float> %a, <4 x float> %b, ptr %buffer) {
              %variable = alloca i8
              store volatile i8 1, ptr %variable
              store volatile i8 1, ptr %buffer
              call void asm sideeffect "", "r"(ptr %variable)
              call void @llvm.x86.sse2.pause()
              %min = call <4 x float> @llvm.x86.sse.min.ps(<4 x float> %a, <4 x float> %b)
              %estimate = call <4 x float> @llvm.x86.sse.rcp.ps(<4 x float> %min)
              ret <4 x float> %estimate
            }"#;
        insta::assert_snapshot!(after(ir, |ir| replace_host_intrinsics(ir)), @r"
        define <4 x float> @aptus.kernel(<4 x float> %a, <4 x float> %b, ptr %buffer) {
          %variable = alloca i8, align 1
          store i8 1, ptr %variable, align 1
          store volatile i8 1, ptr %buffer, align 1
          %1 = fcmp olt <4 x float> %a, %b
          %2 = select <4 x i1> %1, <4 x float> %a, <4 x float> %b
          %estimate = call <4 x float> @llvm.x86.sse.rcp.ps(<4 x float> %2)
          ret <4 x float> %estimate
        }
        ");
    }
}
