//! Gives the kernel the arguments that the runtime passes, and its place in the launch.
//!
//! Pointers stay in one address space until [`lower_to_spir`](super::lower_to_spir). Till then,
//! a global that is not constant stands for local memory.

use super::builtins::{pure, switch};
use super::{GroupLowering, calls, kernel_function, sub_groups};
use crate::ir::{KERNEL, PortableKernel};
use crate::transform::ids::linear;
use aptus_core::abi::{BUFFER_ALIGN, GROUP_SCRATCH_PER_SUB_GROUP, LOCAL_ALIGN, Param, ParamKind};
use aptus_core::opencl::{Argument, Switch};
use aptus_core::proof::Given::{self, GlobalSize, Len, LocalSize, Word};
use aptus_core::record::SubGroups;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Attribute, Builder, Function, IntPredicate, Module, Opcode, Slot, Value};

/// A larger value goes through a buffer.
const LARGEST_IN_WORDS: u64 = 128;

/// The last parameters of the entry, whatever the kernel.
const PANIC_ARGUMENTS: [Argument; 2] = [Argument::PanicSlot, Argument::PanicTag];

/// What each parameter of the entry stands for. The first are the portable kernel's, and unused.
pub(super) type EntryParams = Vec<Option<Argument>>;

/// Replaces the kernel with the entry. Of the aptus intrinsics, only barriers, panics, atomic
/// additions and native exchanges remain.
pub(super) fn create(
    module: &Module,
    kernel: &PortableKernel,
    lowering: GroupLowering,
) -> EntryParams {
    let GroupLowering {
        sub_groups,
        sub_group_size,
        combines_in_turn,
        ..
    } = lowering;
    let slots_in_sub_group = if combines_in_turn { sub_group_size } else { 1 };
    let scratch = Argument::Scratch(GROUP_SCRATCH_PER_SUB_GROUP as u32 * slots_in_sub_group);
    let (context, old) = (module.context(), kernel_function(module));
    let exchange = Argument::Scratch(sub_groups::scratch_bytes(sub_group_size));
    let arguments = arguments(&kernel.params, [scratch, exchange]);
    let type_of = |argument: &Argument| match is_pointer(*argument) {
        true => context.pointer(),
        false => context.int(64),
    };
    let old_types = old.params().into_iter().map(Value::ty);
    let types: Vec<_> = old_types.chain(arguments.iter().map(type_of)).collect();
    let mut slots = vec![None; types.len() - arguments.len()];
    slots.extend(arguments.into_iter().map(Some));

    let function = module.add_function("", context.void().function(&types));
    let (start, body) = (function.append_block(), old.entry_block());
    function.absorb(old);
    function.value().set_name(KERNEL);
    function.add_attribute(Slot::Function, Attribute::Flag("convergent"));
    function.add_attribute(Slot::Function, Attribute::Text("no-builtins", ""));
    let entry = Entry {
        builder: Builder::at_end(module, start),
        params: function.params(),
        slots: &slots,
        kernel,
    };
    let builder = &entry.builder;
    let allocas = function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Alloca));
    allocas.for_each(|alloca| builder.adopt(alloca));
    for (index, param) in kernel.params.iter().enumerate() {
        let (pointer, len) = entry.receive(index, param);
        entry.params[2 * index].replace_uses(pointer);
        entry.params[2 * index + 1].replace_uses(len);
    }

    let place = entry.place(sub_groups == SubGroups::Native);
    entry.answer_queries(&place, sub_group_size, scratch);
    let exchange = entry.aligned(exchange);
    entry.enter(&place, body);
    if sub_groups == SubGroups::Emulated {
        let lanes = sub_groups::Lanes {
            memory: exchange,
            local_id: place.local_linear_id,
            group_size: place.group_size,
            size: sub_group_size,
        };
        sub_groups::emulate(module, function, &lanes);
    }
    drop(entry);
    slots
}

/// The arguments [`Argument::PanicSlot`] and [`Argument::PanicTag`].
pub(super) fn panic_arguments(entry: Function) -> [Value; 2] {
    *(entry.params().last_chunk()).expect("every entry declares them")
}

pub(super) fn is_pointer(argument: Argument) -> bool {
    use Argument::*;
    matches!(
        argument,
        PanicSlot | Buffer(_) | Value(_) | LocalSlice(_) | Scratch(_)
    )
}

/// All that the entry might need.
fn arguments(params: &[Param], scratch: [Argument; 2]) -> Vec<Argument> {
    use Argument::*;
    let mut all = Vec::new();
    for (index, param) in params.iter().enumerate() {
        match param.kind {
            ParamKind::Local => {}
            ParamKind::LocalSlice => all.extend([LocalSlice(index), Given(Len(index))]),
            ParamKind::Value if param.size > LARGEST_IN_WORDS => all.push(Value(index)),
            ParamKind::Value => all.extend(
                (0..param.size as usize)
                    .step_by(8)
                    .map(|at| Given(Word(index, at))),
            ),
            _ => all.extend([Buffer(index), Offset(index), Given(Len(index))]),
        }
    }
    all.extend((0..3).flat_map(|axis| [GlobalSize(axis), LocalSize(axis)].map(Given)));
    all.extend(scratch);
    all.extend(PANIC_ARGUMENTS);
    all
}

struct Entry<'m, 'c> {
    builder: Builder<'m, 'c>,
    params: Vec<Value<'c>>,
    slots: &'m EntryParams,
    kernel: &'m PortableKernel,
}

/// One value for each axis of the kernel.
struct Place<'c> {
    global_id: Vec<Value<'c>>,
    global_size: Vec<Value<'c>>,
    local_id: Vec<Value<'c>>,
    local_size: Vec<Value<'c>>,
    group_id: Vec<Value<'c>>,
    group_count: Vec<Value<'c>>,
    local_linear_id: Value<'c>,
    group_size: Value<'c>,
}

impl<'c> Entry<'_, 'c> {
    fn argument(&self, argument: Argument) -> Value<'c> {
        let position = self.slots.iter().position(|&slot| slot == Some(argument));
        self.params[position.expect("the entry declares it")]
    }

    fn given(&self, given: Given) -> Value<'c> {
        self.argument(Argument::Given(given))
    }

    /// Local memory from the driver, which promises no alignment.
    fn aligned(&self, argument: Argument) -> Value<'c> {
        let (builder, start) = (&self.builder, self.argument(argument));
        builder.advance(start, padding(builder, start, LOCAL_ALIGN))
    }

    /// The pointer and the length that the portable kernel takes for a parameter.
    fn receive(&self, index: usize, param: &Param) -> (Value<'c>, Value<'c>) {
        let (builder, context) = (&self.builder, self.builder.context());
        let (int, padded) = (context.int(64), param.size.next_multiple_of(8));
        let len = || self.given(Len(index));
        match param.kind {
            ParamKind::Local => (
                local_memory(builder.module(), padded, LOCAL_ALIGN),
                int.constant(1),
            ),
            ParamKind::LocalSlice => (self.aligned(Argument::LocalSlice(index)), len()),
            ParamKind::Value if param.size > LARGEST_IN_WORDS && param.align <= BUFFER_ALIGN => {
                (self.argument(Argument::Value(index)), int.zero())
            }
            ParamKind::Value => {
                let copy = builder.alloca(context.int(8).array(padded));
                copy.set_alignment(param.align.max(8) as u32);
                for at in (0..padded).step_by(8) {
                    let word = match param.size > LARGEST_IN_WORDS {
                        true => builder.load(
                            int,
                            builder.offset(self.argument(Argument::Value(index)), at),
                        ),
                        false => self.given(Word(index, at as usize)),
                    };
                    builder.store(word, builder.offset(copy, at));
                }
                (copy, int.zero())
            }
            _ => {
                let [start, offset] =
                    [Argument::Buffer(index), Argument::Offset(index)].map(|it| self.argument(it));
                (builder.advance(start, offset), len())
            }
        }
    }

    /// `in_one_row` says that the driver's work-groups have only axis 0.
    fn place(&self, in_one_row: bool) -> Place<'c> {
        let (builder, context) = (&self.builder, self.builder.context());
        let (word, int) = (context.int(32), context.int(64));
        let axes = || 0..self.kernel.rank;
        let ask = |name| {
            Vec::from_iter(axes().map(|axis| pure(builder, name, int, &[word.constant(axis)])))
        };
        let passed =
            |size: fn(u8) -> Given| Vec::from_iter(axes().map(|axis| self.given(size(axis))));
        let local_size = match self.kernel.work_group_size {
            Some(size) => axes()
                .map(|axis| int.constant(size.axes()[usize::from(axis)]))
                .collect(),
            None if in_one_row => passed(LocalSize),
            None => ask("get_local_size"),
        };
        let (mut local_id, group_id) = (ask("get_local_id"), ask("get_group_id"));
        let mut local_linear_id = linear(builder, &local_id, &local_size);
        if in_one_row && self.kernel.rank > 1 {
            local_linear_id = local_id[0];
            let mut rest = builder.resize(local_linear_id, word);
            for (id, &size) in local_id.iter_mut().zip(&local_size) {
                let divide = |opcode| builder.binary(opcode, rest, builder.resize(size, word));
                *id = builder.resize(divide(Opcode::URem), int);
                rest = divide(Opcode::UDiv);
            }
        }
        // After a barrier in a branch, PoCL 7 gives a group's first work-item a stale global id.
        let from_group = |axis: usize| {
            linear(
                builder,
                &[local_id[axis], group_id[axis]],
                &[local_size[axis]; 2],
            )
        };
        let global_id = match self.kernel.uses_work_group {
            true => (0..local_id.len()).map(from_group).collect(),
            false => ask("get_global_id"),
        };
        Place {
            global_size: passed(GlobalSize),
            group_count: ask("get_num_groups"),
            group_size: (local_size.iter())
                .fold(int.constant(1), |product, &size| builder.mul(product, size)),
            global_id,
            local_id,
            local_size,
            group_id,
            local_linear_id,
        }
    }

    fn answer_queries(&self, place: &Place<'c>, sub_group_size: u32, scratch: Argument) {
        let (builder, module) = (&self.builder, self.builder.module());
        let size = builder.context().int(64).constant(sub_group_size);
        for function in module.functions() {
            let answer = match Intrinsic::from_symbol(&function.name()) {
                _ if !function.value().is_used() => continue,
                Some(Intrinsic::Coordinate(coordinate, axis)) => {
                    (match coordinate {
                        Coordinate::GlobalId => &place.global_id,
                        Coordinate::GlobalSize => &place.global_size,
                        Coordinate::LocalId => &place.local_id,
                        Coordinate::LocalSize => &place.local_size,
                        Coordinate::GroupId => &place.group_id,
                        Coordinate::GroupCount => &place.group_count,
                    })[axis]
                }
                Some(Intrinsic::LinearId) => linear(builder, &place.global_id, &place.global_size),
                Some(Intrinsic::LocalLinearId) => place.local_linear_id,
                Some(Intrinsic::SubGroupSize) => size,
                Some(Intrinsic::SubGroupId) => {
                    builder.binary(Opcode::UDiv, place.local_linear_id, size)
                }
                Some(Intrinsic::SubGroupLane) => {
                    builder.binary(Opcode::URem, place.local_linear_id, size)
                }
                Some(Intrinsic::GroupScratch) => self.aligned(scratch),
                _ => continue,
            };
            function
                .calls()
                .into_iter()
                .for_each(|call| call.replace(answer));
        }
        for call in calls(module, &[Intrinsic::GroupUniform]) {
            call.replace(call.operand(0));
        }
        for shuffle in calls(module, &[Intrinsic::Shuffle]) {
            let lane = shuffle.operand(1);
            let last = lane.ty().constant(sub_group_size - 1);
            shuffle.set_operand(1, Builder::before(module, shuffle).and(lane, last));
        }
    }

    /// The range of a kernel that cannot tell its work-group may be rounded up to whole groups.
    fn enter(&self, place: &Place<'c>, body: aptus_llvm::BasicBlock<'c>) {
        let builder = &self.builder;
        if self.kernel.uses_work_group {
            return builder.jump(body);
        }
        let axes = place.global_id.iter().zip(&place.global_size);
        let inside = (axes.map(|(&id, &size)| builder.icmp(IntPredicate::Ult, id, size)))
            .reduce(|left, right| builder.and(left, right));
        let outside = builder.new_block();
        let inside = inside.expect("a launch has an axis");
        let is_exact = switch(builder, Switch::ExactRange);
        builder.branch(builder.or(inside, is_exact), body, outside);
        Builder::at_end(builder.module(), outside).ret(None);
    }
}

/// The bytes from `pointer` to the next multiple of `align`.
pub(super) fn padding<'c>(builder: &Builder<'_, 'c>, pointer: Value<'c>, align: u64) -> Value<'c> {
    let int = builder.context().int(64);
    let negated = builder.sub(int.zero(), builder.reinterpret(pointer, int));
    builder.and(negated, int.constant(align - 1))
}

/// New, uninitialised local memory.
pub(super) fn local_memory<'c>(module: &Module<'c>, bytes: u64, align: u64) -> Value<'c> {
    let memory = module.add_global("local", module.context().int(8).array(bytes), 0);
    memory.value().set_alignment(align as u32);
    memory.value()
}
