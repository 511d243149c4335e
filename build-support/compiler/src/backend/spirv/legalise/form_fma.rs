//! The pass `form-fma`: fuses each product and sum that both have the `contract` flag.
//!
//! A SPIR-V module can let the driver fuse all of its float operations, or none. If the whole kernel allows it, this
//! pass does nothing, and `lower-to-spir` leaves the choice to the driver. Otherwise the choice has to be made here.
//!
//! It needs scalars. It never changes an operation that lacks the flag, and leaves the products for dead-code elimination.
//!
//! ```text
//! %p = fmul contract float %a, %b     =>    %s = call float @fma(float %a, float %b, float %c)
//! %s = fadd contract float %p, %c           %t = fadd float %s, %c
//! %t = fadd float %s, %c
//! ```

use crate::backend::spirv::builtins::pure;
use aptus_llvm::Opcode::{FAdd, FMul, FSub};
use aptus_llvm::{Builder, FastMath, Module, Value};

pub(crate) fn form_fma(module: &mut Module) {
    if all_may_fuse(module) {
        return;
    }
    for sum in module.instructions() {
        if !(sum.is(FAdd) || sum.is(FSub)) || !may_fuse(sum) {
            continue;
        }
        let is_product = |it: Value| it.is(FMul) && may_fuse(it);
        let Some(side) = sum.operands().into_iter().position(is_product) else {
            continue;
        };
        let (b, product) = (Builder::before(module, sum), sum.operand(side));
        let mut operands = [
            product.operand(0),
            product.operand(1),
            sum.operand(1 - side),
        ];
        if sum.is(FSub) {
            let subtracted = if side == 1 { 0 } else { 2 };
            operands[subtracted] = b.fneg(operands[subtracted]);
        }
        sum.replace(pure(&b, "fma", sum.ty(), &operands));
    }
}

/// Whether every product and sum may be fused.
pub(crate) fn all_may_fuse(module: &Module) -> bool {
    let allows = |it: Value| !matches!(it.opcode(), Some(FAdd | FSub | FMul)) || may_fuse(it);
    module.instructions().into_iter().all(allows)
}

fn may_fuse(value: Value) -> bool {
    value.fast_math().contains(FastMath::CONTRACT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_operations_with_the_flag_are_fused() {
        let ir = "define float @aptus.kernel(float %a, float %b, float %c) {
              %product = fmul contract float %a, %b
              %first = fsub contract float %product, %c
              %second = fsub contract float %first, %product
              %exact = fadd float %second, %product
              ret float %exact
            }";
        insta::assert_snapshot!(after(ir, form_fma), @r"
        define float @aptus.kernel(float %a, float %b, float %c) {
          %product = fmul contract float %a, %b
          %1 = fneg float %c
          %2 = call spir_func float @_Z3fmafff(float %a, float %b, float %1)
          %3 = fneg float %a
          %4 = call spir_func float @_Z3fmafff(float %3, float %b, float %2)
          %exact = fadd float %4, %product
          ret float %exact
        }
        ");
    }

    #[test]
    fn the_driver_chooses_if_everything_may_be_fused() {
        let ir = "define float @aptus.kernel(float %a, float %b, float %c) {
              %product = fmul contract float %a, %b
              %sum = fadd contract float %product, %c
              ret float %sum
            }";
        assert_eq!(after(ir, form_fma), after(ir, |_| ()));
    }
}
