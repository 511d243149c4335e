//! Sub-groups for any driver, through local memory.
//!
//! Sub-groups of one work-group may be at different exchanges, or at none, while OpenCL has only
//! the barrier of the whole group. So the group works in *rounds*, each of which ends at a barrier.
//! A work-item at an exchange publishes its value, and goes on after one round. One at a barrier of
//! the kernel, or at its end, waits for a round in which nobody exchanged. [`panics`](super::panics)
//! then merges the barriers, so that all rounds end at the same one.

use super::entry::local_memory;
use super::{BARRIERS, calls};
use crate::ir::blocks::{split_before, variable};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Attribute, Builder, Function, IntPredicate, Module, Opcode, Slot, Value};

/// Two words for each lane. Rounds take them in turns, so that none overwrites what the last still reads.
pub(super) fn scratch_bytes(sub_group_size: u32) -> u32 {
    8 * sub_group_size
}

pub(super) struct Lanes<'c> {
    /// [`scratch_bytes`] for each sub-group.
    pub(super) memory: Value<'c>,
    pub(super) local_id: Value<'c>,
    pub(super) group_size: Value<'c>,
    pub(super) size: u32,
}

pub(super) fn emulate<'c>(module: &Module<'c>, function: Function<'c>, lanes: &Lanes<'c>) {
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
    for stop in returns.chain(barriers) {
        let builder = split_before(module, stop);
        let again = builder.new_block();
        builder.jump(again);
        builder.move_to_end(again);
        let number = builder.load(int, rounds.number);
        rounds.end(&builder, number);
        let latest = builder.load(int, rounds.latest_exchange(&builder, number));
        builder.branch(
            builder.icmp(IntPredicate::Eq, latest, number),
            again,
            stop.block(),
        );
        if stop.is(Opcode::Call) {
            stop.erase();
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
        let votes = (0..lanes.size).map(|lane| int.constant(lane)).map(|lane| {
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
    for turn in 0..2 {
        builder.store(
            int.zero(),
            rounds.latest_exchange(&builder, int.constant(turn)),
        );
    }
    barrier(&builder);
}

impl<'c> Lanes<'c> {
    /// The local id of lane 0.
    fn first(&self, builder: &Builder<'_, 'c>) -> Value<'c> {
        builder.and(
            self.local_id,
            self.local_id.ty().constant(-i64::from(self.size)),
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
        let turn = builder.and(number, number.ty().constant(1));
        builder.gep(number.ty(), self.latest_exchanges, &[turn])
    }

    fn end(&self, builder: &Builder<'_, 'c>, number: Value<'c>) {
        barrier(builder);
        builder.store(builder.add(number, number.ty().constant(1)), self.number);
    }

    /// Publishes `value`, ends the round, and returns the way to read a lane's value.
    fn exchange(
        &self,
        builder: &Builder<'_, 'c>,
        lanes: &Lanes<'c>,
        value: Value<'c>,
    ) -> impl Fn(Value<'c>) -> Value<'c> {
        let int = lanes.local_id.ty();
        let number = builder.load(int, self.number);
        let turn = builder.and(number, int.constant(1));
        let word = move |id| builder.gep(value.ty().array(2), lanes.memory, &[id, turn]);
        builder.store(value, word(lanes.local_id));
        builder.store(number, self.latest_exchange(builder, number));
        self.end(builder, number);
        move |lane| {
            builder.freeze(builder.load(value.ty(), word(builder.add(lanes.first(builder), lane))))
        }
    }
}

pub(super) fn barrier(builder: &Builder) {
    let call = builder.call_named(&Intrinsic::Barrier.symbol(), builder.context().void(), &[]);
    let barrier = call.callee().expect("the call is direct");
    barrier.add_attribute(Slot::Function, Attribute::Flag("convergent"));
}
