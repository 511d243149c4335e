//! Within each node, moves checks and loads from slices as early as they can go.

use super::Kernel;
use super::straighten::{BATCH, can_be_guarded, guarded, is_check};
use crate::analysis::cfg::{Callee, Step, StepId};
use crate::analysis::provenance::Origin;
use crate::ir::intrinsics::is_collective;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};
use std::ops::Range;

/// The order of a batch. Each phase also takes all that its steps need.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// The loads of indices, which would otherwise wait for each other's checks. These alone pass
    /// a check, so each gets a guard of its own.
    Speculative,
    Checks,
    Loads,
    Rest,
}

pub(super) fn hoist<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>) {
    let flow = &kernel.flow;
    for (id, node) in flow.nodes.iter().enumerate() {
        let (mut start, mut loads) = (node.steps.start + flow.phis(id).count(), 0);
        for end in start + 1..=node.steps.end {
            loads += usize::from(is_slice_load(kernel, &flow.steps[end - 1]));
            if loads == BATCH || end == node.steps.end {
                reorder(module, kernel, start..end);
                (start, loads) = (end, 0);
            }
        }
    }
}

fn is_slice_load(kernel: &Kernel, step: &Step) -> bool {
    step.opcode == Opcode::Load && kernel.param_kind(kernel.origin(step)) == Some(ParamKind::Slice)
}

fn reorder<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>, batch: Range<StepId>) {
    let steps = &kernel.flow.steps;
    let speculative = speculative_loads(module, kernel, batch.clone());
    let mut early: Vec<_> = phases(kernel, batch.clone(), &speculative)
        .into_iter()
        .zip(batch.clone())
        .collect();
    early.retain(|&(phase, _)| phase < Phase::Rest);
    early.sort_unstable();
    let mut front = steps[batch.start].value;
    for value in early.into_iter().rev().map(|(_, id)| steps[id].value) {
        if value != front {
            Builder::before(module, front).adopt(value);
        }
        front = value;
    }
    speculative
        .into_iter()
        .for_each(|id| keep_in_bounds(module, kernel, &steps[id]));
}

/// The operands of `step` that are in `batch`, counted from its start.
fn operands_in(step: &Step, batch: &Range<StepId>) -> impl Iterator<Item = usize> {
    let steps = step.operands.iter().filter_map(|operand| operand.step);
    steps
        .filter(|id| batch.contains(id))
        .map(|id| id - batch.start)
}

fn phases(kernel: &Kernel, batch: Range<StepId>, speculative: &[StepId]) -> Vec<Phase> {
    let (mut phases, mut effects) = (vec![Phase::Rest; batch.len()], Phase::Rest);
    for id in batch.clone().rev() {
        let (step, needed) = (&kernel.flow.steps[id], phases[id - batch.start]);
        let phase = if speculative.contains(&id) {
            Phase::Speculative
        } else if is_check(step) {
            Phase::Checks
        } else if is_slice_load(kernel, step) {
            needed.min(Phase::Loads)
        } else if keeps_its_order(kernel, step) {
            effects = effects.min(needed);
            effects
        } else {
            needed
        };
        phases[id - batch.start] = phase;
        operands_in(step, &batch).for_each(|operand| phases[operand] = phases[operand].min(phase));
    }
    phases
}

fn keeps_its_order(kernel: &Kernel, step: &Step) -> bool {
    matches!(step.callee, Callee::Aptus(intrinsic) if is_collective(intrinsic))
        || step.value.ty().kind() == TypeKind::Void
        || step.address_index().is_some() && !kernel.is_read_only(kernel.origin(step))
}

/// The loads that a check needs, that follow a check of loaded data, and whose addresses are mere arithmetic.
fn speculative_loads<'c>(
    module: &Module<'c>,
    kernel: &Kernel<'_, 'c>,
    batch: Range<StepId>,
) -> Vec<StepId> {
    let phases = phases(kernel, batch.clone(), &[]);
    let (mut is_arithmetic, mut has_waited, mut loads) =
        (vec![false; batch.len()], false, Vec::new());
    for (index, id) in batch.clone().enumerate() {
        let step = &kernel.flow.steps[id];
        let is_ready = operands_in(step, &batch).all(|operand| is_arithmetic[operand]);
        let reads_argument = kernel.param_kind(kernel.origin(step)) == Some(ParamKind::Value);
        let reads_field = reads_argument && step.operands[0].step.is_none();
        is_arithmetic[index] =
            is_ready && can_be_guarded(step) && (reads_field || step.address_index().is_none());
        has_waited |= is_check(step) && !is_ready;
        if let Origin::Param(param) = kernel.origin(step)
            && is_slice_load(kernel, step)
            && is_ready
            && has_waited
            && phases[index] == Phase::Checks
            // Then a load that starts in bounds also ends there.
            && module.store_size_of(step.value.ty()) <= kernel.portable.params[param].align.min(step.value.alignment().into())
        {
            loads.push(id);
        }
    }
    loads
}

/// Guards a load by the bounds of its slice, since the checks before it may not have passed.
fn keep_in_bounds<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>, load: &Step<'c>) {
    let Origin::Param(param) = kernel.origin(load) else {
        unreachable!("it is a load from a slice");
    };
    let (builder, i64) = (
        Builder::before(module, load.value),
        module.context().int(64),
    );
    let (mut pointer, mut guards) = (load.value.operand(0), Vec::new());
    while let Some((guard, inner)) = guarded(pointer) {
        guards.push(builder.freeze(guard));
        pointer = inner;
    }
    let params = load.value.block().function().params();
    let address = |pointer: Value<'c>| builder.cast(Opcode::PtrToInt, pointer, i64);
    let offset = builder.freeze(builder.sub(address(pointer), address(params[2 * param])));
    let pointer = builder.gep(module.context().int(8), params[2 * param], &[offset]);
    let bytes = builder.mul(
        params[2 * param + 1],
        i64.constant(kernel.portable.params[param].size),
    );
    let is_inside = builder.icmp(IntPredicate::Ult, offset, bytes);
    let guard = guards
        .into_iter()
        .fold(is_inside, |all, guard| builder.and(all, guard));
    load.value
        .set_operand(0, builder.select(guard, pointer, pointer.ty().zero()));
}
