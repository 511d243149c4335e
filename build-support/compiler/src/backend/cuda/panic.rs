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

use super::entry::{Entry, GLOBAL};
use aptus_core::cuda::{Header, PanicSlot};
use aptus_llvm::{Builder, IntPredicate, Opcode, Value};
use std::mem::offset_of;

/// The iterations of a spin loop from one poll to the next.
const POLL_PERIOD: u32 = 1024;

/// LLVM walks a whole phi for each of its edges that changes, so only this many sites share the code of a report.
const SITES_IN_REPORT: u32 = 256;

impl<'c> Entry<'_, 'c> {
    /// Ends the current block with a panic.
    pub(super) fn panic(&self, site: u32) {
        let has_room = |&(_, sites): &(Value, u32)| sites < SITES_IN_REPORT;
        let report = self.panic_site.get().filter(has_room);
        let (phi, sites) = report.unwrap_or_else(|| (self.build_report(), 0));
        self.panic_site.set(Some((phi, sites + 1)));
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

#[cfg(test)]
mod tests {
    use super::super::testing::{entries, group_kernel};
    use aptus_core::abi::ParamKind;

    #[test]
    fn all_sites_share_one_report() {
        let ir = "define void @aptus.kernel(ptr %a, i64 %len) {
              %inside = icmp ugt i64 %len, 3
              call void @aptus.cuda.check(i1 %inside, i32 7)
              store i32 0, ptr %a
              call void @aptus.panic(i32 8)
              unreachable
            }";
        insta::assert_snapshot!(entries(ir, &group_kernel(&[ParamKind::Scatter], None)), @r"
        define ptx_kernel void @k(ptr byval([64 x i8]) align 8 %0, ptr align 4 %1, i64 %2) {
          %4 = icmp ugt i64 %2, 3
          br i1 %4, label %5, label %6
        5:
          store i32 0, ptr %1, align 4
          br label %6
        6:
          %7 = phi i32 [ 7, %3 ], [ 8, %5 ]
          %8 = getelementptr i8, ptr %0, i64 24
          %9 = load i64, ptr %8, align 8
          %10 = inttoptr i64 %9 to ptr addrspace(1)
          %11 = getelementptr i8, ptr addrspace(1) %10, i64 8
          %12 = load volatile i64, ptr addrspace(1) %11, align 8
          %13 = getelementptr i8, ptr %0, i64 16
          %14 = load i64, ptr %13, align 8
          %15 = icmp ne i64 %12, %14
          br i1 %15, label %16, label %40
        16:
          %17 = getelementptr i8, ptr %0, i64 24
          %18 = load i64, ptr %17, align 8
          %19 = inttoptr i64 %18 to ptr addrspace(1)
          %20 = cmpxchg ptr addrspace(1) %19, i64 0, i64 1 monotonic monotonic, align 8
          %21 = extractvalue { i64, i1 } %20, 1
          %22 = getelementptr i8, ptr %0, i64 16
          %23 = load i64, ptr %22, align 8
          %24 = getelementptr i8, ptr %0, i64 24
          %25 = load i64, ptr %24, align 8
          %26 = inttoptr i64 %25 to ptr addrspace(1)
          %27 = getelementptr i8, ptr addrspace(1) %26, i64 8
          store volatile i64 %23, ptr addrspace(1) %27, align 8
          br i1 %21, label %28, label %40
        28:
          %29 = getelementptr i8, ptr %0, i64 24
          %30 = load i64, ptr %29, align 8
          %31 = inttoptr i64 %30 to ptr addrspace(1)
          %32 = getelementptr i8, ptr addrspace(1) %31, i64 16
          %33 = load i64, ptr addrspace(1) %32, align 8
          %34 = getelementptr i8, ptr %0, i64 32
          %35 = load i64, ptr %34, align 8
          %36 = zext i32 %7 to i64
          %37 = add i64 %36, 1
          %38 = add i64 %35, %37
          %39 = inttoptr i64 %33 to ptr addrspace(1)
          store volatile i64 %38, ptr addrspace(1) %39, align 8
          br label %40
        40:
          ret void
        }
        ");
    }

    #[test]
    fn a_spin_loop_ends_once_the_launch_has_panicked() {
        let ir = "define void @aptus.kernel(ptr %flag, i64 %len) {
              call void @aptus.cuda.check(i1 true, i32 7)
              br label %loop
            loop:
              %x = load atomic i32, ptr %flag monotonic, align 4
              %done = icmp ne i32 %x, 0
              br i1 %done, label %exit, label %loop
            exit:
              ret void
            }";
        insta::assert_snapshot!(entries(ir, &group_kernel(&[ParamKind::Atomics], None)), @r"
        define ptx_kernel void @k(ptr byval([64 x i8]) align 8 %0, ptr align 4 %1, i64 %2) {
          br label %4
        4:
          %.0 = phi i32 [ %7, %10 ], [ %7, %19 ], [ 0, %3 ]
          %5 = load atomic i32, ptr %1 monotonic, align 4
          %6 = icmp ne i32 %5, 0
          %7 = add i32 %.0, 1
          %8 = and i32 %7, 1023
          %9 = icmp eq i32 %8, 0
          br i1 %9, label %10, label %19
        common.ret:
          ret void
        10:
          %11 = getelementptr i8, ptr %0, i64 24
          %12 = load i64, ptr %11, align 8
          %13 = inttoptr i64 %12 to ptr addrspace(1)
          %14 = getelementptr i8, ptr addrspace(1) %13, i64 8
          %15 = load volatile i64, ptr addrspace(1) %14, align 8
          %16 = getelementptr i8, ptr %0, i64 16
          %17 = load i64, ptr %16, align 8
          %18 = icmp ne i64 %15, %17
          %.not = xor i1 %18, true
          %brmerge = select i1 %.not, i1 true, i1 %6
          br i1 %brmerge, label %common.ret, label %4
        19:
          br i1 %6, label %common.ret, label %4
        }
        ");
    }
}
