//! Emulates shuffles and ballots through local memory, for drivers that have no sub-groups.
//!
//! Sub-groups of one work-group may be at different exchanges, or at none, while OpenCL has only
//! the barrier of the whole group. So the group works in *rounds*, each of which ends at a barrier.
//! A work-item at an exchange publishes its value, and goes on after one round. One at a barrier of
//! the kernel, or at its end, waits for a round in which nobody exchanged. [`panics`](super::panics)
//! then merges the barriers, so that all rounds end at the same one.
//!
//! The kernel must be an [`entry`](super::entry). It is left with no shuffle or ballot.
//!
//! ```text
//!                                        store %x, %memory[%local_id][%round % 2]
//! %y = shuffle(%x, %lane)      =>        call @aptus.barrier()
//!                                        %y = load %memory[%first_lane + %lane][%round % 2]
//! ```

use super::entry::{ExchangeMemory, local_memory};
use crate::ir::blocks::{split_before, variable};
use crate::ir::calls::{BARRIERS, call_barrier, calls};
use crate::ir::kernel_function;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, Value};

pub(super) fn emulate_sub_groups<'c>(module: &Module<'c>, lanes: &ExchangeMemory<'c>) {
    let function = kernel_function(module);
    let int = module.context().int(64);
    let rounds = Rounds {
        number: variable(module, function, int.constant(1)),
        latest_exchanges: local_memory(module, 16, 8),
    };
    let returns = function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Ret));
    let barriers = calls(module, &BARRIERS);
    for wait in returns.chain(barriers) {
        let builder = split_before(module, wait);
        let again = builder.new_block();
        builder.jump(again);
        builder.move_to_end(again);
        let number = builder.load(int, rounds.number);
        rounds.end(&builder, number);
        let latest = builder.load(int, rounds.latest_exchange(&builder, number));
        builder.branch(
            builder.icmp(IntPredicate::Eq, latest, number),
            again,
            wait.block(),
        );
        if wait.is(Opcode::Call) {
            wait.erase();
        }
    }
    for shuffle in calls(module, &[Intrinsic::Shuffle]) {
        let builder = Builder::before(module, shuffle);
        let read = rounds.exchange(&builder, lanes, shuffle.operand(0));
        shuffle.replace(read(builder.resize(shuffle.operand(1), int)));
    }
    for ballot in calls(module, &[Intrinsic::Ballot]) {
        let builder = Builder::before(module, ballot);
        let vote = builder.resize(ballot.operand(0), module.context().int(32));
        let read = rounds.exchange(&builder, lanes, vote);
        let present = builder.sub(lanes.group_size, lanes.first(&builder));
        let votes = (0..lanes.sub_group_size)
            .map(|lane| int.constant(lane))
            .map(|lane| {
                let bit = builder.binary(Opcode::Shl, builder.resize(read(lane), int), lane);
                builder.select(
                    builder.icmp(IntPredicate::Ult, lane, present),
                    bit,
                    int.zero(),
                )
            });
        ballot.replace(votes.fold(int.zero(), |all, vote| builder.or(all, vote)));
    }

    let builder = Builder::before(module, function.entry_block().last_instruction());
    for parity in 0..2 {
        builder.store(
            int.zero(),
            rounds.latest_exchange(&builder, int.constant(parity)),
        );
    }
    call_barrier(&builder);
}

impl<'c> ExchangeMemory<'c> {
    /// The local id of lane 0.
    fn first(&self, builder: &Builder<'_, 'c>) -> Value<'c> {
        builder.and(
            self.local_id,
            self.local_id.ty().constant(-i64::from(self.sub_group_size)),
        )
    }
}

struct Rounds<'c> {
    /// A variable that counts them.
    number: Value<'c>,
    /// The last even round and the last odd one in which some work-item was at an exchange.
    latest_exchanges: Value<'c>,
}

impl<'c> Rounds<'c> {
    fn latest_exchange(&self, builder: &Builder<'_, 'c>, number: Value<'c>) -> Value<'c> {
        let parity = builder.and(number, number.ty().constant(1));
        builder.gep(number.ty(), self.latest_exchanges, &[parity])
    }

    fn end(&self, builder: &Builder<'_, 'c>, number: Value<'c>) {
        call_barrier(builder);
        builder.store(builder.add(number, number.ty().constant(1)), self.number);
    }

    /// Publishes `value`, ends the round, and returns the way to read a lane's value.
    fn exchange(
        &self,
        builder: &Builder<'_, 'c>,
        lanes: &ExchangeMemory<'c>,
        value: Value<'c>,
    ) -> impl Fn(Value<'c>) -> Value<'c> {
        let int = lanes.local_id.ty();
        let number = builder.load(int, self.number);
        let parity = builder.and(number, int.constant(1));
        let word = move |id| builder.gep(value.ty().array(2), lanes.start, &[id, parity]);
        builder.store(value, word(lanes.local_id));
        builder.store(number, self.latest_exchange(builder, number));
        self.end(builder, number);
        move |lane| {
            builder.freeze(builder.load(value.ty(), word(builder.add(lanes.first(builder), lane))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn a_shuffle_takes_a_round_and_the_end_waits_for_a_round_without_one() {
        let ir = "define void @aptus.kernel(ptr %memory, i64 %id, i64 %items, i32 %x) {
              br label %body
            body:
              %y = call i32 @aptus.sub_group.shuffle(i32 %x, i32 3)
              call void @use(i32 %y)
              ret void
            }";
        let emulate = |module: &mut Module| {
            let params = kernel_function(module).params();
            let memory = ExchangeMemory {
                start: params[0],
                local_id: params[1],
                group_size: params[2],
                sub_group_size: 8,
            };
            emulate_sub_groups(module, &memory);
        };
        insta::assert_snapshot!(after(ir, emulate), @r"
        @local = external global [16 x i8], align 8
        define void @aptus.kernel(ptr %memory, i64 %id, i64 %items, i32 %x) {
          %1 = alloca i64, align 8
          store i64 1, ptr %1, align 8
          store i64 0, ptr @local, align 8
          store i64 0, ptr getelementptr (i64, ptr @local, i64 1), align 8
          call void @aptus.barrier()
          br label %2
        body:
          ret void
        2:
          %3 = load i64, ptr %1, align 8
          %4 = and i64 %3, 1
          %5 = getelementptr [2 x i32], ptr %memory, i64 %id, i64 %4
          store i32 %x, ptr %5, align 4
          %6 = and i64 %3, 1
          %7 = getelementptr i64, ptr @local, i64 %6
          store i64 %3, ptr %7, align 8
          call void @aptus.barrier()
          %8 = add i64 %3, 1
          store i64 %8, ptr %1, align 8
          %9 = and i64 %id, -8
          %10 = add i64 %9, 3
          %11 = getelementptr [2 x i32], ptr %memory, i64 %10, i64 %4
          %12 = load i32, ptr %11, align 4
          %13 = freeze i32 %12
          call void @use(i32 %13)
          br label %14
        14:
          %15 = load i64, ptr %1, align 8
          call void @aptus.barrier()
          %16 = add i64 %15, 1
          store i64 %16, ptr %1, align 8
          %17 = and i64 %15, 1
          %18 = getelementptr i64, ptr @local, i64 %17
          %19 = load i64, ptr %18, align 8
          %20 = icmp eq i64 %19, %15
          br i1 %20, label %14, label %body
        }
        ");
    }
}
