//! Floating-point contraction: fuses each product and sum that may be fused, and takes all such freedom from later passes.
//!
//! So the [forms](super::forms) of a kernel round alike, and it does not matter which of them a launch takes. The pass
//! takes any kernel, and leaves the products for dead-code elimination.
//!
//! ```text
//! %p = fmul contract float %a, %b     =>    %s = call float @llvm.fma(float %a, float %b, float %c)
//! %s = fadd contract float %p, %c
//! ```

use crate::transform::fusion::{Fusion, drop_fast_math};
use aptus_llvm::{Builder, Module};

pub(super) fn fix_rounding(module: &mut Module) {
    for sum in module.instructions() {
        // Of two products, one with no other use will die.
        let best = Fusion::of(sum, |product| product.users().len() == 1);
        if let Some(fusion) = best.or_else(|| Fusion::of(sum, |_| true)) {
            let builder = Builder::before(module, sum);
            sum.replace(builder.intrinsic("llvm.fma", &[sum.ty()], &fusion.operands(&builder)));
        }
    }
    drop_fast_math(module);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn the_product_with_one_use_is_fused_and_no_flag_remains() {
        let ir = "define float @aptus.kernel(float %a, float %b) {
              %shared = fmul contract float %a, %a
              %own = fmul contract float %a, %b
              %sum = fadd contract float %shared, %own
              %quotient = fdiv reassoc float %sum, %shared
              ret float %quotient
            }";
        insta::assert_snapshot!(after(ir, fix_rounding), @r"
        define float @aptus.kernel(float %a, float %b) {
          %1 = fmul float %a, %a
          %2 = fmul float %a, %b
          %3 = call float @llvm.fma.f32(float %a, float %b, float %1)
          %4 = fdiv float %3, %1
          ret float %4
        }
        ");
    }
}
