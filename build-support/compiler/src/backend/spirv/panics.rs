//! Reports panics, and makes a work-group leave together.
//!
//! OpenCL requires all of a group to reach the same barrier in the same turn of every loop, so a
//! work-item that panics cannot just return. It raises a flag in local memory and skips ahead to the
//! barrier that the others will reach next. After that *meeting*, all see the flag and leave.
//!
//! [`checkpoints`](super::checkpoints) sees to it that there is such a barrier. Where it cannot, and
//! for [`Barriers::InOneLoop`], each turn of one loop goes on from where the last stopped.

use super::builtins::switch;
use super::entry::{local_memory, panic_arguments};
use super::recompute::recompute_indices;
use super::slots::Slots;
use super::stops::{Failure, Stop, Stops};
use super::sub_groups::barrier;
use super::{BARRIERS, calls, kernel_function};
use crate::analysis::cfg::canonicalise;
use crate::error::Error;
use crate::ir::blocks::{erase_unreachable, redirect, separate_entry, split_before, variable};
use aptus_core::opencl::Switch;
use aptus_core::record::Barriers;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{
    BasicBlock, Builder, Function, IntPredicate, Module, Opcode, Terminator, TypeKind, Value,
};

pub(super) fn lower(module: &mut Module, form: Barriers) -> Result<(), Error> {
    let (panics, barriers) = (calls(module, &[Intrinsic::Panic]), calls(module, &BARRIERS));
    if panics.is_empty() && form != Barriers::InOneLoop {
        return Ok(());
    }
    // The uniformity check is what shows that the others go where a panicking work-item would have.
    let stay =
        form != Barriers::InOneLoop && calls(module, &[Intrinsic::VouchedBarrier]).is_empty();
    let has_barriers = !barriers.is_empty();
    separate_entry(module);
    if has_barriers {
        recompute_indices(module, kernel_function(module));
        for barrier in barriers {
            split_before(module, barrier).jump(barrier.block());
        }
        module.run_passes("function(adce,reg2mem)", None)?;
    }

    let function = kernel_function(module);
    let (stops, rewiring) = (
        Stops::new(module, function),
        Rewiring::new(module, function),
    );
    (stops.failures.iter()).for_each(|failure| rewiring.skip_where_proven(failure));
    match stops.failures_at_each().filter(|_| stay) {
        Some(each) => rewiring.meet_at_each(&stops, &each),
        None => rewiring.meet_at_one(&stops),
    }
    erase_unreachable(function);
    // Going on from the middle of a loop is a second way into it, which drivers may refuse.
    if has_barriers {
        module.run_passes("function(lower-switch,fix-irreducible)", None)?;
    } else {
        canonicalise(module)?;
    }
    Ok(module.run_passes("function(mem2reg,instsimplify,adce)", None)?)
}

struct Rewiring<'m, 'c> {
    module: &'m Module<'c>,
    function: Function<'c>,
    /// The variables that stand for values which cross from block to block.
    demoted: Vec<Value<'c>>,
    /// A variable: one more than the site of the panic.
    code: Value<'c>,
    /// Reports that, and returns.
    report: BasicBlock<'c>,
    /// Whether the runtime has shown the kernel's proof to hold.
    is_proven: Value<'c>,
}

impl<'m, 'c> Rewiring<'m, 'c> {
    fn new(module: &'m Module<'c>, function: Function<'c>) -> Self {
        let word = module.context().int(32);
        let mut demoted = function.entry_block().instructions();
        demoted.retain(|&it| is_variable(it));
        let code = variable(module, function, word.poison());
        let builder = Builder::before(module, function.entry_block().last_instruction());
        let is_proven = switch(&builder, Switch::Proven);

        let [report, write, exit] = [(); 3].map(|()| function.append_block());
        let [slot, tag] = panic_arguments(function);
        // Of work-items that race for the slot, any may win.
        builder.move_to_end(report);
        builder.branch(
            builder.icmp(IntPredicate::Eq, builder.load(word, slot), word.zero()),
            write,
            exit,
        );
        builder.move_to_end(write);
        builder.store(
            builder.add(builder.resize(tag, word), builder.load(word, code)),
            slot,
        );
        builder.jump(exit);
        builder.move_to_end(exit);
        builder.ret(None);
        Self {
            module,
            function,
            demoted,
            code,
            report,
            is_proven,
        }
    }

    fn new_block(&self) -> Builder<'m, 'c> {
        Builder::at_end(self.module, self.function.append_block())
    }

    fn at_start(&self) -> Builder<'m, 'c> {
        Builder::before(self.module, self.function.entry_block().last_instruction())
    }

    fn skip_where_proven(&self, failure: &Failure<'c>) {
        let branch = failure.from.last_instruction();
        if let (
            true,
            Terminator::Branch {
                condition, then, ..
            },
        ) = (failure.is_provable, failure.from.terminator())
        {
            let builder = Builder::before(self.module, branch);
            branch.set_condition(match then == failure.to {
                true => builder.and(condition, builder.not(self.is_proven)),
                false => builder.or(condition, self.is_proven),
            });
        }
    }

    /// Makes each failure set its code and go to `next`.
    fn divert(&self, failures: &[Failure<'c>], next: BasicBlock<'c>) {
        for &Failure { from, to, site, .. } in failures {
            let builder = self.new_block();
            builder.store(self.code.allocated_type().constant(site + 1), self.code);
            builder.jump(next);
            if from == to {
                let unreachable = from.last_instruction();
                (unreachable.previous_instruction().expect("it is the call")).erase();
                unreachable.erase();
                Builder::at_end(self.module, from).jump(builder.block());
            } else {
                redirect(from, to, builder.block());
            }
        }
    }

    /// Takes out the barrier that starts `block`, and sends those who came to it to `instead`.
    fn remove_barrier(&self, block: BasicBlock<'c>, instead: BasicBlock<'c>) {
        (block.first_instruction().expect("it has a barrier")).erase();
        for branch in block.value().users() {
            redirect(branch.block(), block, instead);
        }
    }

    fn meet_at_each(&self, stops: &Stops<'c>, each: &[(Stop, Vec<Failure<'c>>)]) {
        let mut needs_start = false;
        for (stop, failures) in each {
            let Some(&onward) = stops.barriers.get(*stop) else {
                self.divert(failures, self.report);
                continue;
            };
            needs_start |= stops.can_be_first(*stop);
            let (meeting, repeats) = (self.new_block(), stops.can_repeat(*stop));
            self.remove_barrier(onward, meeting.block());
            self.meet(&meeting, failures, repeats);
            meeting.jump(onward);
        }
        // No flag may be raised before all have cleared it.
        if needs_start {
            barrier(&self.at_start());
        }
    }

    fn meet_at_one(&self, stops: &Stops<'c>) {
        const FINISHED: u64 = 1;
        let (word, entry) = (self.module.context().int(32), self.function.entry_block());
        let slots = Slots::new(self.module, self.function, stops, &self.demoted);
        let place = variable(self.module, self.function, word.zero());
        let (header, meeting, end) = (self.new_block(), self.new_block(), self.new_block());
        let first = entry.successors()[0];
        entry.set_successor(0, header.block());
        end.ret(None);

        let arrive = |number: u64| {
            let builder = self.new_block();
            builder.store(word.constant(number), place);
            builder
        };
        let finish = arrive(FINISHED);
        finish.jump(meeting.block());
        for &block in &stops.returns {
            block.last_instruction().erase();
            Builder::at_end(self.module, block).jump(finish.block());
        }
        let mut onward = Vec::new();
        for (stop, &old) in stops.barriers.iter().enumerate() {
            let number = FINISHED + 1 + stop as u64;
            let (before, after) = (arrive(number), self.new_block());
            slots.save(&before, stop);
            before.jump(meeting.block());
            slots.restore(&after, stop);
            self.remove_barrier(old, before.block());
            after.jump(old);
            onward.push((number, after.block()));
        }
        header.switch(header.load(word, place), first, &onward);

        self.meet(&meeting, &stops.failures, true);
        let (reached, finished) = (meeting.load(word, place), word.constant(FINISHED));
        let is_done = meeting.icmp(IntPredicate::Eq, reached, finished);
        meeting.branch(is_done, end.block(), header.block());
        barrier(&self.at_start());
    }

    /// Starts a block with a barrier, to which `failures` come, and leaves the builder where none
    /// has happened. `repeats` says that the group can come twice with no other barrier between.
    fn meet(&self, meeting: &Builder<'m, 'c>, failures: &[Failure<'c>], repeats: bool) {
        barrier(meeting);
        if failures.is_empty() {
            return;
        }
        let (word, int) = (self.module.context().int(32), self.module.context().int(64));
        // A flag raised for the next visit must not be seen at this one, so visits take two in turns.
        let (flags, turn) = (
            local_memory(self.module, 8, 4),
            variable(self.module, self.function, int.zero()),
        );
        let flag = |builder: &Builder<'_, 'c>| builder.gep(word, flags, &[builder.load(int, turn)]);
        let start = self.at_start();
        for index in 0..=u8::from(repeats) {
            start.store(word.zero(), start.gep(word, flags, &[int.constant(index)]));
        }

        let fail = self.new_block();
        fail.store(fail.load(word, self.code), flag(&fail));
        for &variable in &self.demoted {
            fail.store(variable.allocated_type().poison(), variable);
        }
        fail.jump(meeting.block());
        self.divert(failures, fail.block());

        let (code, onward) = (meeting.load(word, flag(meeting)), meeting.new_block());
        meeting.store(code, self.code);
        let mut is_calm = meeting.icmp(IntPredicate::Eq, code, word.zero());
        if failures.iter().all(|failure| failure.is_provable) {
            is_calm = meeting.or(is_calm, self.is_proven);
        }
        meeting.branch(is_calm, onward, self.report);
        meeting.move_to_end(onward);
        if repeats {
            meeting.store(meeting.sub(int.constant(1), meeting.load(int, turn)), turn);
        }
    }
}

/// Whether `value` is private memory that is only ever loaded and stored whole.
fn is_variable(value: Value) -> bool {
    let is_whole = |user: Value| match user.opcode() {
        Some(Opcode::Load) => user.ty() == value.allocated_type(),
        Some(Opcode::Store) => {
            user.operand(0) != value && user.operand(0).ty() == value.allocated_type()
        }
        _ => false,
    };
    value.is(Opcode::Alloca)
        && !matches!(
            value.allocated_type().kind(),
            TypeKind::Array(..) | TypeKind::Struct
        )
        && value.users().into_iter().all(is_whole)
}
