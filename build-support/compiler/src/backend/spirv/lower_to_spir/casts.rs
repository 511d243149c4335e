//! Casts between integers. `llc` merges a cast of a cast itself, and can then lose one of the two.

use crate::backend::spirv::legalise::bits::width;
use aptus_llvm::Opcode::{AShr, SExt, Shl, Trunc, ZExt};
use aptus_llvm::{Builder, IntPredicate, Type, Value};

/// Truncates or extends `value`, with no cast of a cast or of a `bool`.
pub(super) fn resize<'c>(
    b: &Builder<'_, 'c>,
    value: Value<'c>,
    ty: Type<'c>,
    signed: bool,
) -> Value<'c> {
    let (from, to) = (width(value.ty()), width(ty));
    match value.opcode() {
        _ if from == to => value,
        _ if from == 1 => b.select(value, ty.constant(if signed { -1 } else { 1 }), ty.zero()),
        _ if to == 1 => {
            let low_bit = b.and(value, value.ty().constant(1));
            b.icmp(IntPredicate::Ne, low_bit, value.ty().zero())
        }
        Some(first @ (Trunc | ZExt | SExt)) => {
            let direct = resize(b, value.operand(0), ty, first == SExt);
            let spare = ty.constant(to.saturating_sub(from));
            match (first, signed) {
                _ if to < from => direct,
                (ZExt, _) | (SExt, true) => direct,
                (_, true) => b.binary(AShr, b.binary(Shl, direct, spare), spare),
                (_, false) => b.and(direct, ty.constant(u64::MAX >> (64 - from))),
            }
        }
        _ if signed && to > from => b.cast(SExt, value, ty),
        _ => b.resize(value, ty),
    }
}
