//! Reports panics without a trap, which would end the CUDA context.
//!
//! A thread that panics reports and exits. Barriers and shuffles do not wait for exited threads,
//! and a loop that might wait for one looks now and then whether the launch has panicked.

use super::entry::Entry;
use super::straighten::is_check;
use super::{GLOBAL, Kernel};
use crate::analysis::cfg::{Callee, Exit, Inst};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use aptus_core::abi::ParamKind;
use aptus_core::cuda::{Header, PanicSlot};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, Value};
use std::cell::OnceCell;
use std::mem::offset_of;

/// The turns of a loop between two looks.
const POLL_PERIOD: u32 = 1024;

/// The parts of an entry that handle panics, each made when it is first needed.
#[derive(Default)]
pub(super) struct Panics<'c> {
    /// The phi that starts the one block that reports.
    site: OnceCell<Value<'c>>,
    /// The slot that counts the turns of loops.
    turns: OnceCell<Value<'c>>,
}

impl<'c> Panics<'c> {
    /// Ends the current block with a panic.
    pub(super) fn raise(&self, entry: &Entry<'_, 'c>, site: u32) {
        let phi = *self.site.get_or_init(|| report(entry));
        phi.add_incoming(phi.ty().constant(site), entry.builder.block());
        entry.builder.jump(phi.block());
    }

    /// Goes on if the check has `passed`.
    pub(super) fn unless(&self, entry: &Entry<'_, 'c>, passed: Value<'c>, site: u32) {
        let failed = entry.continue_if(passed);
        let next = entry.builder.block();
        entry.builder.move_to_end(failed);
        self.raise(entry, site);
        entry.builder.move_to_end(next);
    }

    /// Counts a turn, and now and then ends the thread if the launch has panicked.
    pub(super) fn poll(&self, entry: &Entry<'_, 'c>) {
        let (builder, i32) = (&entry.builder, entry.builder.context().int(32));
        let slot = *self.turns.get_or_init(|| {
            let start = entry.on_stack();
            let slot = start.alloca(i32);
            start.store(i32.zero(), slot);
            slot
        });
        let turns = builder.add(builder.load(i32, slot), i32.constant(1));
        builder.store(turns, slot);
        let phase = builder.and(turns, i32.constant(POLL_PERIOD - 1));
        let next = entry.continue_if(builder.icmp(IntPredicate::Eq, phase, i32.zero()));
        entry.exit_unless(is_running(builder, entry));
        builder.jump(next);
        builder.move_to_end(next);
    }
}

/// The field of the queue's [`PanicSlot`] at `offset`.
fn field<'c>(builder: &Builder<'_, 'c>, entry: &Entry<'_, 'c>, offset: usize) -> Value<'c> {
    let slot = entry.header_at(builder, offset_of!(Header, panic_slot));
    builder.offset(global_pointer(builder, slot), offset as u64)
}

fn global_pointer<'c>(builder: &Builder<'_, 'c>, address: Value<'c>) -> Value<'c> {
    builder.cast(
        Opcode::IntToPtr,
        address,
        builder.context().pointer_in(GLOBAL),
    )
}

fn is_running<'c>(builder: &Builder<'_, 'c>, entry: &Entry<'_, 'c>) -> Value<'c> {
    let stopped = builder.load(
        builder.context().int(64),
        field(builder, entry, offset_of!(PanicSlot, stopped)),
    );
    stopped.set_volatile(true);
    builder.icmp(
        IntPredicate::Ne,
        stopped,
        entry.header_at(builder, offset_of!(Header, serial)),
    )
}

/// Builds the blocks that report a panic, and returns the phi that takes its site.
fn report<'c>(entry: &Entry<'_, 'c>) -> Value<'c> {
    let builder = &Builder::at_end(entry.builder.module(), entry.builder.new_block());
    let i64 = builder.context().int(64);
    let site = builder.phi(builder.context().int(32));
    let [contend, write, exit] = [(); 3].map(|()| builder.new_block());
    // Loads are served in parallel, but atomics on one address are not.
    builder.branch(is_running(builder, entry), contend, exit);

    builder.move_to_end(contend);
    let claimed = field(builder, entry, offset_of!(PanicSlot, claimed));
    let [_, won] = builder.compare_and_swap(claimed, i64.zero(), i64.constant(1));
    // Only now, so that a panic which follows from this one cannot win.
    let serial = entry.header_at(builder, offset_of!(Header, serial));
    builder
        .store(
            serial,
            field(builder, entry, offset_of!(PanicSlot, stopped)),
        )
        .set_volatile(true);
    builder.branch(won, write, exit);

    builder.move_to_end(write);
    let address = builder.load(i64, field(builder, entry, offset_of!(PanicSlot, report)));
    let tag = entry.header_at(builder, offset_of!(Header, panic_tag));
    let number = builder.add(builder.resize(site, i64), i64.constant(1));
    builder
        .store(builder.add(tag, number), global_pointer(builder, address))
        .set_volatile(true);
    builder.jump(exit);

    builder.move_to_end(exit);
    builder.ret(None);
    site
}

/// For each block, whether it decides to stay in a loop by something that another work-item, which
/// may have panicked, was to provide.
pub(super) fn waiting_blocks<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>) -> Vec<bool> {
    let blocks = &kernel.cfg.blocks;
    let can_panic = blocks
        .iter()
        .any(|block| matches!(block.exit, Exit::Check { .. } | Exit::Panic(_)))
        || kernel.cfg.insts.iter().any(is_check);
    if !can_panic
        || !kernel.cfg.has_loops()
        || !kernel
            .cfg
            .insts
            .iter()
            .any(|inst| hears_others(kernel, inst))
    {
        return vec![false; blocks.len()];
    }
    let analysis = Uniformity::new(module, &kernel.cfg, &Hearsay(kernel));
    let waits = blocks.iter().map(|block| {
        let leaves = |next: usize| blocks[next].loop_header != block.loop_header;
        block.loop_header.is_some()
            && analysis.is_divergent(block.exit)
            && block.exit.successors().into_iter().any(leaves)
    });
    waits.collect()
}

fn hears_others(kernel: &Kernel, inst: &Inst) -> bool {
    if inst.opcode == Opcode::Store || inst.address_index().is_none() {
        return matches!(
            inst.callee,
            Callee::Aptus(Intrinsic::Shuffle | Intrinsic::Ballot)
        );
    }
    let provenance = kernel.provenance(inst);
    !(kernel.is_read_only(provenance)
        || matches!(provenance, Provenance::Private(_))
        || kernel.param_kind(provenance) == Some(ParamKind::Element))
}

/// Makes "varying" stand for "may come from another work-item".
struct Hearsay<'a, 'c>(&'a Kernel<'a, 'c>);

impl Scope for Hearsay<'_, '_> {
    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        // A work-item's own memory may pass on what it has heard.
        let recalls = inst.opcode == Opcode::Load
            && matches!(self.0.provenance(inst), Provenance::Private(_));
        (recalls || hears_others(self.0, inst)).then_some(Shape::Varying)
    }
}
