//! Carries values past the one barrier of a kernel that is one loop.
//!
//! Each phi of that loop is copied in every turn. So values that outlive different barriers share one.

use super::stops::Stops;
use crate::ir::blocks::variable;
use aptus_llvm::{Builder, Function, Module, TypeKind, Value};
use std::collections::HashMap;

/// For each barrier, the variables that outlive it, each with the variable that carries it.
pub(super) struct Slots<'c>(Vec<Vec<[Value<'c>; 2]>>);

impl<'c> Slots<'c> {
    pub(super) fn new(
        module: &Module<'c>,
        function: Function<'c>,
        stops: &Stops<'c>,
        variables: &[Value<'c>],
    ) -> Self {
        let mut carried = vec![Vec::new(); stops.barriers.len()];
        let (mut slots, mut taken) = (HashMap::new(), HashMap::new());
        for &own in variables {
            let ty = own.allocated_type();
            // Pointers that shared a slot would share an address space.
            let kind = (
                ty,
                matches!(ty.kind(), TypeKind::Pointer { .. }).then_some(own),
            );
            for stop in stops.outlived_by(own) {
                let count = taken.entry((stop, kind)).or_insert(0);
                *count += 1;
                let slot = (slots.entry((kind, *count)))
                    .or_insert_with(|| variable(module, function, ty.poison()));
                carried[stop].push([own, *slot]);
            }
        }
        Self(carried)
    }

    pub(super) fn save(&self, builder: &Builder<'_, 'c>, stop: usize) {
        for &[own, slot] in &self.0[stop] {
            builder.store(builder.load(own.allocated_type(), own), slot);
        }
    }

    pub(super) fn restore(&self, builder: &Builder<'_, 'c>, stop: usize) {
        for &[own, slot] in &self.0[stop] {
            builder.store(builder.load(own.allocated_type(), slot), own);
        }
    }
}
