//! The pass `hide-negations`: in a kernel with barriers, negates floats in a way that the driver cannot recognise.
//!
//! Intel's CPU driver takes an `fneg` whose result outlives a barrier to be the same in all work-items. It turns a
//! plain `xor` of the sign back into an `fneg`, so the mask also holds a zero that it cannot see through.
//!
//! It needs scalars and the entry's arguments. It guarantees that a kernel with barriers has no `fneg`. Drivers for
//! GPUs leave [`Switch::CpuDriver`] off, and fold the mask to a constant.
//!
//! ```text
//! %n = fneg float %x    =>    %zero = select CpuDriver, (panic tag >> 32), 0
//!                             %n = bits of %x ^ (%zero | 0x80000000)
//! ```

use super::bits::{sign_bit, width};
use crate::backend::spirv::builtins::switch;
use crate::backend::spirv::entry::panic_arguments;
use crate::ir::calls::{BARRIERS, calls};
use crate::ir::kernel_function;
use aptus_core::opencl::Switch;
use aptus_llvm::{Builder, Module, Opcode};

pub(crate) fn hide_negations(module: &mut Module) {
    if calls(module, &BARRIERS).is_empty() {
        return;
    }
    let [_, tag] = panic_arguments(kernel_function(module));
    let negations = module.instructions().into_iter();
    for negation in negations.filter(|it| it.is(Opcode::FNeg)) {
        let (b, ty) = (Builder::before(module, negation), negation.ty());
        let int = b.context().int(width(ty));
        // The driver cannot know that a panic tag has only 32 bits.
        let hidden_zero = b.resize(b.lshr(tag, tag.ty().constant(32)), int);
        let zero = b.select(switch(&b, Switch::CpuDriver), hidden_zero, int.zero());
        let (bits, sign) = (b.reinterpret(negation.operand(0), int), sign_bit(&b, int));
        let flipped = b.xor(bits, b.or(zero, sign));
        negation.replace(b.reinterpret(flipped, ty));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn a_kernel_with_a_barrier_flips_the_sign_with_an_opaque_mask() {
        let ir = "define float @aptus.kernel(float %x, ptr %panic_slot, i64 %panic_tag) {
              %negated = fneg float %x
              call void @aptus.barrier()
              ret float %negated
            }";
        insta::assert_snapshot!(after(ir, hide_negations), @r"
        define float @aptus.kernel(float %x, ptr %panic_slot, i64 %panic_tag) {
          %1 = lshr i64 %panic_tag, 32
          %2 = trunc i64 %1 to i32
          %3 = call spir_func i1 @_Z20__spirv_SpecConstantjb(i32 2, i1 false)
          %4 = select i1 %3, i32 %2, i32 0
          %5 = bitcast float %x to i32
          %6 = or i32 %4, -2147483648
          %7 = xor i32 %5, %6
          %8 = bitcast i32 %7 to float
          call void @aptus.barrier()
          ret float %8
        }
        ");
    }

    #[test]
    fn a_kernel_without_barriers_is_left_alone() {
        let ir = "define float @aptus.kernel(float %x, ptr %panic_slot, i64 %panic_tag) {
              %negated = fneg float %x
              ret float %negated
            }";
        assert_eq!(after(ir, hide_negations), after(ir, |_| ()));
    }
}
