//! Schedules each block so that its checks come first, then its loads from slices, and then their uses.
//!
//! The loads then follow each other with no branch between them, and are in flight together.
//!
//! The pass needs a kernel in canonical form, and is of use once that is [predicated](super::predicate). Checks keep their
//! order, and so do stores and other effects. A check may move above a store, since a work-item that is bound to panic may
//! stop anywhere. Only loads from `&[T]` pass a store, as nothing writes that memory. Nothing leaves its block.
//!
//! ```text
//! check i < n            check i < n
//! x = load a[i]          check j < n
//! store x          =>    x = load a[i]
//! check j < n            y = load a[j]
//! y = load a[j]          store x
//! ```

use super::facts::KernelFacts;
use super::predicate::{calls_collective, can_predicate, is_check, predicate, split_guards};
use crate::analysis::cfg::{Inst, InstId};
use crate::analysis::provenance::Provenance;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind};
use std::ops::Range;

/// The most loads that are moved together. Each holds a register until it is used.
pub(super) const LOADS_IN_BATCH: usize = 24;

/// How early an instruction goes in its batch. It passes its priority on to those that it depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// The loads of indices, which would otherwise wait for each other's checks. Only these move above
    /// a check, so each gets a guard of its own.
    Speculative,
    Checks,
    Loads,
    Rest,
}

pub(super) fn hoist<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>) {
    let cfg = &kernel.cfg;
    for (id, block) in cfg.blocks.iter().enumerate() {
        let (mut start, mut loads) = (block.insts.start + cfg.phis(id).count(), 0);
        for end in start + 1..=block.insts.end {
            loads += usize::from(is_slice_load(kernel, &cfg.insts[end - 1]));
            if loads == LOADS_IN_BATCH || end == block.insts.end {
                reorder(module, kernel, start..end);
                (start, loads) = (end, 0);
            }
        }
    }
}

fn is_slice_load(kernel: &KernelFacts, inst: &Inst) -> bool {
    inst.opcode == Opcode::Load && kernel.param_kind(inst) == Some(ParamKind::Slice)
}

fn reorder<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>, batch: Range<InstId>) {
    let insts = &kernel.cfg.insts;
    let speculative = speculative_loads(module, kernel, batch.clone());
    let priorities = priorities(kernel, batch.clone(), &speculative);
    let mut early = Vec::from_iter(priorities.into_iter().zip(batch.clone()));
    early.retain(|&(priority, _)| priority < Priority::Rest);
    early.sort_unstable();
    let mut front = insts[batch.start].value;
    for value in early.into_iter().rev().map(|(_, id)| insts[id].value) {
        if value != front {
            Builder::before(module, front).adopt(value);
        }
        front = value;
    }
    for id in speculative {
        keep_in_bounds(module, kernel, &insts[id]);
    }
}

/// The operands of `inst` that are in `batch`, counted from its start.
fn operands_in(inst: &Inst, batch: &Range<InstId>) -> impl Iterator<Item = usize> {
    let insts = inst.operands.iter().filter_map(|operand| operand.inst);
    insts
        .filter(|id| batch.contains(id))
        .map(|id| id - batch.start)
}

/// The priority of each instruction of `batch`. It goes backwards, so that users can draw their operands forward.
fn priorities(kernel: &KernelFacts, batch: Range<InstId>, speculative: &[InstId]) -> Vec<Priority> {
    let (mut priorities, mut effects) = (vec![Priority::Rest; batch.len()], Priority::Rest);
    for id in batch.clone().rev() {
        let (inst, needed) = (&kernel.cfg.insts[id], priorities[id - batch.start]);
        let priority = if speculative.contains(&id) {
            Priority::Speculative
        } else if is_check(inst) {
            Priority::Checks
        } else if is_slice_load(kernel, inst) {
            needed.min(Priority::Loads)
        } else if keeps_its_order(kernel, inst) {
            effects = effects.min(needed);
            effects
        } else {
            needed
        };
        priorities[id - batch.start] = priority;
        operands_in(inst, &batch)
            .for_each(|operand| priorities[operand] = priorities[operand].min(priority));
    }
    priorities
}

/// Whether the instruction must stay in order with others of its kind.
fn keeps_its_order(kernel: &KernelFacts, inst: &Inst) -> bool {
    calls_collective(inst)
        || inst.value.ty().kind() == TypeKind::Void
        || inst.address_index().is_some() && !kernel.is_read_only(inst)
}

/// The loads that a check needs, that follow a check of loaded data, and whose addresses are mere arithmetic.
fn speculative_loads<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
    batch: Range<InstId>,
) -> Vec<InstId> {
    let priorities = priorities(kernel, batch.clone(), &[]);
    let (mut is_arithmetic, mut follows_data_check, mut loads) =
        (vec![false; batch.len()], false, Vec::new());
    for (index, id) in batch.clone().enumerate() {
        let inst = &kernel.cfg.insts[id];
        let is_ready = operands_in(inst, &batch).all(|operand| is_arithmetic[operand]);
        let reads_argument = kernel.param_kind(inst) == Some(ParamKind::Value);
        let reads_field = reads_argument && inst.operands[0].inst.is_none();
        is_arithmetic[index] =
            is_ready && can_predicate(inst) && (reads_field || inst.address_index().is_none());
        follows_data_check |= is_check(inst) && !is_ready;
        if let Provenance::Param(param) = kernel.provenance(inst)
            && is_slice_load(kernel, inst)
            && is_ready
            && follows_data_check
            && priorities[index] == Priority::Checks
            && let align = kernel.portable.params[param].align
            // With this size, a load that starts in bounds also ends there.
            && module.store_size_of(inst.value.ty()) <= align.min(inst.value.alignment().into())
        {
            loads.push(id);
        }
    }
    loads
}

/// Guards a load by the bounds of its slice, since the checks before it may not have passed.
fn keep_in_bounds<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>, load: &Inst<'c>) {
    let Provenance::Param(param) = kernel.provenance(load) else {
        unreachable!("it is a load from a slice");
    };
    let builder = Builder::before(module, load.value);
    let i64 = module.context().int(64);
    let (guards, operands) = split_guards(&kernel.cfg, load);
    let guards = Vec::from_iter(guards.iter().map(|guard| builder.freeze(guard.value)));
    let params = load.value.block().function().params();
    let (start, len) = (params[2 * param], params[2 * param + 1]);
    let address = |pointer| builder.cast(Opcode::PtrToInt, pointer, i64);
    let offset = builder.freeze(builder.sub(address(operands[0].value), address(start)));
    load.value.set_operand(0, builder.advance(start, offset));
    let bytes = builder.mul(len, i64.constant(kernel.portable.params[param].size));
    let is_inside = builder.icmp(IntPredicate::Ult, offset, bytes);
    let guard = guards
        .into_iter()
        .fold(is_inside, |all, guard| builder.and(all, guard));
    predicate(&builder, load, load.value, guard);
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_facts;
    use super::*;
    use crate::testing::{kernel, printed};

    /// `%a` is a slice, and `%out` can be written.
    fn hoisted(body: &str) -> String {
        let ir = format!(
            "define void @aptus.kernel(ptr %a, i64 %n, ptr %out, i64 %m) {{ {body} ret void }}"
        );
        with_facts(
            &ir,
            &kernel(&[ParamKind::Slice, ParamKind::Scatter]),
            |module, kernel| {
                hoist(module, kernel);
                printed(module)
            },
        )
    }

    #[test]
    fn checks_come_first_and_then_loads_from_slices() {
        let body = "%x = load i32, ptr %a
            store i32 %x, ptr %out
            %inside = icmp ugt i64 %n, 1
            call void @aptus.cuda.check(i1 %inside, i32 0)
            %second = getelementptr i32, ptr %a, i64 1
            %y = load i32, ptr %second
            store i32 %y, ptr %out";
        insta::assert_snapshot!(hoisted(body), @r"
        define void @aptus.kernel(ptr %a, i64 %n, ptr %out, i64 %m) {
          %1 = icmp ugt i64 %n, 1
          call void @aptus.cuda.check(i1 %1, i32 0)
          %2 = load i32, ptr %a, align 4
          %3 = getelementptr i32, ptr %a, i64 1
          %4 = load i32, ptr %3, align 4
          store i32 %2, ptr %out, align 4
          store i32 %4, ptr %out, align 4
          ret void
        }
        ");
    }

    #[test]
    fn a_load_of_memory_that_changes_stays_behind_a_store() {
        let body = "store i32 1, ptr %out
            %x = load i32, ptr %out
            %is_small = icmp ult i32 %x, 9
            call void @aptus.cuda.check(i1 %is_small, i32 0)";
        insta::assert_snapshot!(hoisted(body), @r"
        define void @aptus.kernel(ptr %a, i64 %n, ptr %out, i64 %m) {
          store i32 1, ptr %out, align 4
          %1 = load i32, ptr %out, align 4
          %2 = icmp ult i32 %1, 9
          call void @aptus.cuda.check(i1 %2, i32 0)
          ret void
        }
        ");
    }

    #[test]
    fn a_load_that_passes_a_check_is_guarded_by_the_bounds_of_its_slice() {
        let body = "%x = load i32, ptr %a
            %x_fits = icmp ult i32 %x, 9
            call void @aptus.cuda.check(i1 %x_fits, i32 0)
            %second = getelementptr i32, ptr %a, i64 1
            %y = load i32, ptr %second
            %y_fits = icmp ult i32 %y, 9
            call void @aptus.cuda.check(i1 %y_fits, i32 1)";
        insta::assert_snapshot!(hoisted(body), @r"
        define void @aptus.kernel(ptr %a, i64 %n, ptr %out, i64 %m) {
          %1 = getelementptr i32, ptr %a, i64 1
          %2 = ptrtoint ptr %1 to i64
          %3 = ptrtoint ptr %a to i64
          %4 = sub i64 %2, %3
          %5 = freeze i64 %4
          %6 = getelementptr i8, ptr %a, i64 %5
          %7 = mul i64 %n, 4
          %8 = icmp ult i64 %5, %7
          %9 = call ptr @aptus.guard(i1 %8, ptr %6)
          %10 = load i32, ptr %9, align 4
          %11 = load i32, ptr %a, align 4
          %12 = icmp ult i32 %11, 9
          call void @aptus.cuda.check(i1 %12, i32 0)
          %13 = icmp ult i32 %10, 9
          call void @aptus.cuda.check(i1 %13, i32 1)
          ret void
        }
        ");
    }
}
