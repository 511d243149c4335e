//! Keeps float literals out of the text that `llc` reads.
//!
//! LLVM 23 writes them in forms that `llc` 22 refuses, such as `f0x3FC90FDB`, `+inf` and a decimal
//! that has to be rounded. Every version writes an integer alike, and drivers fold the cast.

use aptus_llvm::{Builder, Function, Module, TypeKind};
use std::collections::HashMap;

/// Replaces each float constant with a cast of its bits, which are frozen so that the cast stays.
pub(super) fn spell_floats_as_bits<'c>(module: &Module<'c>, function: Function<'c>) {
    let context = module.context();
    if context.llvm().version() < 23 {
        return;
    }
    let builder = Builder::before(module, function.entry_block().last_instruction());
    let mut casts = HashMap::new();
    for instruction in function.instructions() {
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if let TypeKind::Float(width) = operand.ty().kind()
                && operand.is_constant()
                && !operand.is_zero()
            {
                let cast = casts.entry(operand).or_insert_with(|| {
                    let bits = builder.reinterpret(operand, context.int(width));
                    builder.reinterpret(builder.freeze(bits), operand.ty())
                });
                instruction.set_operand(index, *cast);
            }
        }
    }
}
