//! Lowers panics without a trap, which would end the CUDA context.
//!
//! A thread that panics reports its site and exits. The first report wins the queue's [`PanicSlot`]. Barriers and shuffles
//! do not wait for threads that have exited, and a [spin loop](super::spin_loops) polls whether the launch has panicked.
//!
//! ```text
//! if slot.stopped != header.serial {
//!     let won = compare_and_swap(&slot.claimed, 0, 1);
//!     slot.stopped = header.serial;
//!     if won { *slot.report = header.panic_tag + site + 1 }
//! }
//! return
//! ```

use super::entry::Entry;
use aptus_core::cuda::{Header, PanicSlot};
use aptus_llvm::{Builder, IntPredicate, Opcode, Value};
use std::mem::offset_of;

/// NVPTX's address space for global memory.
const GLOBAL: u32 = 1;

/// The iterations of a spin loop from one poll to the next.
const POLL_PERIOD: u32 = 1024;

impl<'c> Entry<'_, 'c> {
    /// Ends the current block with a panic.
    pub(super) fn panic(&self, site: u32) {
        let phi = *self.panic_site.get_or_init(|| self.build_report());
        phi.add_incoming(phi.ty().constant(site), self.builder.block());
        self.builder.jump(phi.block());
    }

    /// Goes on in a new block if the check has `passed`.
    pub(super) fn panic_unless(&self, passed: Value<'c>, site: u32) {
        let failed = self.continue_if(passed);
        let next = self.builder.block();
        self.builder.move_to_end(failed);
        self.panic(site);
        self.builder.move_to_end(next);
    }

    /// Counts an iteration, and now and then ends the thread if the launch has panicked.
    pub(super) fn poll_for_panic(&self) {
        let (builder, i32) = (&self.builder, self.builder.context().int(32));
        let counter = *self.poll_counter.get_or_init(|| {
            let start = self.on_stack();
            let counter = start.alloca(i32);
            start.store(i32.zero(), counter);
            counter
        });
        let count = builder.add(builder.load(i32, counter), i32.constant(1));
        builder.store(count, counter);
        let phase = builder.and(count, i32.constant(POLL_PERIOD - 1));
        let next = self.continue_if(builder.icmp(IntPredicate::Eq, phase, i32.zero()));
        self.exit_unless(self.is_running(builder));
        builder.jump(next);
        builder.move_to_end(next);
    }

    /// The address of the field of the queue's [`PanicSlot`] at `offset`.
    fn slot_field(&self, builder: &Builder<'_, 'c>, offset: usize) -> Value<'c> {
        let slot = self.header_at(builder, offset_of!(Header, panic_slot));
        builder.offset(global_pointer(builder, slot), offset as u64)
    }

    /// Whether no thread of this launch has reported a panic.
    fn is_running(&self, builder: &Builder<'_, 'c>) -> Value<'c> {
        let field = self.slot_field(builder, offset_of!(PanicSlot, stopped));
        let stopped = builder.load(builder.context().int(64), field);
        stopped.set_volatile(true);
        let serial = self.header_at(builder, offset_of!(Header, serial));
        builder.icmp(IntPredicate::Ne, stopped, serial)
    }

    /// Builds the blocks that report a panic, and returns the phi that takes its site.
    fn build_report(&self) -> Value<'c> {
        let builder = &Builder::at_end(self.builder.module(), self.builder.new_block());
        let (i64, field) = (builder.context().int(64), |at| self.slot_field(builder, at));
        let site = builder.phi(builder.context().int(32));
        let [contend, write, exit] = [(); 3].map(|()| builder.new_block());
        // Most threads leave after this load. Loads are served in parallel, but atomics on one address are not.
        builder.branch(self.is_running(builder), contend, exit);

        builder.move_to_end(contend);
        let claimed = field(offset_of!(PanicSlot, claimed));
        let [_, won] = builder.compare_and_swap(claimed, i64.zero(), i64.constant(1));
        // Other threads are stopped only after the claim, so that a panic which follows from this one cannot win.
        let serial = self.header_at(builder, offset_of!(Header, serial));
        let stopped = field(offset_of!(PanicSlot, stopped));
        builder.store(serial, stopped).set_volatile(true);
        builder.branch(won, write, exit);

        builder.move_to_end(write);
        let address = builder.load(i64, field(offset_of!(PanicSlot, report)));
        let tag = self.header_at(builder, offset_of!(Header, panic_tag));
        let report = builder.add(tag, builder.add(builder.resize(site, i64), i64.constant(1)));
        let mailbox = global_pointer(builder, address);
        builder.store(report, mailbox).set_volatile(true);
        builder.jump(exit);

        builder.move_to_end(exit);
        builder.ret(None);
        site
    }
}

fn global_pointer<'c>(builder: &Builder<'_, 'c>, address: Value<'c>) -> Value<'c> {
    let pointer = builder.context().pointer_in(GLOBAL);
    builder.cast(Opcode::IntToPtr, address, pointer)
}
