//! Portable bodies for the `cmov` crate, which RustCrypto's big integers and comparisons rest on.
//!
//! It uses assembly on every host, and has no feature that turns that off.

use super::substitute::rewrite;
use aptus_llvm::{Function, IntPredicate, Module};

/// Rewrites `function` if `path` is that of a method with assembly in it.
pub(super) fn substitute<'c>(module: &Module<'c>, function: Function<'c>, path: &str) {
    use IntPredicate::{Eq, Ne};
    let Some((bits, method)) =
        (path.strip_prefix("<u")).and_then(|path| path.split_once(" as cmov::"))
    else {
        return;
    };
    let Ok(bits @ (16 | 32 | 64)) = bits.parse() else {
        return;
    };
    let (predicate, arity) = match method {
        "Cmov>::cmovz" => (Eq, 3),
        "Cmov>::cmovnz" => (Ne, 3),
        "CmovEq>::cmoveq" => (Eq, 4),
        "CmovEq>::cmovne" => (Ne, 4),
        _ => return,
    };
    if function.params().len() != arity {
        return;
    }
    let ((builder, params), ty) = (rewrite(module, function), module.context().int(bits));
    let [left, right] = [0, 1].map(|index| builder.load(ty, params[index]));
    let (byte, output) = (params[2], params.get(3));
    let (condition, new, old) = match output {
        // `(&mut self, value, condition)`
        None => (builder.icmp(predicate, byte, byte.ty().zero()), right, left),
        // `(&self, rhs, input, output)`
        Some(&output) => (
            builder.icmp(predicate, left, right),
            byte,
            builder.load(byte.ty(), output),
        ),
    };
    builder.store(
        builder.select(condition, new, old),
        *output.unwrap_or(&params[0]),
    );
    builder.ret(None);
}
