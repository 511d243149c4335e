//! Carries values across the one barrier of a kernel that has become one loop.
//!
//! Each value that crosses it becomes a phi of that loop, and is copied in every iteration. So values that crossed
//! different barriers of the kernel share a slot.

use super::sync_points::SyncPoints;
use crate::ir::blocks::variable;
use aptus_llvm::{Builder, Function, Module, TypeKind, Value};
use std::collections::HashMap;

/// For each barrier, the variables that are live across it, each with the slot that carries it.
pub(super) struct SharedSlots<'c>(Vec<Vec<[Value<'c>; 2]>>);

impl<'c> SharedSlots<'c> {
    pub(super) fn new(
        module: &Module<'c>,
        function: Function<'c>,
        points: &SyncPoints<'c>,
        variables: &[Value<'c>],
    ) -> Self {
        let mut carried = vec![Vec::new(); points.barriers.len()];
        let (mut slots, mut taken) = (HashMap::new(), HashMap::new());
        for &own in variables {
            let ty = own.allocated_type();
            // Pointers that shared a slot would share an address space.
            let kind = (
                ty,
                matches!(ty.kind(), TypeKind::Pointer { .. }).then_some(own),
            );
            for barrier in points.barriers_crossed(own) {
                let count = taken.entry((barrier, kind)).or_insert(0);
                *count += 1;
                let slot = (slots.entry((kind, *count)))
                    .or_insert_with(|| variable(module, function, ty.poison()));
                carried[barrier].push([own, *slot]);
            }
        }
        Self(carried)
    }

    pub(super) fn save(&self, builder: &Builder<'_, 'c>, barrier: usize) {
        for &[own, slot] in &self.0[barrier] {
            builder.store(builder.load(own.allocated_type(), own), slot);
        }
    }

    pub(super) fn restore(&self, builder: &Builder<'_, 'c>, barrier: usize) {
        for &[own, slot] in &self.0[barrier] {
            builder.store(builder.load(own.allocated_type(), slot), own);
        }
    }
}
