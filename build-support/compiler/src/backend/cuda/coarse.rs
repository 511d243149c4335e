//! Decides whether a thread should run several work-items, and which.
//!
//! That keeps more loads in flight, shares the loads and arithmetic that the work-items have in
//! common, and pays for each block and barrier once. It costs registers and code.

use super::Kernel;
use super::straighten::{guarded, is_check};
use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst, InstId};
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use crate::ir::intrinsics::{Variance, properties};
use aptus_core::abi::ParamKind;
use aptus_core::cuda::{FREE_BLOCK, WARP};
use aptus_llvm::{Module, Opcode, Ordering, TypeKind};
use std::collections::HashSet;

/// The most instructions that the coarse form may have.
const MOST_STEPS: usize = 3000;

/// The most registers that the values of a thread's work-items may need at once, by estimate.
const MOST_REGISTERS: u64 = 128;

/// With this much local memory on a multiprocessor, its work-groups should have this many threads.
const LOCAL_MEMORY_AND_THREADS: (u64, u64) = (100 << 10, 384);

pub(super) struct Coarsening {
    /// The work-items of a thread.
    pub(super) items: u64,
    /// The axis along which they lie.
    pub(super) axis: usize,
    /// The distance from each to the next.
    pub(super) stride: u64,
    analysis: Uniformity,
}

impl Coarsening {
    pub(super) fn choose<'c>(module: &Module<'c>, kernel: &Kernel<'_, 'c>) -> Option<Self> {
        let (cfg, portable) = (&kernel.cfg, kernel.portable);
        if cfg.insts.iter().any(rules_out_coarsening) {
            return None;
        }
        let group = match portable.uses_work_group {
            true => Some(portable.work_group_size?.axes()),
            false => None,
        };
        let axis = match group {
            Some(group) => group.iter().rposition(|&extent| extent > 1)?,
            // In one dimension, a kernel with a loop has little to share, and needs all its threads.
            None if portable.rank == 1 && cfg.has_loops() => return None,
            None => usize::from(portable.rank > 1),
        };
        let guessable = if group.is_some() {
            HashSet::new()
        } else {
            guessable(kernel)
        };
        let analysis = analyse(
            module,
            Thread {
                kernel,
                axis,
                guessable,
            },
        );
        let mut coarsening = Self {
            items: 1,
            axis,
            stride: 1,
            analysis,
        };

        // Taking turns at a loop gains nothing, and at a barrier it would be wrong.
        let mut alone =
            (cfg.blocks.iter().enumerate()).filter(|&(id, _)| !coarsening.is_together(id));
        if alone.any(|(id, block)| {
            block.loop_header == Some(id) || matches!(block.exit, Exit::Barrier(_))
        }) {
            return None;
        }
        let (insts, registers) = (
            coarsening.insts_for_each_item(cfg),
            coarsening.registers_for_each_item(module, cfg),
        );
        let fits = |&items: &u64| {
            items as usize * insts <= MOST_STEPS && items * registers <= MOST_REGISTERS
        };
        (coarsening.items, coarsening.stride) = match group {
            Some(group) => {
                let items = [8, 4, 2]
                    .into_iter()
                    .filter(fits)
                    .find(|&items| divides_group(kernel, group, axis, items))?;
                (items, group[axis] / items)
            }
            // Neighbouring threads keep neighbouring work-items, so accesses coalesce as before.
            None => (
                [4, 2].into_iter().find(fits)?,
                if axis == 0 { FREE_BLOCK.into() } else { 1 },
            ),
        };
        Some(coarsening)
    }

    /// Whether no work-item of the thread can be elsewhere while one is at `block`.
    pub(super) fn is_together(&self, block: BlockId) -> bool {
        self.analysis.waiting(block).is_empty()
    }

    pub(super) fn is_divergent(&self, exit: Exit) -> bool {
        self.analysis.is_divergent(exit)
    }

    pub(super) fn is_uniform(&self, inst: InstId) -> bool {
        self.analysis.inst_shape(inst).is_uniform()
    }

    /// Whether the instruction is a condition that is only likely to be uniform.
    pub(super) fn is_speculated(&self, inst: InstId) -> bool {
        self.analysis.is_speculated(inst)
    }

    /// Each way into the blocks that work-items run alone gets its own copy of all that follow.
    fn insts_for_each_item(&self, cfg: &Cfg) -> usize {
        let alone_after = |block: BlockId| {
            cfg.blocks[block]
                .exit
                .successors()
                .into_iter()
                .filter(|&next| !self.is_together(next))
        };
        let copied = |start: BlockId| {
            let (mut pending, mut seen) = (alone_after(start).collect::<Vec<_>>(), HashSet::new());
            while let Some(block) = pending.pop() {
                if seen.insert(block) {
                    pending.extend(alone_after(block));
                }
            }
            seen.into_iter()
                .map(|block| cfg.blocks[block].insts.len() + 1)
                .sum::<usize>()
        };
        let together = (0..cfg.blocks.len()).filter(|&block| self.is_together(block));
        together
            .map(|block| {
                cfg.blocks[block]
                    .insts
                    .clone()
                    .filter(|&id| !self.is_uniform(id))
                    .count()
                    + copied(block)
            })
            .sum()
    }

    /// The most 32-bit words of varying values that are alive at once. Addresses and indices count
    /// for nothing, as those of one work-item mostly follow from another's.
    fn registers_for_each_item<'c>(&self, module: &Module<'c>, cfg: &Cfg<'c>) -> u64 {
        let mut last_use: Vec<_> = (0..cfg.insts.len()).collect();
        let mut holds_data = vec![false; cfg.insts.len()];
        for (id, inst) in cfg.insts.iter().enumerate() {
            holds_data[id] = matches!(inst.opcode, Opcode::Load | Opcode::Phi)
                || matches!(
                    inst.value.ty().scalar().kind(),
                    TypeKind::Float(_) | TypeKind::Int(..64)
                );
            for operand in inst.operands.iter().filter_map(|operand| operand.inst) {
                last_use[operand] = last_use[operand].max(id);
                holds_data[id] |= holds_data[operand];
            }
        }
        let mut change = vec![0i64; cfg.insts.len()];
        for (id, inst) in cfg.insts.iter().enumerate() {
            if holds_data[id] && last_use[id] > id && !self.is_uniform(id) {
                let words = module.store_size_of(inst.value.ty()).div_ceil(4) as i64;
                change[id] += words;
                change[last_use[id]] -= words;
            }
        }
        let alive = change.into_iter().scan(0, |alive, change| {
            *alive += change;
            Some(*alive as u64)
        });
        alive.max().unwrap_or(0)
    }
}

/// Private arrays would multiply, and work-items in step could not hand a lock to each other.
/// `ptxas` branches around a guarded atomic, and then moves the loads of many work-items apart again.
fn rules_out_coarsening(inst: &Inst) -> bool {
    let is_guarded = inst
        .address_index()
        .is_some_and(|index| guarded(inst.operands[index].value).is_some());
    match inst.opcode {
        Opcode::AtomicRmw | Opcode::Call if is_guarded => true,
        Opcode::Alloca | Opcode::CmpXchg | Opcode::Fence => true,
        Opcode::Load | Opcode::AtomicRmw => !matches!(
            inst.value.ordering(),
            Ordering::NotAtomic | Ordering::Unordered | Ordering::Relaxed
        ),
        _ => false,
    }
}

/// Whether a work-group leaves enough threads, in whole warps, so that sub-groups stay as they are.
fn divides_group(kernel: &Kernel, group: [u64; 3], axis: usize, items: u64) -> bool {
    let threads = group.iter().product::<u64>() / items;
    let (_, local_memory) = kernel.portable.fixed_local_memory();
    let (available, wanted) = LOCAL_MEMORY_AND_THREADS;
    group[axis].is_multiple_of(items)
        && threads.is_multiple_of(WARP.into())
        && available / local_memory.max(1) * threads >= wanted
}

/// The branch conditions that depend on nothing but a work-item's place, such as a test for the
/// edge of a grid, and that come before any effect. Near work-items mostly agree on those; if they
/// do not, the thread starts again and runs them one by one.
fn guessable(kernel: &Kernel) -> HashSet<InstId> {
    let cfg = &kernel.cfg;
    let (mut is_geometric, mut is_clean) =
        (vec![false; cfg.insts.len()], vec![false; cfg.blocks.len()]);
    for (id, block) in cfg.blocks.iter().enumerate() {
        is_clean[id] = block.predecessors.iter().all(|&before| is_clean[before]);
        for inst_id in block.insts.clone() {
            let inst = &cfg.insts[inst_id];
            is_clean[id] &= !has_effect(inst);
            let reads_data = inst.opcode == Opcode::Load
                && kernel.param_kind(kernel.provenance(inst)) != Some(ParamKind::Value);
            let mut operands = inst.operands.iter().filter_map(|operand| operand.inst);
            is_geometric[inst_id] = is_clean[id]
                && !reads_data
                && inst.opcode != Opcode::Phi
                && operands.all(|id| is_geometric[id]);
        }
    }
    let conditions = cfg.blocks.iter().filter_map(|block| match block.exit {
        Exit::Branch { condition, .. } => condition.inst,
        _ => None,
    });
    conditions.filter(|&id| is_geometric[id]).collect()
}

fn has_effect(inst: &Inst) -> bool {
    inst.value.ty().kind() == TypeKind::Void && !is_check(inst)
        || inst.opcode != Opcode::Load && inst.address_index().is_some()
}

/// A guess can be confirmed only where the work-items are together.
fn analyse<'c>(module: &Module<'c>, mut thread: Thread<'_, 'c>) -> Uniformity {
    loop {
        let cfg = &thread.kernel.cfg;
        let (analysis, before) = (
            Uniformity::new(module, cfg, &thread),
            thread.guessable.len(),
        );
        thread
            .guessable
            .retain(|&id| analysis.waiting(cfg.insts[id].block).is_empty());
        if thread.guessable.len() == before {
            return analysis;
        }
    }
}

/// The work-items of one thread.
struct Thread<'a, 'c> {
    kernel: &'a Kernel<'a, 'c>,
    axis: usize,
    guessable: HashSet<InstId>,
}

impl Scope for Thread<'_, '_> {
    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        let varies = match inst.callee {
            Callee::Aptus(intrinsic) => match properties(intrinsic).variance {
                Variance::Operands => return None,
                // The work-items of a thread are in one work-group, and have one lane.
                Variance::WorkGroup | Variance::Lane => return Some(Shape::UNIFORM),
                Variance::Axis(axis) => axis == self.axis,
                Variance::Linear | Variance::SubGroup | Variance::Exchange | Variance::Unique => {
                    true
                }
            },
            // LLVM merges those that are sure to read the same.
            _ => {
                inst.opcode == Opcode::Load
                    && !self.kernel.is_read_only(self.kernel.provenance(inst))
            }
        };
        varies.then_some(Shape::Varying)
    }

    fn speculate(&self, id: InstId, _: &Uniformity) -> Option<Shape> {
        self.guessable.contains(&id).then_some(Shape::UNIFORM)
    }
}
