//! LLVM's float intrinsics, and `f64` values on devices that cannot compute with them.

use super::bits::{sign_bit, width};
use crate::backend::spirv::builtins::pure;
use aptus_llvm::FloatPredicate::{Oeq, Oge, Ogt, Olt, Uno};
use aptus_llvm::{
    Builder, FastMath, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value,
};

/// `None` if `name` is no float intrinsic.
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
    let beats = if name.starts_with("min") { Olt } else { Ogt };
    Some(match name {
        "sqrt" | "fma" | "floor" | "ceil" | "trunc" | "round" | "rint" => {
            pure(b, name, ty, arguments)
        }
        "fmuladd" => pure(b, "fma", ty, arguments),
        "roundeven" | "nearbyint" => pure(b, "rint", ty, arguments),
        "canonicalize" => x,
        "fabs" => b.reinterpret(Bits::of(b, x).magnitude, ty),
        "copysign" => b.reinterpret(b.or(Bits::of(b, x).magnitude, Bits::of(b, y).sign), ty),
        // OpenCL's own leave open what a signalling NaN does. A CPU would branch on two tests in one.
        "minnum" | "maxnum" => {
            let rival = b.select(b.fcmp(Uno, y, y), x, y);
            b.select(b.fcmp(beats, x, rival), x, rival)
        }
        "minimum" | "maximum" | "minimumnum" | "maximumnum" => {
            let loser = if name.ends_with("num") { y } else { x };
            let winner = b.select(b.or(b.fcmp(beats, x, y), b.fcmp(Uno, loser, loser)), x, y);
            // Equal values can differ only in the sign of a zero.
            let tie = if beats == Olt {
                Opcode::Or
            } else {
                Opcode::And
            };
            let tied = b.binary(tie, Bits::of(b, x).all, Bits::of(b, y).all);
            b.select(b.fcmp(Oeq, x, y), b.reinterpret(tied, ty), winner)
        }
        "fptosi.sat" | "fptoui.sat" => saturate(b, x, ty, name == "fptosi.sat"),
        "is.fpclass" => is_in_classes(b, x, y.as_u64()?),
        _ => return None,
    })
}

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

/// The parts of a float, as integers of its width.
struct Bits<'c> {
    all: Value<'c>,
    sign: Value<'c>,
    magnitude: Value<'c>,
    infinity: Value<'c>,
}

impl<'c> Bits<'c> {
    fn of(b: &Builder<'_, 'c>, x: Value<'c>) -> Self {
        let int = b.context().int(width(x.ty()));
        let (all, sign) = (b.reinterpret(x, int), sign_bit(b, int));
        Self {
            all,
            sign: b.and(all, sign),
            magnitude: b.and(all, b.not(sign)),
            infinity: b.reinterpret(x.ty().real(f64::INFINITY), int),
        }
    }
}

/// `classes` has a bit for signalling NaNs, one for quiet NaNs, and eight from -∞ to +∞.
fn is_in_classes<'c>(b: &Builder<'_, 'c>, x: Value<'c>, classes: u64) -> Value<'c> {
    let bits = Bits::of(b, x);
    let int = bits.all.ty();
    let infinity = bits
        .infinity
        .as_u64()
        .expect("a constant's bits are constant");
    let normal = 1 << infinity.trailing_zeros();
    let quiet = infinity + normal / 2;
    let is_in = |value, start: u64, end: u64| {
        b.icmp(
            IntPredicate::Ult,
            b.sub(value, int.constant(start)),
            int.constant(end - start),
        )
    };
    let negated = b.binary(Opcode::Xor, bits.all, sign_bit(b, int));
    let finite_and_infinite = [
        (0, 1),
        (1, normal),
        (normal, infinity),
        (infinity, infinity + 1),
    ];
    let nans = [(infinity + 1, quiet), (quiet, infinity + normal)];
    let tests = (nans.into_iter().map(|range| (bits.magnitude, range)))
        .chain(
            finite_and_infinite
                .into_iter()
                .rev()
                .map(|range| (negated, range)),
        )
        .chain(
            finite_and_infinite
                .into_iter()
                .map(|range| (bits.all, range)),
        );
    let asked = tests
        .enumerate()
        .filter(|(class, _)| classes >> class & 1 == 1);
    asked.fold(
        b.context().int(1).zero(),
        |any, (_, (value, (start, end)))| b.or(any, is_in(value, start, end)),
    )
}

fn may_fuse(value: Value) -> bool {
    value.fast_math().contains(FastMath::CONTRACT)
}

/// Whether the driver may fuse products and sums, which a module can only allow for all or for none.
pub(crate) fn all_may_fuse(function: Function) -> bool {
    let is_concerned = |it: &Value| {
        matches!(
            it.opcode(),
            Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul)
        )
    };
    function
        .instructions()
        .into_iter()
        .filter(is_concerned)
        .all(may_fuse)
}

/// Fuses the products and sums that allow it, unless the driver can choose.
pub(super) fn contract<'c>(module: &Module<'c>, function: Function<'c>) {
    if all_may_fuse(function) {
        return;
    }
    for sum in function.instructions() {
        if !(sum.is(Opcode::FAdd) || sum.is(Opcode::FSub)) || !may_fuse(sum) {
            continue;
        }
        let is_product =
            |&side: &usize| sum.operand(side).is(Opcode::FMul) && may_fuse(sum.operand(side));
        let Some(side) = (0..2).find(is_product) else {
            continue;
        };
        let (b, product) = (Builder::before(module, sum), sum.operand(side));
        let signed = |value, side| {
            if side == 1 && sum.is(Opcode::FSub) {
                b.fneg(value)
            } else {
                value
            }
        };
        let operands = [
            signed(product.operand(0), side),
            product.operand(1),
            signed(sum.operand(1 - side), 1 - side),
        ];
        sum.replace(pure(&b, "fma", sum.ty(), &operands));
    }
}

/// Whether the function does more with an `f64` than move, negate and compare it.
pub(crate) fn computes_in_f64(function: Function) -> bool {
    use Opcode::*;
    let is_f64 = |value: &Value| value.ty().kind() == TypeKind::Float(64);
    function.instructions().into_iter().any(|it| {
        !matches!(
            it.opcode(),
            Some(Load | Store | Phi | Select | BitCast | Freeze | FNeg | FCmp)
        ) && (is_f64(&it) || it.operands().iter().any(is_f64))
    })
}

/// The optimiser makes negations and comparisons of `f64` from integer code, in kernels that need no fp64.
pub(super) fn avoid_needless_f64<'c>(module: &Module<'c>, function: Function<'c>) {
    if computes_in_f64(function) {
        return;
    }
    for it in function.instructions() {
        if !(it.is(Opcode::FNeg) || it.is(Opcode::FCmp)) || width(it.operand(0).ty()) != 64 {
            continue;
        }
        let b = Builder::before(module, it);
        let x = Bits::of(&b, it.operand(0));
        it.replace(match it.is(Opcode::FNeg) {
            true => b.reinterpret(
                b.binary(Opcode::Xor, x.all, sign_bit(&b, x.all.ty())),
                it.ty(),
            ),
            false => compare(
                &b,
                it.float_predicate() as u32,
                [x, Bits::of(&b, it.operand(1))],
            ),
        });
    }
}

/// `outcomes` has a bit for each of equal, greater, less and unordered.
fn compare<'c>(b: &Builder<'_, 'c>, outcomes: u32, sides: [Bits<'c>; 2]) -> Value<'c> {
    use IntPredicate::{Eq, Sgt, Slt, Ugt};
    let (zero, truth) = (sides[0].all.ty().zero(), b.context().int(1));
    let [x, y] = (sides.each_ref()).map(|side| {
        b.select(
            b.icmp(Eq, side.sign, zero),
            side.magnitude,
            b.sub(zero, side.magnitude),
        )
    });
    let [x_is_nan, y_is_nan] = sides.map(|side| b.icmp(Ugt, side.magnitude, side.infinity));
    let asked = [Eq, Sgt, Slt]
        .into_iter()
        .enumerate()
        .filter(|(bit, _)| outcomes >> bit & 1 == 1);
    let ordered = asked.fold(truth.zero(), |any, (_, predicate)| {
        b.or(any, b.icmp(predicate, x, y))
    });
    b.select(
        b.or(x_is_nan, y_is_nan),
        truth.constant(outcomes >> 3),
        ordered,
    )
}
