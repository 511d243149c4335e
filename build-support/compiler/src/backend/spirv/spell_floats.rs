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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::after;

    #[test]
    fn each_constant_is_cast_from_its_bits_once() {
        let ir = "define float @aptus.kernel(float %x) {
              br label %body
            body:
              %product = fmul float %x, 1.5
              %sum = fadd float %product, 1.5
              ret float %sum
            }";
        insta::assert_snapshot!(after(ir, spell), @r"
        define float @aptus.kernel(float %x) {
          %1 = freeze i32 1069547520
          %2 = bitcast i32 %1 to float
          br label %body
        body:
          %product = fmul float %x, %2
          %sum = fadd float %product, %2
          ret float %sum
        }
        ");
    }

    #[test]
    fn zero_is_left_alone() {
        let ir = "define float @aptus.kernel() {
              ret float 0.0
            }";
        assert_eq!(after(ir, spell), after(ir, |_| ()));
    }

    fn spell(module: &mut Module) {
        spell_floats(module, kernel_function(module));
    }
}
