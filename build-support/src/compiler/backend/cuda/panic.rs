//! Reports panics without a trap, which would end the CUDA context.
//!
//! A thread that panics reports and exits. Barriers and shuffles do not wait for exited threads.

use super::entry::{global_pointer, header_field};
use crate::llvm::{Builder, Function, IntPredicate, Module, Value};
use aptus_core::cuda::{Header, PanicSlot};
use aptus_core::symbols::Intrinsic;
use std::mem::offset_of;

/// Sends every panic of `entry` to one block that reports it.
pub(super) fn lower<'c>(module: &Module<'c>, entry: Function<'c>) {
    let panic = module.function(&Intrinsic::Panic.symbol());
    let mut calls = panic.map(Function::calls).unwrap_or_default();
    calls.retain(|call| call.block().function() == entry);
    if calls.is_empty() {
        return;
    }
    let builder = Builder::at_end(module, entry.append_block());
    let site = builder.phi(module.context().int(32));
    for call in calls {
        let block = call.block();
        site.add_incoming(call.operand(0), block);
        block.last_instruction().erase();
        call.erase();
        Builder::at_end(module, block).jump(builder.block());
    }
    report(&builder, entry, site);
}

/// The queue's [`PanicSlot::claimed`], which is its first field.
fn claim<'c>(builder: &Builder<'_, 'c>, entry: Function<'c>) -> Value<'c> {
    global_pointer(
        builder,
        header_field(builder, entry, offset_of!(Header, panic_slot)),
    )
}

fn is_unclaimed<'c>(builder: &Builder<'_, 'c>, claim: Value<'c>) -> Value<'c> {
    let claimed = builder.load(builder.context().int(64), claim);
    claimed.set_volatile(true);
    builder.icmp(IntPredicate::Eq, claimed, claimed.ty().zero())
}

fn report<'c>(builder: &Builder<'_, 'c>, entry: Function<'c>, site: Value<'c>) {
    let i64 = builder.context().int(64);
    let [contend, write, exit] = [(); 3].map(|()| builder.new_block());
    let claim = claim(builder, entry);
    // Loads are served in parallel, but atomics on one address are not.
    builder.branch(is_unclaimed(builder, claim), contend, exit);
    builder.move_to_end(contend);
    builder.branch(
        builder.compare_and_swap(claim, i64.zero(), i64.constant(1)),
        write,
        exit,
    );
    builder.move_to_end(write);
    let address = builder.load(
        i64,
        builder.offset(claim, offset_of!(PanicSlot, report) as u64),
    );
    let tag = header_field(builder, entry, offset_of!(Header, panic_tag));
    let number = builder.add(builder.resize(site, i64), i64.constant(1));
    builder
        .store(builder.add(tag, number), global_pointer(builder, address))
        .set_volatile(true);
    builder.jump(exit);
    builder.move_to_end(exit);
    builder.ret(None);
}
