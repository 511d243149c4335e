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
