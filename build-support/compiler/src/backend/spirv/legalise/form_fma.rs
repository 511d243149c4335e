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
use crate::transform::fusion::{Fusion, may_fuse};
use aptus_llvm::Opcode::{FAdd, FMul, FSub};
use aptus_llvm::{Builder, Module, Value};

pub(crate) fn form_fma(module: &mut Module) {
    if all_may_fuse(module) {
        return;
    }
    for sum in module.instructions() {
        if let Some(fusion) = Fusion::of(sum, |_| true) {
            let b = Builder::before(module, sum);
            sum.replace(pure(&b, "fma", sum.ty(), &fusion.operands(&b)));
        }
    }
}

/// Whether every product and sum may be fused.
pub(crate) fn all_may_fuse(module: &Module) -> bool {
    let allows = |it: Value| !matches!(it.opcode(), Some(FAdd | FSub | FMul)) || may_fuse(it);
    module.instructions().into_iter().all(allows)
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
