//! Writes LLVM's `*.with.overflow` intrinsics as plain arithmetic.

use aptus_llvm::{Builder, IntPredicate, Module, Opcode, Value};

/// Each call gives way to a pair of `insertvalue`s. No integer is wider than the operands.
pub(super) fn expand_overflow_checks(module: &Module) {
    for function in module.functions() {
        let name = function.intrinsic_name().unwrap_or_default();
        let Some(operation) = name
            .strip_prefix("llvm.")
            .and_then(|name| name.strip_suffix(".with.overflow"))
        else {
            continue;
        };
        for call in function.calls() {
            let b = Builder::before(module, call);
            let (result, overflowed) = checked(&b, operation, call.operand(0), call.operand(1));
            call.replace(b.insert_value(
                b.insert_value(call.ty().poison(), result, 0),
                overflowed,
                1,
            ));
        }
    }
}

fn checked<'c>(
    b: &Builder<'_, 'c>,
    operation: &str,
    left: Value<'c>,
    right: Value<'c>,
) -> (Value<'c>, Value<'c>) {
    use IntPredicate::{Ne, Slt, Ugt, Ult};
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
            let negative = is_negative(b.binary(Opcode::Xor, left, right));
            let most = b.add(
                b.binary(Opcode::LShr, ty.all_ones(), ty.constant(1)),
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

/// With `n` bits, factors of `n + 2` bits between them always overflow. With fewer, half the product fits.
fn product_overflows<'c>(b: &Builder<'_, 'c>, left: Value<'c>, right: Value<'c>) -> Value<'c> {
    let ty = left.ty();
    let bits = ty.bits().expect("only integers overflow");
    let (one, no) = (ty.constant(1), b.context().int(1).zero());
    let [left_zeros, right_zeros] =
        [left, right].map(|factor| b.intrinsic("llvm.ctlz", &[ty], &[factor, no]));
    let too_long = b.icmp(
        IntPredicate::Ult,
        b.add(left_zeros, right_zeros),
        ty.constant(bits - 1),
    );
    let half = b.mul(b.binary(Opcode::LShr, left, one), right);
    let even = b.add(half, half);
    let carries = b.icmp(IntPredicate::Ult, b.mul(left, right), even);
    b.or(
        b.or(too_long, b.icmp(IntPredicate::Slt, half, ty.zero())),
        carries,
    )
}
