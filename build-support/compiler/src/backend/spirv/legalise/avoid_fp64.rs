//! The pass `avoid-fp64`: negates and compares `f64` values as integers, in a kernel that does nothing else with them.
//!
//! The optimiser makes `fneg` and `fcmp` out of integer code, even in a kernel that does not require the aspect fp64.
//! A device without it would then refuse the module.
//!
//! It needs scalars. It guarantees that the kernel either [computes in `f64`](computes_in_f64) or only moves such
//! values, which `lower-to-spir` then turns into integers. It leaves a kernel that computes in `f64` alone.
//!
//! ```text
//! %n = fneg double %x    =>    %i = bitcast double %x to i64
//!                              %j = xor i64 %i, 0x8000000000000000
//!                              %n = bitcast i64 %j to double
//! ```

use super::bits::FloatBits;
use aptus_llvm::IntPredicate::{Eq, Sgt, Slt, Ugt};
use aptus_llvm::Opcode::{BitCast, FCmp, FNeg, Freeze, Load, Phi, Select, Store};
use aptus_llvm::{Builder, Module, TypeKind, Value};

pub(crate) fn avoid_fp64(module: &mut Module) {
    if computes_in_f64(module) {
        return;
    }
    for it in module.instructions() {
        if (it.is(FNeg) || it.is(FCmp)) && is_f64(it.operand(0)) {
            let b = Builder::before(module, it);
            let bits = |index| FloatBits::of(&b, it.operand(index));
            it.replace(match it.is(FNeg) {
                true => b.reinterpret(bits(0).negated(&b), it.ty()),
                false => compare(&b, it.float_predicate() as u32, [0, 1].map(bits)),
            });
        }
    }
}

/// Whether the kernel does more with an `f64` than move, negate and compare it.
pub(crate) fn computes_in_f64(module: &Module) -> bool {
    let harmless = [Load, Store, Phi, Select, BitCast, Freeze, FNeg, FCmp].map(Some);
    module.instructions().into_iter().any(|it| {
        !harmless.contains(&it.opcode()) && (is_f64(it) || it.operands().into_iter().any(is_f64))
    })
}

fn is_f64(value: Value) -> bool {
    value.ty().kind() == TypeKind::Float(64)
}

/// `outcomes` is LLVM's number for the predicate, which has a bit for each of equal, greater, less and unordered.
fn compare<'c>(b: &Builder<'_, 'c>, outcomes: u32, sides: [FloatBits<'c>; 2]) -> Value<'c> {
    let (zero, bool) = (sides[0].all.ty().zero(), b.context().int(1));
    // In two's complement the order is that of the floats, and the two zeros are equal.
    let [x, y] = sides.each_ref().map(|side| {
        let is_positive = b.icmp(Eq, side.sign, zero);
        b.select(is_positive, side.magnitude, b.sub(zero, side.magnitude))
    });
    let [x_is_nan, y_is_nan] = sides.map(|side| b.icmp(Ugt, side.magnitude, side.infinity));
    let mut if_ordered = bool.zero();
    for (bit, predicate) in [Eq, Sgt, Slt].into_iter().enumerate() {
        if outcomes >> bit & 1 == 1 {
            if_ordered = b.or(if_ordered, b.icmp(predicate, x, y));
        }
    }
    let if_unordered = bool.constant(outcomes >> 3);
    b.select(b.or(x_is_nan, y_is_nan), if_unordered, if_ordered)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::spirv::legalise::testing::{FLOATS, evaluate, literal, pairs};
    use crate::testing::after;

    #[test]
    fn a_negation_flips_the_sign_bit() {
        let ir = "define void @aptus.kernel(ptr %p) {
              %x = load double, ptr %p
              %negated = fneg double %x
              store double %negated, ptr %p
              ret void
            }";
        insta::assert_snapshot!(after(ir, avoid_fp64), @r"
        define void @aptus.kernel(ptr %p) {
          %x = load double, ptr %p, align 8
          %1 = bitcast double %x to i64
          %2 = and i64 %1, -9223372036854775808
          %3 = and i64 %1, 9223372036854775807
          %4 = xor i64 %1, -9223372036854775808
          %5 = bitcast i64 %4 to double
          store double %5, ptr %p, align 8
          ret void
        }
        ");
    }

    #[test]
    fn a_kernel_that_computes_in_f64_is_left_alone() {
        let ir = "define i1 @aptus.kernel(double %x) {
              %square = fmul double %x, %x
              %is_less = fcmp olt double %square, %x
              ret i1 %is_less
            }";
        assert_eq!(after(ir, avoid_fp64), after(ir, |_| ()));
    }

    #[test]
    fn comparisons_agree_with_rust() {
        type Test = fn(&f64, &f64) -> bool;
        let tests: [(_, Test); 5] = [
            ("oeq", f64::eq),
            ("une", f64::ne),
            ("olt", f64::lt),
            ("oge", f64::ge),
            ("uno", |x, y| x.is_nan() || y.is_nan()),
        ];
        let pairs = pairs(&FLOATS);
        for (name, test) in tests {
            let text = |&(x, y): &_| format!("fcmp {name} double {}, {}", literal(x), literal(y));
            let found = evaluate(avoid_fp64, "i1", &Vec::from_iter(pairs.iter().map(text)));
            let expected = Vec::from_iter(pairs.iter().map(|(x, y)| u64::from(test(x, y))));
            assert_eq!(found, expected, "{name}");
        }
    }
}
