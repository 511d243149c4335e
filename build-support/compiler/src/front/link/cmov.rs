//! Portable bodies for the `cmov` crate, which RustCrypto's big integers and comparisons rest on.
//!
//! It uses assembly on every host, and has no feature that turns that off.

use crate::diagnostic::rust_path;
use aptus_llvm::{Builder, Function, IntPredicate, Value};

/// A method of that crate which has assembly in it.
pub(super) struct ConditionalMove {
    bits: u32,
    predicate: IntPredicate,
}

impl ConditionalMove {
    pub(super) fn of(function: Function, symbol: &str) -> Option<Self> {
        // Demangling is slow, so a piece of the mangled name is looked for first.
        let path = symbol.contains("4cmov").then(|| rust_path(symbol))?;
        let (bits, method) = path.strip_prefix("<u")?.split_once(" as cmov::")?;
        let bits = bits.parse().ok().filter(|it| matches!(it, 16 | 32 | 64))?;
        let predicate = match (method, function.params().len()) {
            ("Cmov>::cmovz", 3) | ("CmovEq>::cmoveq", 4) => IntPredicate::Eq,
            ("Cmov>::cmovnz", 3) | ("CmovEq>::cmovne", 4) => IntPredicate::Ne,
            _ => return None,
        };
        Some(Self { bits, predicate })
    }

    pub(super) fn emit<'c>(self, b: &Builder<'_, 'c>, params: &[Value<'c>]) {
        let [left, right] = [0, 1].map(|index| b.load(b.context().int(self.bits), params[index]));
        let (byte, holds) = (params[2], |x, y| b.icmp(self.predicate, x, y));
        match params.get(3) {
            // The parameters are `(&mut self, value, condition)`.
            None => b.store(
                b.select(holds(byte, byte.ty().zero()), right, left),
                params[0],
            ),
            // The parameters are `(&self, rhs, input, output)`.
            Some(&out) => b.store(
                b.select(holds(left, right), byte, b.load(byte.ty(), out)),
                out,
            ),
        };
        b.ret(None);
    }
}
