//! A work-item's place in a launch.

use super::entry::{Entry, Mapping};
use crate::transform::ids::linear;
use aptus_core::cuda::{Axis, Header, MAX_BLOCK, MAX_GRID, MAX_GROUPS_PER_BLOCK, WARP};
use aptus_core::symbols::Coordinate;
use aptus_llvm::{Builder, Opcode, Value};
use std::mem::offset_of;

/// All values are `i64`.
#[derive(Clone, Copy)]
pub(super) struct Place<'c> {
    pub(super) global_id: [Value<'c>; 3],
    pub(super) global_size: [Value<'c>; 3],
    pub(super) local_id: [Value<'c>; 3],
    pub(super) local_size: [Value<'c>; 3],
    pub(super) group_id: [Value<'c>; 3],
    pub(super) group_count: [Value<'c>; 3],
    pub(super) lane: Value<'c>,
}

impl<'c> Place<'c> {
    /// The place of the thread's first work-item, if each thread had only one.
    pub(super) fn of_thread(entry: &Entry<'_, 'c>, mapping: Mapping) -> Self {
        let (builder, kernel, i64) = (
            &entry.builder,
            entry.kernel.portable,
            entry.builder.context().int(64),
        );
        let axes = |unused: u64, value: &dyn Fn(usize) -> Value<'c>| -> [Value<'c>; 3] {
            std::array::from_fn(|axis| {
                if axis < kernel.rank.into() {
                    value(axis)
                } else {
                    i64.constant(unused)
                }
            })
        };
        let header = |offset: usize, axis| entry.header_at(builder, Header::size(axis) + offset);

        let local_size = axes(1, &|axis| match kernel
            .work_group_size
            .filter(|_| kernel.uses_work_group)
        {
            Some(size) => i64.constant(size.axes()[axis]),
            None => entry.register("ntid", axis, u64::from(MAX_BLOCK) + 1),
        });
        let local_id = axes(0, &|axis| match entry.threads {
            Some(threads) if entry.has_several_groups() => {
                let faster = i64.constant(threads[..axis].iter().product::<u64>());
                let row =
                    builder.binary(Opcode::UDiv, entry.register("tid", 0, WARP.into()), faster);
                builder.binary(Opcode::URem, row, i64.constant(threads[axis]))
            }
            Some(threads) => entry.register("tid", axis, threads[axis]),
            None => entry.register("tid", axis, MAX_BLOCK.into()),
        });
        let group_id = axes(0, &|axis| {
            let block = entry.register("ctaid", axis, MAX_GRID[axis]);
            match mapping {
                Mapping::OneItem => builder
                    .add(header(offset_of!(Axis, first_block), axis), block)
                    .with_nuw(),
                Mapping::Coarsened { .. } if axis == 0 && entry.has_several_groups() => {
                    let groups = entry.register("ntid", 1, u64::from(MAX_GROUPS_PER_BLOCK) + 1);
                    linear(builder, &[entry.group_in_block, block], &[groups; 2])
                }
                Mapping::Coarsened { .. } => block,
            }
        });
        let narrow = |value| {
            if matches!(mapping, Mapping::Coarsened { axis: 1.. }) {
                entry.narrow(value)
            } else {
                value
            }
        };
        Self {
            global_id: axes(0, &|axis| {
                narrow(linear(
                    builder,
                    &[local_id[axis], group_id[axis]],
                    &[local_size[axis]; 2],
                ))
            }),
            global_size: axes(1, &|axis| narrow(header(offset_of!(Axis, global), axis))),
            group_count: axes(1, &|axis| header(offset_of!(Axis, groups), axis)),
            lane: builder.and(
                linear(builder, &local_id, &local_size),
                i64.constant(WARP - 1),
            ),
            local_id,
            local_size,
            group_id,
        }
    }

    pub(super) fn coordinate(&self, coordinate: Coordinate) -> [Value<'c>; 3] {
        match coordinate {
            Coordinate::GlobalId => self.global_id,
            Coordinate::GlobalSize => self.global_size,
            Coordinate::LocalId => self.local_id,
            Coordinate::LocalSize => self.local_size,
            Coordinate::GroupId => self.group_id,
            Coordinate::GroupCount => self.group_count,
        }
    }

    /// The work-item `distance` further along `axis`, in the same work-group and lane.
    pub(super) fn shifted(mut self, builder: &Builder<'_, 'c>, axis: usize, distance: u64) -> Self {
        for id in [&mut self.global_id[axis], &mut self.local_id[axis]] {
            *id = builder.add(*id, id.ty().constant(distance)).with_nuw();
        }
        self
    }
}
