//! The pass `expand-atomics`: writes the atomic updates that not every driver has as loops around a compare-and-swap.
//!
//! Those are the addition of floats, which needs an extension, and `nand`, which SPIR-V lacks.
//!
//! It guarantees that every atomic update that is left has an instruction in SPIR-V, and keeps the ordering of each.
//! It compares bits rather than floats, so the loop ends even if the memory holds a NaN.
//!
//! ```text
//! %old = atomicrmw nand ptr %p, i32 %v    =>    again:
//!                                                 %old = load atomic i32, ptr %p
//!                                                 %stored = cmpxchg ptr %p, i32 %old, i32 ~(%old & %v)
//!                                                 br i1 %stored, label %next, label %again
//! ```

use crate::backend::spirv::calls;
use crate::ir::blocks::{separate_entry, split_before};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{AtomicOp, Builder, Module, Opcode, Ordering, Value};

pub(crate) fn expand_atomics(module: &mut Module) {
    separate_entry(module);
    for addition in calls(module, &[Intrinsic::AtomicAddF32, Intrinsic::AtomicAddF64]) {
        expand_to_loop(module, addition, Ordering::Relaxed, |builder, old| {
            builder.binary(Opcode::FAdd, old, addition.operand(1))
        });
    }
    for update in module.instructions() {
        if update.is(Opcode::AtomicRmw) && update.atomic_op() == AtomicOp::Nand {
            expand_to_loop(module, update, update.ordering(), |builder, old| {
                builder.not(builder.and(old, update.operand(1)))
            });
        }
    }
}

/// Replaces `update` with a loop that tries to store `change(old)` until no other work-item has come between.
fn expand_to_loop<'c>(
    module: &Module<'c>,
    update: Value<'c>,
    ordering: Ordering,
    change: impl Fn(&Builder<'_, 'c>, Value<'c>) -> Value<'c>,
) {
    let (builder, address) = (split_before(module, update), update.operand(0));
    let bits = module.context().int(8 * module.size_of(update.ty()) as u32);
    let again = builder.new_block();
    builder.jump(again);
    builder.move_to_end(again);
    let expected = builder.load(bits, address);
    expected.set_ordering(Ordering::Relaxed);
    let old = builder.reinterpret(expected, update.ty());
    let new = builder.reinterpret(change(&builder, old), bits);
    let [_, stored] = builder.compare_and_swap(address, expected, new);
    stored.operand(0).set_exchange_ordering(ordering);
    builder.branch(stored, update.block(), again);
    update.replace(old);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn a_float_addition_becomes_a_loop() {
        let ir = "define float @aptus.kernel(ptr %p, float %x) {
              %old = call float @aptus.atomic_add.f32(ptr %p, float %x)
              ret float %old
            }";
        insta::assert_snapshot!(after(ir, expand_atomics), @r"
        define float @aptus.kernel(ptr %p, float %x) {
          br label %2
        1:
          ret float %5
        2:
          br label %3
        3:
          %4 = load atomic i32, ptr %p monotonic, align 4
          %5 = bitcast i32 %4 to float
          %6 = fadd float %5, %x
          %7 = bitcast float %6 to i32
          %8 = cmpxchg ptr %p, i32 %4, i32 %7 monotonic monotonic, align 4
          %9 = extractvalue { i32, i1 } %8, 0
          %10 = extractvalue { i32, i1 } %8, 1
          br i1 %10, label %1, label %3
        }
        ");
    }

    #[test]
    fn a_nand_keeps_its_ordering_and_other_updates_stay() {
        let ir = "define i32 @aptus.kernel(ptr %p, i32 %x) {
              %first = atomicrmw nand ptr %p, i32 %x acq_rel
              %second = atomicrmw add ptr %p, i32 %first monotonic
              ret i32 %second
            }";
        insta::assert_snapshot!(after(ir, expand_atomics), @r"
        define i32 @aptus.kernel(ptr %p, i32 %x) {
          br label %2
        1:
          %second = atomicrmw add ptr %p, i32 %4 monotonic, align 4
          ret i32 %second
        2:
          br label %3
        3:
          %4 = load atomic i32, ptr %p monotonic, align 4
          %5 = and i32 %4, %x
          %6 = xor i32 %5, -1
          %7 = cmpxchg ptr %p, i32 %4, i32 %6 acq_rel monotonic, align 4
          %8 = extractvalue { i32, i1 } %7, 0
          %9 = extractvalue { i32, i1 } %7, 1
          br i1 %9, label %1, label %3
        }
        ");
    }
}
