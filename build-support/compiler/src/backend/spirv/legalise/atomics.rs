//! Writes the atomic updates that not every driver has as loops around a compare-and-swap.

use crate::backend::spirv::{calls, kernel_function};
use crate::ir::blocks::{separate_entry, split_before};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{AtomicOp, Builder, Module, Opcode, Ordering, Value};

pub(super) fn expand(module: &Module) {
    separate_entry(module);
    for addition in calls(module, &[Intrinsic::AtomicAddF32, Intrinsic::AtomicAddF64]) {
        retry(module, addition, Ordering::Relaxed, |builder, old| {
            builder.binary(Opcode::FAdd, old, addition.operand(1))
        });
    }
    for update in kernel_function(module).instructions() {
        if update.is(Opcode::AtomicRmw) && update.atomic_op() == AtomicOp::Nand {
            retry(module, update, update.ordering(), |builder, old| {
                builder.not(builder.and(old, update.operand(1)))
            });
        }
    }
}

fn retry<'c>(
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
