//! A work-item's place in a launch.

pub(super) use crate::compiler::backend::index::linear;
use crate::llvm::{Builder, Value};
use aptus_core::symbols::Coordinate;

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
