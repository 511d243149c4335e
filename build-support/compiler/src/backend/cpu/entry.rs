//! The entry point, which walks its share of the launch gang by gang. See [`CpuEntry`](aptus_core::abi::CpuEntry).

use super::Source;
use super::frame::Frame;
use super::gang::{self, Carried, Form, MARGIN, Place};
use super::plan::Plan;
use super::prepare::Tiling;
use super::tallies::{TALLY_BYTES, Tally, tallied_params};
use aptus_core::abi::{GROUP_SCRATCH_PER_CPU_ITEM, LOCAL_ALIGN, LaunchShape, ParamKind, RawArg};
use aptus_core::record::Machine;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Attribute, BasicBlock, Builder, IntPredicate, Opcode, Slot, Value};
use std::mem::offset_of;

pub(super) struct Planned<'a, 'c> {
    pub(super) source: Source<'a, 'c>,
    pub(super) plan: Plan,
}

/// Defines the function `name`, and returns the bytes of scratch memory that it needs.
///
/// Scratch memory holds a margin, local memory, the collectives' memory, private memory, tallies and another margin.
pub(super) fn define<'c>(phases: &[Planned<'_, 'c>], name: &str) -> u64 {
    let source = &phases[0].source;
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
    let local_memory = b.offset(scratch, MARGIN);
    let (mut arguments, fixed_bytes) = arguments(source, b, args, local_memory);
    let local_bytes = fixed_bytes.map_or_else(
        || field(offset_of!(LaunchShape, local_memory)),
        |bytes| b.size(bytes),
    );
    let collective_memory = b.advance(local_memory, local_bytes);
    let [collective_bytes, private_bytes] = scratch_needs(phases);
    let local = required.unwrap_or_else(|| axes(offset_of!(LaunchShape, local)));
    let mut bytes = collective_bytes + private_bytes;
    let mut tallies = Vec::new();
    for param in tallied_params(&phases.iter().map(|phase| &phase.source).collect::<Vec<_>>()) {
        let unit = local.into_iter().filter(|_| source.kernel.uses_work_group);
        let items = unit.fold(b.sub(end, begin), |items, extent| b.mul(items, extent));
        tallies.push(Tally::open(
            b,
            source,
            param,
            &mut arguments,
            b.offset(collective_memory, bytes),
            items,
        ));
        bytes += TALLY_BYTES;
    }
    let mut walk = Walk {
        source,
        b,
        global: axes(offset_of!(LaunchShape, global)),
        local,
        place: Place {
            arguments,
            inputs: vec![(Intrinsic::GroupScratch, collective_memory)],
            carried: Vec::new(),
            tallies,
            next_phase: b.variable(context.int(32)),
            memory: b.offset(collective_memory, collective_bytes),
            readable: shape,
        },
    };
    walk.provide(Coordinate::GlobalSize, walk.global);
    b.when(b.icmp(IntPredicate::Ult, begin, end), || {
        match source.prepared.tiling {
            Tiling::Launch | Tiling::LaunchRows => walk.items(&phases[0], begin, end),
            Tiling::Group | Tiling::GroupRows => walk.groups(phases, begin, end),
        }
    });
    walk.place.tallies.iter().for_each(|tally| tally.close(b));
    b.ret(Some(context.int(32).zero()));
    match bytes {
        0 if fixed_bytes == Some(0) => 0,
        bytes => bytes + 2 * MARGIN,
    }
}

/// The bytes for collectives, and those of private memory.
fn scratch_needs(phases: &[Planned]) -> [u64; 2] {
    let Source {
        kernel, prepared, ..
    } = phases[0].source;
    let group = kernel
        .group_items()
        .map_or(Machine::Cpu.capabilities().max_work_group_size, u64::from);
    let has_collectives = phases
        .iter()
        .any(|phase| phase.source.cfg.calls(|it| it == Intrinsic::GroupScratch));
    let owners = if prepared.private.for_group {
        group
    } else {
        phases[0].plan.lanes().into()
    };
    [
        u64::from(has_collectives) * group * GROUP_SCRATCH_PER_CPU_ITEM,
        owners * prepared.private.bytes,
    ]
    .map(|bytes| bytes.next_multiple_of(LOCAL_ALIGN))
}

/// A pointer and a length for each parameter, and the size of local memory if that is fixed.
fn arguments<'c>(
    source: &Source<'_, 'c>,
    b: &Frame<'_, 'c>,
    args: Value<'c>,
    local_memory: Value<'c>,
) -> (Vec<Value<'c>>, Option<u64>) {
    let (context, params) = (b.context(), &source.kernel.params);
    let (fixed_offsets, fixed_bytes) = source.kernel.fixed_local_memory();
    let mut arguments = Vec::new();
    for (index, param) in params.iter().enumerate() {
        let field = |ty, offset| {
            b.load(
                ty,
                b.offset(args, (index * size_of::<RawArg>() + offset) as u64),
            )
        };
        let address = match param.kind {
            ParamKind::Local => b.offset(local_memory, fixed_offsets[index]),
            ParamKind::LocalSlice => b.advance(
                local_memory,
                field(context.int(64), offset_of!(RawArg, address)),
            ),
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
    (
        arguments,
        params
            .iter()
            .all(|param| param.kind != ParamKind::LocalSlice)
            .then_some(fixed_bytes),
    )
}

struct Walk<'a, 'm, 'c> {
    /// The first phase, for what all have in common.
    source: &'a Source<'m, 'c>,
    b: &'a Frame<'m, 'c>,
    global: [Value<'c>; 3],
    local: [Value<'c>; 3],
    place: Place<'c>,
}

impl<'m, 'c> Walk<'_, 'm, 'c> {
    fn provide(&mut self, coordinate: Coordinate, values: [Value<'c>; 3]) {
        let axes = (0..3).map(|axis| (Intrinsic::Coordinate(coordinate, axis), values[axis]));
        self.place.inputs.extend(axes);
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

    /// Runs a phase for the work-items `begin..end`. `enter` provides the ids of a gang's first.
    fn sweep(
        &mut self,
        phase: &Planned<'m, 'c>,
        begin: Value<'c>,
        end: Value<'c>,
        enter: impl Fn(&mut Self, Value<'c>),
    ) {
        let (
            b,
            Plan {
                fast,
                general,
                unrolled,
                ..
            },
        ) = (self.b, &phase.plan);
        let mut run = |form: &Form, first, retry: Option<BasicBlock<'c>>| {
            enter(self, first);
            gang::emit(
                &phase.source,
                b,
                form,
                &self.place,
                b.sub(end, first),
                retry,
            );
        };
        let lanes = phase.plan.lanes();
        if let Some(end) = end
            .as_u64()
            .filter(|&end| fast.is_none() && (*unrolled || end <= lanes.into()))
        {
            return (0..end)
                .step_by(lanes as usize)
                .for_each(|first| run(general, b.size(first), None));
        }
        b.count(begin, end, lanes, |first| {
            let Some(fast) = fast else {
                return run(general, first, None);
            };
            let [retry, done] = [(); 2].map(|()| b.new_block());
            let next = b.add(first, b.size(lanes));
            if end.as_u64().is_none_or(|end| end % u64::from(lanes) != 0) {
                b.ensure(b.icmp(IntPredicate::Ule, next, end), retry);
            }
            run(fast, first, Some(retry));
            b.jump(done);
            b.move_to_end(retry);
            b.count(first, b.min(next, end), general.gang.lanes(), |first| {
                run(general, first, None)
            });
            b.fall_into(done);
        });
    }

    fn items(&mut self, kernel: &Planned<'m, 'c>, begin: Value<'c>, end: Value<'c>) {
        let b = self.b;
        if self.source.prepared.tiling == Tiling::Launch {
            return self.sweep(kernel, begin, end, |walk, first| {
                walk.place.inputs.push((Intrinsic::LinearId, first))
            });
        }
        let width = self.global[0];
        let first_row = b.binary(Opcode::UDiv, begin, width);
        let last_row = b.binary(Opcode::UDiv, b.sub(end, b.size(1)), width);
        b.count(first_row, b.add(last_row, b.size(1)), 1, |row| {
            let start = b.mul(row, width);
            let [y, z, _] = self.unravel(
                row,
                &self.global[1..],
                usize::from(self.source.kernel.rank) - 1,
            );
            let from = b.intrinsic("llvm.usub.sat", &[begin.ty()], &[begin, start]);
            self.sweep(kernel, from, b.min(b.sub(end, start), width), |walk, x| {
                walk.place
                    .inputs
                    .push((Intrinsic::LinearId, b.add(start, x)));
                walk.provide(Coordinate::GlobalId, [x, y, z]);
            });
        });
    }

    fn groups(&mut self, phases: &[Planned<'m, 'c>], begin: Value<'c>, end: Value<'c>) {
        let (
            b,
            Source {
                kernel, prepared, ..
            },
        ) = (self.b, self.source);
        let counts =
            [0, 1, 2].map(|axis| b.binary(Opcode::UDiv, self.global[axis], self.local[axis]));
        self.provide(Coordinate::LocalSize, self.local);
        self.provide(Coordinate::GroupCount, counts);
        let variables: Vec<_> = prepared.carried.iter().map(|&ty| b.variable(ty)).collect();

        b.count(begin, end, 1, |group| {
            self.provide(
                Coordinate::GroupId,
                self.unravel(group, &counts, kernel.rank.into()),
            );
            // No phase leads back to the first, so its number stands for the end.
            let doors: Vec<_> = phases.iter().map(|_| b.new_block()).collect();
            for (index, (phase, cut)) in phases.iter().zip(&prepared.phases).enumerate() {
                if index > 0 {
                    b.move_to_end(doors[index]);
                }
                self.place.carried = variables
                    .iter()
                    .map(|&after| Carried {
                        before: b.get(after),
                        after,
                    })
                    .collect();
                self.whole_group(phase);
                let mut ways: Vec<_> = cut
                    .next
                    .iter()
                    .map(|&next| (next.into(), doors[next as usize]))
                    .collect();
                let last = ways.pop().map_or(doors[0], |way| way.1);
                b.switch(b.get(self.place.next_phase), last, &ways);
            }
            b.move_to_end(doors[0]);
        });
    }

    fn whole_group(&mut self, phase: &Planned<'m, 'c>) {
        let (b, zero, [width, height, depth]) = (self.b, self.b.size(0), self.local);
        if self.source.prepared.tiling == Tiling::Group {
            let items = b.mul(b.mul(width, height), depth);
            return self.sweep(phase, zero, items, |walk, first| {
                walk.place.inputs.push((Intrinsic::LocalLinearId, first))
            });
        }
        b.count(zero, depth, 1, |z| {
            b.count(zero, height, 1, |y| {
                self.sweep(phase, zero, width, |walk, x| {
                    walk.provide(Coordinate::LocalId, [x, y, z])
                });
            });
        });
    }
}
