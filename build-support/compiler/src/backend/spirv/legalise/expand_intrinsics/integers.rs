//! Writes LLVM's integer intrinsics, at any width, as plain arithmetic.

use crate::backend::spirv::builtins::pure;
use crate::backend::spirv::legalise::bits::{sign_bit, width};
use crate::transform::overflow::checked;
use aptus_llvm::IntPredicate::{self, Eq, Sgt, Slt, Ugt, Ult};
use aptus_llvm::Opcode::{AShr, LShr, Shl, URem};
use aptus_llvm::{Builder, Type, Value};

/// The result of a call, or `None` if `name` is not an integer intrinsic.
pub(super) fn expand<'c>(
    b: &Builder<'_, 'c>,
    name: &str,
    ty: Type<'c>,
    arguments: &[Value<'c>],
) -> Option<Value<'c>> {
    let x = *arguments.first()?;
    let y = *arguments.get(1).unwrap_or(&x);
    let pick = |predicate| b.select(b.icmp(predicate, x, y), x, y);
    let order = |above: IntPredicate| {
        b.sub(
            b.resize(b.icmp(above, x, y), ty),
            b.resize(b.icmp(above, y, x), ty),
        )
    };
    Some(match name {
        "smin" => pick(Slt),
        "smax" => pick(Sgt),
        "umin" => pick(Ult),
        "umax" => pick(Ugt),
        "scmp" => order(Sgt),
        "ucmp" => order(Ugt),
        "abs" => b.select(b.icmp(Slt, x, ty.zero()), b.sub(ty.zero(), x), x),
        "uadd.sat" => b.select(b.icmp(Ugt, y, b.not(x)), ty.all_ones(), b.add(x, y)),
        "usub.sat" => b.select(b.icmp(Ugt, x, y), b.sub(x, y), ty.zero()),
        "sadd.sat" | "ssub.sat" => {
            // A signed result that overflowed has the wrong sign.
            let (result, overflowed) = checked(b, name.trim_end_matches(".sat"), x, y);
            let sign = b.binary(AShr, result, ty.constant(width(ty) - 1));
            b.select(overflowed, b.xor(sign, sign_bit(b, ty)), result)
        }
        "fshl" | "fshr" => funnel_shift(b, name == "fshl", x, y, arguments[2]),
        "bswap" => reverse(b, x, 8),
        "bitreverse" => reverse(b, x, 1),
        "ctpop" | "ctlz" | "cttz" => count(b, name, x),
        "ptrmask" => {
            let address = b.reinterpret(x, y.ty());
            b.advance(x, b.sub(b.and(address, y), address))
        }
        _ => return None,
    })
}

/// Shifts `high` and `low` as one integer, and gives the half that the bits move into.
fn funnel_shift<'c>(
    b: &Builder<'_, 'c>,
    to_left: bool,
    high: Value<'c>,
    low: Value<'c>,
    amount: Value<'c>,
) -> Value<'c> {
    let (ty, bits) = (high.ty(), width(high.ty()));
    let amount = match bits.is_power_of_two() {
        true => b.and(amount, ty.constant(bits - 1)),
        false => b.binary(URem, amount, ty.constant(bits)),
    };
    let (rest, one) = (b.sub(ty.constant(bits - 1), amount), ty.constant(1));
    let ((kept, along), (entering, against)) = match to_left {
        true => ((high, Shl), (low, LShr)),
        false => ((low, LShr), (high, Shl)),
    };
    if let Some(constant @ 1..) = amount.as_u64() {
        let rest = ty.constant(u64::from(bits) - constant);
        return b.or(
            b.binary(along, kept, amount),
            b.binary(against, entering, rest),
        );
    }
    // This takes two steps, because a shift by the whole width is undefined.
    let entering = b.binary(against, b.binary(against, entering, one), rest);
    b.or(b.binary(along, kept, amount), entering)
}

/// Reverses the order of groups of `unit` bits.
fn reverse<'c>(b: &Builder<'_, 'c>, x: Value<'c>, unit: u32) -> Value<'c> {
    let bits = width(x.ty()).next_power_of_two();
    let ty = b.context().int(bits);
    let (mut value, mut mask, mut distance) = (b.resize(x, ty), ty.all_ones(), bits / 2);
    while distance >= unit {
        let shift = |opcode, value| b.binary(opcode, value, ty.constant(distance));
        mask = b.xor(mask, shift(Shl, mask));
        value = b.or(
            b.and(shift(LShr, value), mask),
            shift(Shl, b.and(value, mask)),
        );
        distance /= 2;
    }
    b.resize(b.lshr(value, ty.constant(bits - width(x.ty()))), x.ty())
}

/// Counts set bits, or leading or trailing zeros, in words of 32 or 64 bits, for which OpenCL has built-ins.
fn count<'c>(b: &Builder<'_, 'c>, name: &str, x: Value<'c>) -> Value<'c> {
    let bits = width(x.ty());
    let word_bits = if bits <= 32 { 32 } else { 64 };
    let (word, padded_bits) = (b.context().int(word_bits), bits.next_multiple_of(word_bits));
    let padded = b.context().int(padded_bits);
    let mut value = b.resize(x, padded);
    if name == "cttz" && padded_bits > bits {
        // A set bit just above the integer keeps the padding out of the count.
        let stop = b.binary(Shl, padded.constant(1), padded.constant(bits));
        value = b.or(value, stop);
    }
    let starts = (0..padded_bits).step_by(word_bits as usize);
    let words = starts.map(|start| b.resize(b.lshr(value, padded.constant(start)), word));
    let count = match name {
        "ctpop" => words.fold(word.zero(), |sum, it| {
            b.add(sum, pure(b, "popcount", word, &[it]))
        }),
        "cttz" => words
            .rev()
            .fold(word.zero(), |beyond, it| zeros(b, "ctz", it, beyond)),
        _ => {
            let count = words.fold(word.zero(), |beyond, it| zeros(b, "clz", it, beyond));
            b.sub(count, word.constant(padded_bits - bits))
        }
    };
    b.resize(count, x.ty())
}

/// The zeros at one end of `word`, and if it is all zeros, those `beyond` it too.
fn zeros<'c>(b: &Builder<'_, 'c>, builtin: &str, word: Value<'c>, beyond: Value<'c>) -> Value<'c> {
    let (own, zero) = (pure(b, builtin, word.ty(), &[word]), word.ty().zero());
    b.add(own, b.select(b.icmp(Eq, word, zero), beyond, zero))
}
