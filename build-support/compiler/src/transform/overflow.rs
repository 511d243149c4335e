//! Writes LLVM's `*.with.overflow` intrinsics as plain arithmetic.
//!
//! They return a struct, which back ends cannot vectorise or translate. No integer in the result is wider than the
//! operands. The pair is built with `insertvalue`, which `split-composites` then removes.
//!
//! ```text
//! %pair = call {i32, i1} @llvm.uadd.with.overflow(i32 %a, i32 %b)    =>    %sum = add i32 %a, %b
//!                                                                          %overflowed = icmp ult i32 %sum, %a
//! ```

use aptus_llvm::IntPredicate::{Ne, Slt, Ugt, Ult};
use aptus_llvm::{Builder, Module, Value};

pub(super) fn expand_overflow_checks(module: &Module) {
    for function in module.functions() {
        let name = function.intrinsic_name().unwrap_or_default();
        let Some((_, operation)) = name
            .strip_suffix(".with.overflow")
            .and_then(|it| it.split_once('.'))
        else {
            continue;
        };
        for call in function.calls() {
            let b = Builder::before(module, call);
            let (result, overflowed) = checked(&b, operation, call.operand(0), call.operand(1));
            let pair = b.insert_value(call.ty().poison(), result, 0);
            call.replace(b.insert_value(pair, overflowed, 1));
        }
    }
}

/// The wrapped result of an `operation` such as `sadd`, and whether it overflowed.
pub(crate) fn checked<'c>(
    b: &Builder<'_, 'c>,
    operation: &str,
    left: Value<'c>,
    right: Value<'c>,
) -> (Value<'c>, Value<'c>) {
    let ty = left.ty();
    let is_negative = |value| b.icmp(Slt, value, ty.zero());
    match operation {
        "uadd" => {
            let sum = b.add(left, right);
            (sum, b.icmp(Ult, sum, left))
        }
        "usub" => (b.sub(left, right), b.icmp(Ult, left, right)),
        "sadd" => {
            let sum = b.add(left, right);
            (sum, b.icmp(Ne, b.icmp(Slt, sum, left), is_negative(right)))
        }
        "ssub" => {
            let difference = b.sub(left, right);
            (
                difference,
                b.icmp(Ne, b.icmp(Slt, left, right), is_negative(difference)),
            )
        }
        "umul" => (b.mul(left, right), product_overflows(b, left, right)),
        _ => {
            let magnitude = |value| b.select(is_negative(value), b.sub(ty.zero(), value), value);
            let (small, large) = (magnitude(left), magnitude(right));
            let negative = is_negative(b.xor(left, right));
            let most = b.add(
                b.lshr(ty.all_ones(), ty.constant(1)),
                b.resize(negative, ty),
            );
            let beyond = b.icmp(Ugt, b.mul(small, large), most);
            (
                b.mul(left, right),
                b.or(product_overflows(b, small, large), beyond),
            )
        }
    }
}

/// In a type of `n` bits, factors with `n + 2` or more significant bits between them always overflow. With fewer, half
/// the product fits, so it is enough to see whether doubling that carries.
fn product_overflows<'c>(b: &Builder<'_, 'c>, left: Value<'c>, right: Value<'c>) -> Value<'c> {
    let ty = left.ty();
    let bits = ty.bits().expect("only integers overflow");
    let (one, no) = (ty.constant(1), b.context().int(1).zero());
    let [left_zeros, right_zeros] =
        [left, right].map(|factor| b.intrinsic("llvm.ctlz", &[ty], &[factor, no]));
    let too_long = b.icmp(Ult, b.add(left_zeros, right_zeros), ty.constant(bits - 1));
    let half = b.mul(b.lshr(left, one), right);
    let even = b.add(half, half);
    let carries = b.icmp(Ult, b.mul(left, right), even);
    b.or(b.or(too_long, b.icmp(Slt, half, ty.zero())), carries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_module;

    #[test]
    fn every_operation_agrees_with_rust_at_the_edges() {
        type Operation = fn(u8, u8) -> bool;
        let operations: [(&str, Operation); 6] = [
            ("uadd", |a, b| a.overflowing_add(b).1),
            ("usub", |a, b| a.overflowing_sub(b).1),
            ("umul", |a, b| a.overflowing_mul(b).1),
            ("sadd", |a, b| (a as i8).overflowing_add(b as i8).1),
            ("ssub", |a, b| (a as i8).overflowing_sub(b as i8).1),
            ("smul", |a, b| (a as i8).overflowing_mul(b as i8).1),
        ];
        let edges = [
            0, 1, 2, 3, 11, 12, 15, 16, 17, 64, 85, 86, 127, 128, 129, 192, 254, 255,
        ];
        for (name, overflows) in operations {
            let pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.map(|b| (a, b))));
            let functions = pairs.iter().map(|(a, b)| {
                format!(
                    "define i1 @f{a}.{b}() {{
                      %pair = call {{i8, i1}} @llvm.{name}.with.overflow.i8(i8 {a}, i8 {b})
                      %flag = extractvalue {{i8, i1}} %pair, 1
                      ret i1 %flag
                    }}"
                )
            });
            with_module(&String::from_iter(functions), |module| {
                expand_overflow_checks(module);
                assert!(!module.to_string().contains("call { i8, i1 }"));
                module.run_passes("function(instsimplify)", None).unwrap();
                for (function, &(a, b)) in module.definitions().into_iter().zip(&pairs) {
                    let flag = function.entry_block().last_instruction().operand(0);
                    assert_eq!(
                        flag.as_u64(),
                        Some(overflows(a, b).into()),
                        "{name} {a} {b}"
                    );
                }
            });
        }
    }
}
