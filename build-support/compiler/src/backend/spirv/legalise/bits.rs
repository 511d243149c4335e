//! Helpers that treat a number as its bits.

use aptus_llvm::{Builder, Opcode, Type, Value};

/// The bits of an integer or a float, and zero for any other type.
pub(crate) fn width(ty: Type) -> u32 {
    ty.bits().unwrap_or(0)
}

/// The integer in which only the top bit is set, which is also the least signed one.
pub(super) fn sign_bit<'c>(b: &Builder<'_, 'c>, ty: Type<'c>) -> Value<'c> {
    b.binary(Opcode::Shl, ty.constant(1), ty.constant(width(ty) - 1))
}

/// The fields of a float, each in its place in an integer of the same width.
pub(super) struct FloatBits<'c> {
    pub(super) all: Value<'c>,
    pub(super) sign: Value<'c>,
    pub(super) magnitude: Value<'c>,
    /// The magnitude of infinity. Any greater one is that of a NaN.
    pub(super) infinity: Value<'c>,
}

impl<'c> FloatBits<'c> {
    pub(super) fn of(b: &Builder<'_, 'c>, x: Value<'c>) -> Self {
        let int = b.context().int(width(x.ty()));
        let (all, sign) = (b.reinterpret(x, int), sign_bit(b, int));
        Self {
            all,
            sign: b.and(all, sign),
            magnitude: b.and(all, b.not(sign)),
            infinity: b.reinterpret(x.ty().real(f64::INFINITY), int),
        }
    }

    /// The bits of the float with the other sign.
    pub(super) fn negated(&self, b: &Builder<'_, 'c>) -> Value<'c> {
        b.xor(self.all, sign_bit(b, self.all.ty()))
    }
}
