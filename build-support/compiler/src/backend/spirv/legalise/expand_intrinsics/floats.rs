//! Writes LLVM's float intrinsics as OpenCL built-ins, comparisons and integer arithmetic.

use crate::backend::spirv::builtins::pure;
use crate::backend::spirv::legalise::bits::{FloatBits, sign_bit, width};
use aptus_llvm::FloatPredicate::{Oeq, Oge, Ogt, Olt, Uno};
use aptus_llvm::{Builder, IntPredicate, Opcode, Type, TypeKind, Value};

/// The result of a call, or `None` if `name` is not a float intrinsic.
pub(super) fn expand<'c>(
    b: &Builder<'_, 'c>,
    name: &str,
    ty: Type<'c>,
    arguments: &[Value<'c>],
) -> Option<Value<'c>> {
    let x = *arguments.first()?;
    let y = *arguments.get(1).unwrap_or(&x);
    if !matches!(x.ty().kind(), TypeKind::Float(32 | 64)) {
        return None;
    }
    let bits = |float| FloatBits::of(b, float);
    let (beats, tie) = match name.starts_with("min") {
        true => (Olt, Opcode::Or),
        false => (Ogt, Opcode::And),
    };
    Some(match name {
        "sqrt" | "fma" | "floor" | "ceil" | "trunc" | "round" | "rint" => {
            pure(b, name, ty, arguments)
        }
        "fmuladd" => pure(b, "fma", ty, arguments),
        "roundeven" | "nearbyint" => pure(b, "rint", ty, arguments),
        "canonicalize" => x,
        "fabs" => b.reinterpret(bits(x).magnitude, ty),
        "copysign" => b.reinterpret(b.or(bits(x).magnitude, bits(y).sign), ty),
        // OpenCL's `fmin` and `fmax` leave open what a signalling NaN does. Each select has one
        // comparison, because a driver for a CPU would branch on the `or` of two.
        "minnum" | "maxnum" => {
            let rival = b.select(b.fcmp(Uno, y, y), x, y);
            b.select(b.fcmp(beats, x, rival), x, rival)
        }
        "minimum" | "maximum" | "minimumnum" | "maximumnum" => {
            let loser = if name.ends_with("num") { y } else { x };
            let winner = b.select(b.or(b.fcmp(beats, x, y), b.fcmp(Uno, loser, loser)), x, y);
            // Equal values can differ only in the sign of a zero.
            let tied = b.binary(tie, bits(x).all, bits(y).all);
            b.select(b.fcmp(Oeq, x, y), b.reinterpret(tied, ty), winner)
        }
        "fptosi.sat" | "fptoui.sat" => saturate(b, x, ty, name == "fptosi.sat"),
        "is.fpclass" => is_in_classes(b, x, y.as_u64()?),
        _ => return None,
    })
}

/// Converts as `as` does in Rust: to the nearest integer of `ty` if `x` is out of range, and to zero if it is a NaN.
fn saturate<'c>(b: &Builder<'_, 'c>, x: Value<'c>, ty: Type<'c>, signed: bool) -> Value<'c> {
    let end = 2f64.powi((width(ty) - u32::from(signed)) as i32);
    let (opcode, start, least) = match signed {
        true => (Opcode::FpToSi, -end, sign_bit(b, ty)),
        false => (Opcode::FpToUi, 0.0, ty.zero()),
    };
    let [start, end] = [start, end].map(|bound| x.ty().real(bound));
    let fits = b.and(b.fcmp(Oge, x, start), b.fcmp(Olt, x, end));
    let inside = b.cast(opcode, b.select(fits, x, x.ty().zero()), ty);
    b.select(
        b.fcmp(Oge, x, end),
        b.not(least),
        b.select(b.fcmp(Olt, x, start), least, inside),
    )
}

/// `classes` has a bit for signalling NaNs, one for quiet NaNs, and eight from -∞ to +∞.
fn is_in_classes<'c>(b: &Builder<'_, 'c>, x: Value<'c>, classes: u64) -> Value<'c> {
    let bits = FloatBits::of(b, x);
    let int = bits.all.ty();
    let infinity = bits.infinity.as_u64().expect("it is a constant");
    let normal = 1 << infinity.trailing_zeros();
    let (quiet, negated) = (infinity + normal / 2, bits.negated(b));
    // Each class is a range of one of three views of the bits.
    let ranges = [
        (bits.magnitude, infinity + 1..quiet),
        (bits.magnitude, quiet..infinity + normal),
        (negated, infinity..infinity + 1),
        (negated, normal..infinity),
        (negated, 1..normal),
        (negated, 0..1),
        (bits.all, 0..1),
        (bits.all, 1..normal),
        (bits.all, normal..infinity),
        (bits.all, infinity..infinity + 1),
    ];
    let mut any = b.context().int(1).zero();
    for (class, (view, range)) in ranges.into_iter().enumerate() {
        if classes >> class & 1 == 1 {
            let offset = b.sub(view, int.constant(range.start));
            let len = int.constant(range.end - range.start);
            any = b.or(any, b.icmp(IntPredicate::Ult, offset, len));
        }
    }
    any
}
