//! Unrolls the loops that keep a work-item's array in memory, so that it becomes registers.
//!
//! An array can be split into registers only once every index into it is a constant. LLVM weighs each loop alone, and so leaves
//! one that is a little too long, though the whole kernel then pays for memory. This pass finds the arrays whose indices all
//! follow from the counters of loops, and unrolls those loops in a copy of the kernel. It keeps the copy if an array has gone
//! and the code has grown by no more than a budget.
//!
//! ```text
//! for i in 0..64 { if i < n { out[i] = sums[i] } }    =>    if 0 < n { out[0] = sum_0 } ..
//! ```
//!
//! Each loop must be rotated and have one back edge. One that has a [`LoopHint`] is left as that says.

use crate::analysis::cfg::FlowGraph;
use crate::ir::kernel_function;
use crate::ir::loop_hints::LoopHint;
use aptus_llvm::{BasicBlock, LlvmError, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// How far it is worth going on one kind of device.
#[derive(Clone, Copy)]
pub(crate) struct RegisterBudget {
    /// The size of the largest array that registers might hold.
    pub(crate) bytes: u64,
    /// The instructions that the kernel may gain.
    pub(crate) growth: usize,
}

const UNROLL: &str = "function(loop(loop-unroll-full),early-cse,simplifycfg,sroa,early-cse,adce)";

/// Returns whether the kernel changed.
pub(crate) fn unroll_arrays(
    module: &mut Module,
    budget: RegisterBudget,
) -> Result<bool, LlvmError> {
    if indexing_latches(module, budget).is_empty() {
        return Ok(false);
    }
    let mut trial = module.clone();
    for latch in indexing_latches(&trial, budget) {
        LoopHint::Trial.attach(&trial, latch);
    }
    trial.run_passes(UNROLL, None)?;
    let is_better = arrays(&trial).map(|it| it.1).sum::<u64>()
        < arrays(module).map(|it| it.1).sum()
        && trial.instructions().len() <= module.instructions().len() + budget.growth;
    if is_better {
        let blocks = kernel_function(&trial).blocks().into_iter();
        (blocks.filter(|&it| LoopHint::of(it) == Some(LoopHint::Trial))).for_each(LoopHint::remove);
        *module = trial;
    }
    Ok(is_better)
}

/// Each variable that is still in memory, and its size.
fn arrays<'c>(module: &Module<'c>) -> impl Iterator<Item = (Value<'c>, u64)> {
    let entry = kernel_function(module).entry_block().instructions();
    let allocas = entry.into_iter().filter(|it| it.is(Opcode::Alloca));
    allocas.map(|alloca| (alloca, module.size_of(alloca.allocated_type())))
}

/// The latches of the loops whose unrolling would make each index into some array a constant.
fn indexing_latches<'c>(module: &Module<'c>, budget: RegisterBudget) -> Vec<BasicBlock<'c>> {
    let arrays = Vec::from_iter(arrays(module).filter(|it| it.1 <= budget.bytes));
    let graph = (!arrays.is_empty()).then(|| FlowGraph::of_reducible(kernel_function(module)));
    let loops = graph
        .flatten()
        .map(|graph| graph.loops())
        .unwrap_or_default();
    let free = loops
        .iter()
        .filter(|it| LoopHint::of(it.latches[0]).is_none());
    let latches = HashMap::from_iter(free.map(|it| (it.header, it.latches[0])));
    let needed = arrays
        .iter()
        .filter_map(|&(array, _)| loops_behind_indices(array, &latches));
    needed.flatten().collect()
}

/// The values behind each address that are searched. Otherwise each array of a long kernel could walk all that precedes it.
const LONGEST_INDEX: usize = 24;

/// `None` if an address in `array` depends on anything but constants and the counters of the loops in `latches`.
fn loops_behind_indices<'c>(
    array: Value<'c>,
    latches: &HashMap<BasicBlock<'c>, BasicBlock<'c>>,
) -> Option<Vec<BasicBlock<'c>>> {
    let (mut seen, mut pointers, mut inputs) = (HashSet::from([array]), vec![array], Vec::new());
    while let Some(pointer) = pointers.pop() {
        let derives = |it: &Value| matches!(it.opcode(), Some(Opcode::Gep | Opcode::Phi));
        let derived = pointer.users().into_iter().filter(derives);
        pointers.extend(derived.filter(|&it| seen.insert(it)));
        inputs.push(pointer);
    }
    let (mut seen, mut needed) = (HashSet::from([array]), Vec::new());
    let most_values = (inputs.len() + 2) * LONGEST_INDEX;
    while let Some(value) = inputs.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        if seen.len() > most_values {
            return None;
        }
        match value.opcode()? {
            Opcode::Phi if value.incoming().len() > 1 => needed.push(*latches.get(&value.block())?),
            Opcode::Call => _ = value.called_intrinsic()?,
            Opcode::Alloca => return None,
            _ => {}
        }
        inputs.extend(value.operands());
    }
    Some(needed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    /// The kernel, if it changes. It stores into an array at `index`, and then copies all of that out.
    fn unrolled(index: &str, growth: usize) -> Option<String> {
        let ir = format!(
            "define void @aptus.kernel(ptr %out, i64 %any, float %x) {{
            entry:
              %sums = alloca [200 x float]
              %chosen = getelementptr float, ptr %sums, i64 {index}
              store float %x, ptr %chosen
              br label %loop
            loop:
              %i = phi i64 [ 0, %entry ], [ %next, %loop ]
              %from = getelementptr float, ptr %sums, i64 %i
              %sum = load float, ptr %from
              store volatile float %sum, ptr %out
              %next = add i64 %i, 1
              %is_done = icmp eq i64 %next, 200
              br i1 %is_done, label %exit, label %loop
            exit:
              ret void
            }}"
        );
        let (budget, mut changed) = (
            RegisterBudget {
                bytes: 1024,
                growth,
            },
            false,
        );
        Some(after(&ir, |ir| {
            changed = unroll_arrays(ir, budget).unwrap()
        }))
        .filter(|_| changed)
    }

    #[test]
    fn an_array_that_only_counters_index_becomes_registers() {
        let unrolled = unrolled("7", 1000).unwrap();
        assert!(
            !unrolled.contains("alloca") && !unrolled.contains("load"),
            "{unrolled}"
        );
    }

    #[test]
    fn nothing_is_unrolled_in_vain_or_beyond_the_budget() {
        assert_eq!(unrolled("%any", 1000), None);
        assert_eq!(unrolled("7", 100), None);
    }
}
