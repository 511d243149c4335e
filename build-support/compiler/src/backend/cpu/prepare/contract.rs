//! The pass `contract` fuses a product into the sum that is its only use, where both have the `contract` flag.
//!
//! LLVM would do so only within a block, and so not across a bounds check. It might also choose differently for the two
//! forms of a kernel, which must round alike. A product outside the sum's loop stays there. The kernel must be in
//! canonical form, and the processor must have a fused instruction.
//!
//! ```text
//! %p = fmul contract float %a, %b
//! %s = fadd contract float %p, %c    =>    %s = call float @llvm.fma(float %a, float %b, float %c)
//! ```

use crate::analysis::cfg::Cfg;
use crate::transform::fusion::Fusion;
use aptus_llvm::{Builder, FastMath, Module, Value};
use std::collections::HashMap;

pub(super) fn contract(module: &Module) {
    let cfg = Cfg::of_kernel(module);
    let loops = cfg
        .blocks
        .iter()
        .map(|block| (block.basic_block, block.loop_header));
    let loops: HashMap<_, _> = loops.collect();
    // In this order a product comes before its sum, and so is never visited after it has been erased.
    for sum in cfg.insts.iter().map(|inst| inst.value) {
        let is_worth_it = |product: Value| {
            product.users().len() == 1 && loops.get(&product.block()) == loops.get(&sum.block())
        };
        if let Some(fusion) = Fusion::of(sum, is_worth_it) {
            let b = Builder::before(module, sum);
            // LLVM can regroup a sum only of `fmuladd`, but splits that again where both factors prove to be constants.
            let may_regroup = sum.fast_math().contains(FastMath::REASSOCIATE);
            let name = if may_regroup {
                "llvm.fmuladd"
            } else {
                "llvm.fma"
            };
            let fused = b.intrinsic(name, &[sum.ty()], &fusion.operands(&b));
            fused.add_fast_math(sum.fast_math());
            sum.replace(fused);
            fusion.product.erase();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn a_product_is_fused_only_into_its_one_use() {
        let ir = "define float @aptus.kernel(float %a, float %b) {
              %once = fmul contract float %a, %b
              %twice = fmul contract float %a, %a
              %first = fsub contract float %twice, %once
              %second = fadd contract float %first, %twice
              ret float %second
            }";
        insta::assert_snapshot!(after(ir, |ir| contract(ir)), @r"
        define float @aptus.kernel(float %a, float %b) {
          %twice = fmul contract float %a, %a
          %1 = fneg float %a
          %2 = call contract float @llvm.fma.f32(float %1, float %b, float %twice)
          %second = fadd contract float %2, %twice
          ret float %second
        }
        ");
    }
}
