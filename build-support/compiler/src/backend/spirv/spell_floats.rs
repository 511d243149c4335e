//! The pass `spell-floats`: keeps float literals out of the text that `llc` reads.
//!
//! LLVM 23 writes them in forms that `llc` 22 refuses, such as `f0x3FC90FDB`, `+inf` and a decimal that has to be
//! rounded. Every version writes an integer alike, and drivers fold the cast. Earlier releases do not need this pass.
//!
//! It needs scalars, and an entry block that uses no float constant. It guarantees that zero is the only float
//! constant. The `freeze` keeps the builder from folding the cast, and `remove-freezes` takes it out again.
//!
//! ```text
//! %y = fmul float %x, 1.5    =>    %bits = freeze i32 0x3fc00000
//!                                  %c = bitcast i32 %bits to float
//!                                  %y = fmul float %x, %c
//! ```

use aptus_llvm::{Builder, Function, Module, TypeKind};
use std::collections::HashMap;

pub(super) fn spell_floats<'c>(module: &Module<'c>, function: Function<'c>) {
    let builder = Builder::before(module, function.entry_block().last_instruction());
    let mut casts = HashMap::new();
    for instruction in function.instructions() {
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if let TypeKind::Float(width) = operand.ty().kind()
                && operand.is_constant()
                && !operand.is_zero()
            {
                let cast = casts.entry(operand).or_insert_with(|| {
                    let bits = builder.reinterpret(operand, module.context().int(width));
                    builder.reinterpret(builder.freeze(bits), operand.ty())
                });
                instruction.set_operand(index, *cast);
            }
        }
    }
}
