//! The entry point, which walks its share of the launch gang by gang. See [`CpuEntry`](aptus_core::abi::CpuEntry).

use super::Source;
use super::frame::Frame;
use super::gang::{self, Form, Phases, Place};
use super::plan::Plan;
use super::prepare::Tiling;
use crate::llvm::{Attribute, Block, Builder, IntPredicate, Opcode, Slot, Value};
use aptus_core::abi::{
    GROUP_SCRATCH_PER_SUB_GROUP, LOCAL_ALIGN, LaunchShape, ParamKind, RawArg, place_local_memory,
};
use aptus_core::record::Machine;
use aptus_core::symbols::{Coordinate, Intrinsic};
use std::mem::offset_of;

/// Defines the function `name`, and returns the bytes of scratch memory that it needs.
pub(super) fn define<'c>(source: &Source<'_, 'c>, plan: &Plan, name: &str) -> u64 {
    let context = source.module.context();
    let (pointer, size) = (context.pointer(), context.int(64));
    let function = (source.module).add_function(
        name,
        context
            .int(32)
            .function(&[pointer, pointer, size, size, pointer]),
    );
    function.hide();
    for attribute in [
        Attribute::Flag("nounwind"),
        Attribute::Text("no-builtins", ""),
        Attribute::Text("probe-stack", "inline-asm"),
    ] {
        function.add_attribute(Slot::Function, attribute);
    }
    for attribute in [
        Attribute::Int("align", LOCAL_ALIGN),
        Attribute::Flag("noalias"),
    ] {
        function.add_attribute(Slot::Param(4), attribute);
    }
    let &[shape, args, begin, end, scratch] = &function.params()[..] else {
        unreachable!("the signature has five parameters");
    };

    let b = &Frame::new(Builder::at_end(source.module, function.append_block()));
    let field = |offset: usize| b.load(size, b.offset(shape, offset as u64));
    let axes = |offset: usize| [0, 1, 2].map(|axis| field(offset + 8 * axis));
    let required = source
        .kernel
        .work_group_size
        .map(|extents| extents.axes().map(|extent| b.size(extent)));
    let mut walk = Walk {
        source,
        b,
        plan,
        arguments: arguments(source, b, args, scratch),
        readable: shape,
        global: axes(offset_of!(LaunchShape, global)),
        local: required.unwrap_or_else(|| axes(offset_of!(LaunchShape, local))),
        scratch: b.advance(scratch, field(offset_of!(LaunchShape, local_memory))),
        inputs: Vec::new(),
    };
    walk.provide(Coordinate::GlobalSize, walk.global);
    let done = b.new_block();
    b.continue_if(b.icmp(IntPredicate::Ult, begin, end), done);
    let bytes = match source.prepared.tiling {
        Tiling::Launch | Tiling::LaunchRows => walk.items(begin, end),
        Tiling::Group | Tiling::GroupRows => walk.groups(begin, end),
    };
    b.fall_into(done);
    b.ret(Some(context.int(32).zero()));
    bytes
}

/// A pointer and a length for each parameter.
fn arguments<'c>(
    source: &Source<'_, 'c>,
    b: &Frame<'_, 'c>,
    args: Value<'c>,
    scratch: Value<'c>,
) -> Vec<Value<'c>> {
    let context = b.context();
    let mut fixed_offsets = vec![0; source.kernel.params.len()];
    place_local_memory(
        &source.kernel.params,
        |_| 0,
        |index, offset| fixed_offsets[index] = offset,
    );
    let mut arguments = Vec::new();
    for (index, param) in source.kernel.params.iter().enumerate() {
        let field = |ty, offset| {
            b.load(
                ty,
                b.offset(args, (index * size_of::<RawArg>() + offset) as u64),
            )
        };
        let address = match param.kind {
            ParamKind::Local => b.offset(scratch, fixed_offsets[index]),
            ParamKind::LocalSlice => {
                b.advance(scratch, field(context.int(64), offset_of!(RawArg, address)))
            }
            _ => field(context.pointer(), offset_of!(RawArg, address)),
        };
        if param.kind == ParamKind::Value && param.size > 0 {
            // These let loads of the value leave the loop over gangs.
            for (fact, bytes) in [("dereferenceable", param.size), ("align", param.align)] {
                address.set_metadata(fact, context.metadata_node(&[b.size(bytes).as_metadata()]));
            }
        }
        arguments.extend([address, field(context.int(64), offset_of!(RawArg, len))]);
    }
    arguments
}

struct Walk<'a, 'm, 'c> {
    source: &'a Source<'m, 'c>,
    b: &'a Frame<'m, 'c>,
    plan: &'a Plan,
    arguments: Vec<Value<'c>>,
    readable: Value<'c>,
    global: [Value<'c>; 3],
    local: [Value<'c>; 3],
    /// Past local memory.
    scratch: Value<'c>,
    inputs: Vec<(Intrinsic, Value<'c>)>,
}

impl<'c> Walk<'_, '_, 'c> {
    fn provide(&mut self, coordinate: Coordinate, values: [Value<'c>; 3]) {
        let axes = (0..3).map(|axis| (Intrinsic::Coordinate(coordinate, axis), values[axis]));
        self.inputs.extend(axes);
    }

    /// The place of a row-major `index` among `extents`, of which the first `rank` count.
    fn unravel(&self, mut index: Value<'c>, extents: &[Value<'c>], rank: usize) -> [Value<'c>; 3] {
        let mut place = [self.b.size(0); 3];
        for axis in 0..rank - 1 {
            place[axis] = self.b.binary(Opcode::URem, index, extents[axis]);
            index = self.b.binary(Opcode::UDiv, index, extents[axis]);
        }
        place[rank - 1] = index;
        place
    }

    /// Runs one gang, and returns the bytes of memory that it needs.
    fn run(
        &self,
        form: &Form,
        left: Value<'c>,
        memory: Value<'c>,
        retry: Option<Block<'c>>,
        phases: Option<Phases<'c>>,
    ) -> u64 {
        let place = Place {
            arguments: &self.arguments,
            inputs: &self.inputs,
            left,
            memory,
            readable: self.readable,
            retry,
            phases,
        };
        gang::emit(self.source, self.b, form, &place).next_multiple_of(LOCAL_ALIGN)
    }

    fn items(&mut self, begin: Value<'c>, end: Value<'c>) -> u64 {
        let b = self.b;
        if self.source.prepared.tiling == Tiling::Launch {
            return self.run_of_items(begin, end, [b.size(0); 3]);
        }
        let width = self.global[0];
        let first_row = b.binary(Opcode::UDiv, begin, width);
        let last_row = b.binary(Opcode::UDiv, b.sub(end, b.size(1)), width);
        let mut bytes = 0;
        b.count(first_row, b.add(last_row, b.size(1)), 1, |row| {
            let start = b.mul(row, width);
            let [y, z, _] = self.unravel(
                row,
                &self.global[1..],
                usize::from(self.source.kernel.rank) - 1,
            );
            let from = b.intrinsic("llvm.umax", &[begin.ty()], &[begin, start]);
            bytes = self.run_of_items(from, b.min(end, b.add(start, width)), [start, y, z]);
        });
        bytes
    }

    /// Runs the work-items `begin..end`, of the row that starts at `start`.
    fn run_of_items(
        &mut self,
        begin: Value<'c>,
        end: Value<'c>,
        [start, y, z]: [Value<'c>; 3],
    ) -> u64 {
        let (b, plan) = (self.b, self.plan);
        let (next, resume) = (b.variable_from(begin), b.variable_from(begin));
        let [top, general, done] = [(); 3].map(|()| b.new_block());
        let enter = |walk: &mut Self| {
            let first = b.get(next);
            walk.inputs.push((Intrinsic::LinearId, first));
            walk.provide(Coordinate::GlobalId, [b.sub(first, start), y, z]);
            (first, b.sub(end, first))
        };
        let mut bytes = 0;
        b.fall_into(top);
        if let Some(fast) = &plan.fast {
            let (lanes, again, retry) = (b.size(fast.gang.lanes()), b.new_block(), b.new_block());
            b.continue_if(
                b.icmp(IntPredicate::Uge, b.get(next), b.get(resume)),
                general,
            );
            b.fall_into(again);
            let (first, left) = enter(self);
            b.ensure(b.icmp(IntPredicate::Uge, left, lanes), general);
            bytes = self.run(fast, left, self.scratch, Some(retry), None);
            b.set(next, b.add(first, lanes));
            b.jump(again);

            // A guess that fails late wastes the loops before it, so it is not made again for these work-items.
            b.move_to_end(retry);
            if self.source.flow.has_loops() {
                b.set(resume, b.add(first, lanes));
            }
        }
        b.fall_into(general);
        let (first, left) = enter(self);
        b.continue_if(b.icmp(IntPredicate::Ult, first, end), done);
        bytes = bytes.max(self.run(&plan.general, left, self.scratch, None, None));
        b.set(
            next,
            b.add(first, b.min(left, b.size(plan.general.gang.lanes()))),
        );
        b.jump(top);
        b.move_to_end(done);
        bytes
    }

    fn groups(&mut self, begin: Value<'c>, end: Value<'c>) -> u64 {
        let (b, source, gang) = (self.b, self.source, self.plan.general.gang);
        let counts =
            [0, 1, 2].map(|axis| b.binary(Opcode::UDiv, self.global[axis], self.local[axis]));
        self.provide(Coordinate::LocalSize, self.local);
        self.provide(Coordinate::GroupCount, counts);
        self.inputs.push((Intrinsic::GroupScratch, self.scratch));

        let most_items = source
            .group_items()
            .map_or(Machine::Cpu.capabilities().max_work_group_size, u64::from);
        let sub_groups = source
            .prepared
            .sub_group_size
            .map_or(0, |size| most_items.div_ceil(size.into()));
        let shared = (sub_groups * GROUP_SCRATCH_PER_SUB_GROUP).next_multiple_of(LOCAL_ALIGN);
        let memory = b.offset(self.scratch, shared);
        let is_whole = source
            .group_items()
            .is_some_and(|items| items <= gang.lanes());
        let has_phases = source.flow.has_barriers() && !is_whole;

        let mut bytes = 0;
        b.count(begin, end, 1, |group| {
            self.provide(
                Coordinate::GroupId,
                self.unravel(group, &counts, source.kernel.rank.into()),
            );
            if is_whole {
                self.inputs.push((Intrinsic::LocalLinearId, b.size(0)));
                bytes = self.run(&self.plan.general, self.group_items(), memory, None, None);
            } else if has_phases {
                // Each gang runs up to the next barrier, and leaves what it needs afterwards in its own memory.
                let phase = b.variable_from(b.context().int(32).zero());
                b.repeat(|| {
                    let phases = Phases {
                        current: b.get(phase),
                        next: phase,
                    };
                    bytes = self.each_gang(memory, Some(phases));
                    b.icmp(IntPredicate::Ne, b.get(phase), phase.ty.zero())
                });
            } else {
                bytes = self.each_gang(memory, None);
            }
        });
        let gangs = match source.prepared.tiling {
            _ if !has_phases => 1,
            Tiling::GroupRows => most_items,
            _ => most_items.div_ceil(gang.lanes().into()),
        };
        shared + gangs * bytes
    }

    fn group_items(&self) -> Value<'c> {
        self.b
            .mul(self.b.mul(self.local[0], self.local[1]), self.local[2])
    }

    fn each_gang(&mut self, memory: Value<'c>, phases: Option<Phases<'c>>) -> u64 {
        let (b, form, zero) = (self.b, &self.plan.general, self.b.size(0));
        let own = b.variable_from(memory);
        let mut bytes = 0;
        let mut run = |walk: &Self, left| {
            let memory = b.get(own);
            bytes = walk.run(form, left, memory, None, phases);
            if phases.is_some() {
                b.set(own, b.offset(memory, bytes));
            }
        };
        if self.source.prepared.tiling == Tiling::Group {
            let items = self.group_items();
            b.count(zero, items, form.gang.lanes(), |first| {
                self.inputs.push((Intrinsic::LocalLinearId, first));
                run(self, b.sub(items, first));
            });
        } else {
            let [width, height, depth] = self.local;
            b.count(zero, depth, 1, |z| {
                b.count(zero, height, 1, |y| {
                    b.count(zero, width, form.gang.lanes(), |x| {
                        self.provide(Coordinate::LocalId, [x, y, z]);
                        run(self, b.sub(width, x));
                    });
                });
            });
        }
        bytes
    }
}
