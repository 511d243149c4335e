//! Within each block, moves checks and loads from slices as early as they can go.

use super::Kernel;
use super::straighten::{BATCH, can_be_guarded, guarded, is_check};
use crate::analysis::cfg::{Callee, Inst, InstId};
use crate::analysis::provenance::Provenance;
use crate::ir::intrinsics::is_collective;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};
use std::ops::Range;

/// The order of a batch. Each phase also takes all that its instructions need.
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
    let cfg = &kernel.cfg;
    for (id, block) in cfg.blocks.iter().enumerate() {
        let (mut start, mut loads) = (block.insts.start + cfg.phis(id).count(), 0);
        for end in start + 1..=block.insts.end {
            loads += usize::from(is_slice_load(kernel, &cfg.insts[end - 1]));
            if loads == BATCH || end == block.insts.end {
                reorder(module, kernel, start..end);
                (start, loads) = (end, 0);
            }
        }
    }
}

fn is_slice_load(kernel: &Kernel, inst: &Inst) -> bool {
    inst.opcode == Opcode::Load
        && kernel.param_kind(kernel.provenance(inst)) == Some(ParamKind::Slice)
}

fn reorder<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>, batch: Range<InstId>) {
    let insts = &kernel.cfg.insts;
    let speculative = speculative_loads(module, kernel, batch.clone());
    let mut early: Vec<_> = phases(kernel, batch.clone(), &speculative)
        .into_iter()
        .zip(batch.clone())
        .collect();
    early.retain(|&(phase, _)| phase < Phase::Rest);
    early.sort_unstable();
    let mut front = insts[batch.start].value;
    for value in early.into_iter().rev().map(|(_, id)| insts[id].value) {
        if value != front {
            Builder::before(module, front).adopt(value);
        }
        front = value;
    }
    speculative
        .into_iter()
        .for_each(|id| keep_in_bounds(module, kernel, &insts[id]));
}

/// The operands of `inst` that are in `batch`, counted from its start.
fn operands_in(inst: &Inst, batch: &Range<InstId>) -> impl Iterator<Item = usize> {
    let insts = inst.operands.iter().filter_map(|operand| operand.inst);
    insts
        .filter(|id| batch.contains(id))
        .map(|id| id - batch.start)
}

fn phases(kernel: &Kernel, batch: Range<InstId>, speculative: &[InstId]) -> Vec<Phase> {
    let (mut phases, mut effects) = (vec![Phase::Rest; batch.len()], Phase::Rest);
    for id in batch.clone().rev() {
        let (inst, needed) = (&kernel.cfg.insts[id], phases[id - batch.start]);
        let phase = if speculative.contains(&id) {
            Phase::Speculative
        } else if is_check(inst) {
            Phase::Checks
        } else if is_slice_load(kernel, inst) {
            needed.min(Phase::Loads)
        } else if keeps_its_order(kernel, inst) {
            effects = effects.min(needed);
            effects
        } else {
            needed
        };
        phases[id - batch.start] = phase;
        operands_in(inst, &batch).for_each(|operand| phases[operand] = phases[operand].min(phase));
    }
    phases
}

fn keeps_its_order(kernel: &Kernel, inst: &Inst) -> bool {
    matches!(inst.callee, Callee::Aptus(intrinsic) if is_collective(intrinsic))
        || inst.value.ty().kind() == TypeKind::Void
        || inst.address_index().is_some() && !kernel.is_read_only(kernel.provenance(inst))
}

/// The loads that a check needs, that follow a check of loaded data, and whose addresses are mere arithmetic.
fn speculative_loads<'c>(
    module: &Module<'c>,
    kernel: &Kernel<'_, 'c>,
    batch: Range<InstId>,
) -> Vec<InstId> {
    let phases = phases(kernel, batch.clone(), &[]);
    let (mut is_arithmetic, mut has_waited, mut loads) =
        (vec![false; batch.len()], false, Vec::new());
    for (index, id) in batch.clone().enumerate() {
        let inst = &kernel.cfg.insts[id];
        let is_ready = operands_in(inst, &batch).all(|operand| is_arithmetic[operand]);
        let reads_argument = kernel.param_kind(kernel.provenance(inst)) == Some(ParamKind::Value);
        let reads_field = reads_argument && inst.operands[0].inst.is_none();
        is_arithmetic[index] =
            is_ready && can_be_guarded(inst) && (reads_field || inst.address_index().is_none());
        has_waited |= is_check(inst) && !is_ready;
        if let Provenance::Param(param) = kernel.provenance(inst)
            && is_slice_load(kernel, inst)
            && is_ready
            && has_waited
            && phases[index] == Phase::Checks
            // Then a load that starts in bounds also ends there.
            && module.store_size_of(inst.value.ty()) <= kernel.portable.params[param].align.min(inst.value.alignment().into())
        {
            loads.push(id);
        }
    }
    loads
}

/// Guards a load by the bounds of its slice, since the checks before it may not have passed.
fn keep_in_bounds<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>, load: &Inst<'c>) {
    let Provenance::Param(param) = kernel.provenance(load) else {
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
