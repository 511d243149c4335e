//! Hides negations from Intel's CPU driver, which takes one that outlives a barrier to be the same
//! in all work-items.

use super::bits::{sign_bit, width};
use crate::backend::spirv::builtins::switch;
use crate::backend::spirv::entry::panic_arguments;
use crate::backend::spirv::{BARRIERS, calls};
use aptus_core::opencl::Switch;
use aptus_llvm::{Builder, Function, Module, Opcode};

pub(super) fn hide<'c>(module: &Module<'c>, function: Function<'c>) {
    if calls(module, &BARRIERS).is_empty() {
        return;
    }
    let [_, tag] = panic_arguments(function);
    let negations = function.instructions().into_iter();
    for negation in negations.filter(|it| it.is(Opcode::FNeg)) {
        let (b, ty) = (Builder::before(module, negation), negation.ty());
        let int = b.context().int(width(ty));
        // The driver cannot know that a tag has only 32 bits.
        let hidden_zero = b.resize(b.binary(Opcode::LShr, tag, tag.ty().constant(32)), int);
        let zero = b.select(switch(&b, Switch::CpuDriver), hidden_zero, int.zero());
        let (bits, sign) = (b.reinterpret(negation.operand(0), int), sign_bit(&b, int));
        let flipped = b.binary(Opcode::Xor, bits, b.or(zero, sign));
        negation.replace(b.reinterpret(flipped, ty));
    }
}
